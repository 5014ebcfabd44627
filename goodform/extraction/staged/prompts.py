"""The prompts about one field. All but the passage comes first, so the prefix cache serves it."""

from dataclasses import replace

import regex

from goodform import jsontext
from goodform.engine.requests import Message, Request
from goodform.extraction.prompt import draft_group_of
from goodform.extraction.staged.copy_grammar import NO_VALUE
from goodform.extraction.staged.questions import Question

_TASK = (
    "You copy one value from a document, exactly as it is written there. "
    f'If the document does not state it, answer "{NO_VALUE}".'
)
# The model copies and code converts, so the wanted form would only mislead it.
_WANTED_FORM = regex.compile(r",? (?:written )?(?:as|in) YYYY-MM-DD")
_ASIDE = regex.compile(
    r"(?i)(?<=\w{3})\. .*|\.$|, (?:as|in|on|such as|e\.g\.|for example) .*| \(.*"
)


class FieldPrompts:
    """The differently worded ways of asking for one field in one passage."""

    def __init__(self, question: Question, instructions: str, passage: str) -> None:
        self._question = question
        self._description = _WANTED_FORM.sub("", question.description)
        wanted = f"The value to find is the {question.wording}. {self._description}".strip()
        system = "\n\n".join(filter(None, [_TASK, instructions.strip(), wanted]))
        messages = Message("system", system), Message("user", f"Document:\n{passage}")
        self._request = Request(
            messages, reasoning=False, caller_retries=True, draft_group=draft_group_of(messages[0])
        )

    def as_json(self, earlier: tuple[str, ...] | None = None) -> Request:
        """`earlier` are the items so far, where the field is a list."""
        opening = "" if earlier is None else f"[{_quoted(earlier)}"
        return self._led_by(f'{{{jsontext.dumps(self._question.name)}: {opening}"')

    def as_sentence(self, earlier: tuple[str, ...] | None = None) -> Request:
        subject = _ASIDE.sub("", self._description)
        if not subject.startswith(("The ", "How ")):
            subject = f"The {self._question.wording}"
        if earlier is None:
            return self._led_by(f'{subject} is "')
        return self._led_by(f'{subject} are {_quoted(earlier)}"')

    def list_so_far(self, items: tuple[str, ...]) -> Request:
        """Ends inside the last item, where the next token either closes the list or goes on."""
        return self._led_by(self.as_json(items).answer_lead.removesuffix('", "'))

    def self_check(self, spelling: str) -> Request:
        question = f'Is "{spelling}" the {self._question.wording}? Answer Yes or No.'
        system, user = self._request.messages
        asked = replace(user, content=f"{user.content}\n\n{question}")
        return replace(self._request, messages=(system, asked))

    def _led_by(self, lead: str) -> Request:
        return replace(self._request, answer_lead=lead)


def _quoted(items: tuple[str, ...]) -> str:
    return "".join(f'"{item}", ' for item in items)
