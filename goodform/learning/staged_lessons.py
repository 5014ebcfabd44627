"""Goes through a staged reading with the labels in place of the model, and notes each question."""

from collections.abc import Sequence
from typing import Any

from goodform.audit.grounding import search
from goodform.extraction.field_kinds import Kind
from goodform.extraction.labelled import LabelledText
from goodform.extraction.staged.candidates import Candidate, Candidates
from goodform.extraction.staged.copy_grammar import NO_VALUE
from goodform.extraction.staged.field_reader import Asker, FieldReader
from goodform.extraction.staged.passages import Passage
from goodform.extraction.staged.priors import Priors
from goodform.extraction.staged.prompts import FieldPrompts
from goodform.extraction.staged.questions import Question
from goodform.extraction.staged.ranking import Option, PassageAnswer
from goodform.learning.labels import is_spelt, spelling_it
from goodform.learning.lessons import AnswerPart, Lesson
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING

# So that one long table does not outweigh all the other documents.
_MOST_LESSONS_A_FIELD = 12
_MOST_ITEMS_TO_MATCH = 100


class FieldTeacher(FieldReader):
    """Answers each question rightly, and adds it to `lessons`."""

    def __init__(
        self,
        example: LabelledText,
        lessons: list[Lesson],
        asker: Asker,
        question: Question,
        source: Candidates,
        candidates: Sequence[Candidate],
        priors: Priors,
    ) -> None:
        super().__init__(asker, question, source, candidates, priors)
        self._example = example
        self._lessons = lessons
        self._taught = 0
        self._goes_on = False

    async def ask(
        self,
        passage: Passage,
        candidates: Sequence[Candidate],
        earlier: tuple[str, ...] | None = None,
        *,
        allows_runs: bool = True,
    ) -> list[Option]:
        prompts = FieldPrompts(self.question, self.asker.instructions, passage.text)
        right = None
        if self._taught < _MOST_LESSONS_A_FIELD:
            if earlier is not None:
                right = self._teach_item(prompts, passage, candidates, earlier, allows_runs)
            elif "/*/" in self.question.pattern:
                right = self._teach_cell(prompts, passage, candidates)
            else:
                right = self._teach_value(prompts, passage, candidates)
        answer = PassageAnswer(prompts, None, None, 0.0)
        offered = {each.span: each for each in (*candidates, *filter(None, [right]))}
        return [
            Option(None, 0.0, 0.0, answer),
            *(
                Option(each, 10.0 if each is right else -10.0, 0.0, answer)
                for each in offered.values()
            ),
        ]

    async def list_goes_on(self, prompts: FieldPrompts, items: tuple[str, ...]) -> float:
        """The last item's lesson ends with the answer to this."""
        return float(self._goes_on)

    def _teach_value(
        self, prompts: FieldPrompts, passage: Passage, candidates: Sequence[Candidate]
    ) -> Candidate | None:
        label = self._example.label(self.question.pattern)
        if label is MISSING:
            return None
        right = self._place_of(label, passage, candidates, allows_runs=True)
        # A label that the text spells nowhere may stand misread in this very passage.
        is_elsewhere = label is not None and bool(spelling_it(label, self.unseen))
        if right or is_elsewhere or (label is None and not self._taught):
            self._add(prompts, None, right, '"}')
        return right

    def _teach_cell(
        self, prompts: FieldPrompts, passage: Passage, candidates: Sequence[Candidate]
    ) -> Candidate | None:
        table, _, column = self.question.pattern.partition("/*")
        index = self._item_in(passage.text, table)
        label = MISSING if index is None else self._example.label(f"{table}/{index}{column}")
        if label is MISSING:
            return None
        right = self._place_of(label, passage, candidates, allows_runs=False)
        if right or label is None:
            self._add(prompts, None, right, '"}')
        return right

    def _teach_item(
        self,
        prompts: FieldPrompts,
        passage: Passage,
        candidates: Sequence[Candidate],
        earlier: tuple[str, ...],
        allows_runs: bool,
    ) -> Candidate | None:
        """Only a list that was checked as a whole says what is not in it."""
        labels = self._example.label(self.question.pattern.removesuffix("/*"))
        if not isinstance(labels, list | None):
            return None
        labels = (labels or [])[:_MOST_ITEMS_TO_MATCH]
        places = (
            self._place_of(label, passage, candidates, allows_runs=allows_runs) for label in labels
        )
        in_order = sorted(filter(None, places), key=lambda place: place.span)
        if not in_order:
            if not labels and not self._taught:
                self._add(prompts, earlier, None, '"]')
            return None
        spelt = [label for label in labels if _share_spelt(label, passage.text)]
        self._goes_on = len(spelt) > len(earlier) + 1
        self._add(prompts, earlier, in_order[0], '",' if self._goes_on else '"]')
        return in_order[0]

    def _place_of(
        self, label: Any, passage: Passage, candidates: Sequence[Candidate], *, allows_runs: bool
    ) -> Candidate | None:
        """The likeliest place in the passage that the mask would let the model copy."""
        if label is None:
            return None
        offered = list(candidates)
        if allows_runs and self.question.kind is Kind.TEXT and isinstance(label, str):
            offered += filter(None, [self.run_of(label, passage)])
        return max(spelling_it(label, offered), key=self.priors.of, default=None)

    def _item_in(self, row: str, table: str) -> int | None:
        """The index of the one item that this row spells best, if it spells most of it."""
        items = json_pointer.find(self._example.data, table)
        if not isinstance(items, list):
            return None
        shares = [_share_spelt(item, row) for item in items[:_MOST_ITEMS_TO_MATCH]]
        best = [index for index, share in enumerate(shares) if share == max(shares) and share > 0.5]
        return best[0] if best and all(items[each] == items[best[0]] for each in best) else None

    def _add(
        self,
        prompts: FieldPrompts,
        earlier: tuple[str, ...] | None,
        right: Candidate | None,
        ending: str,
    ) -> None:
        spelling = right.spellings[0] if right else NO_VALUE
        self._taught += 1
        self._lessons.append(Lesson(prompts.as_json(earlier), [AnswerPart(spelling + ending)]))


def _share_spelt(item: Any, text: str) -> float:
    values = [value for _, value in json_pointer.walk(item) if search.can_be_found(value)]
    spelt = [value for value in values if is_spelt(value, text)]
    return len(spelt) / len(values) if values else 0.0
