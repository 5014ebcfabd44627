"""What an adapter is trained on: a prompt of extraction's own, and the answer that is right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from goodform.engine.prompting import Prompter
from goodform.engine.requests import Request

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class AnswerPart(NamedTuple):
    text: str
    is_checked: bool = True
    """If not, the model sees it and is not trained to write it."""


@dataclass(frozen=True)
class Lesson:
    request: Request
    answer: Sequence[AnswerPart]
    ends_turn: bool = False


class EncodedLesson(NamedTuple):
    tokens: list[int]
    taught: list[int]
    """The indexes of the tokens that the model is trained to write."""


def encoded(
    lesson: Lesson, prompter: Prompter, tokenizer: "PreTrainedTokenizerBase"
) -> EncodedLesson:
    [prompt] = prompter.prompts(lesson.request)
    answer = tokenizer(
        "".join(part.text for part in lesson.answer),
        add_special_tokens=False,
        split_special_tokens=True,
        return_offsets_mapping=True,
    )
    are_checked = [part.is_checked for part in lesson.answer for _ in part.text]
    tokens = [*prompt.tokens, *answer["input_ids"]]
    taught = [
        index
        for index, (start, end) in enumerate(answer["offset_mapping"], len(prompt.tokens))
        if all(are_checked[start:end])
    ]
    if lesson.ends_turn and tokenizer.eos_token_id is not None:
        taught.append(len(tokens))
        tokens.append(int(tokenizer.eos_token_id))
    return EncodedLesson(tokens, taught)
