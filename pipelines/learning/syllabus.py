"""The labelled documents of one job: which are kept back, and what the others teach."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from goodform.contracts.contract import Contract
from goodform.contracts.learnt import Learnt
from goodform.contracts.options import FieldOptions
from goodform.errors import InputError
from goodform.extraction import learnt_files
from goodform.extraction.document_reader import conventions, planned_questions
from goodform.extraction.labelled import LabelledText
from goodform.extraction.staged.questions import Question
from goodform.learning.labels import composed_fields, with_places
from goodform.learning.learnt_folder import Knowledge
from goodform.learning.merged_labels import by_document
from goodform.learning.ranking_fit import fit_ranking
from goodform.learning.schema_fitter import SchemaFitter
from goodform.pipelines.learning.labelled_documents import LabelledDocument
from goodform.pipelines.learning.trials import FOLDS
from goodform.schema.document import SchemaDocument
from goodform.schema.json_pointer import MISSING
from goodform.settings import Settings
from goodform.wording import counted

LEAST_DOCUMENTS = 5
LEAST_FOR_AN_ADAPTER = 26

_LEAST_KEPT_BACK = 10
_MOST_KEPT_BACK = 300


class Syllabus:
    """Raises InputError if there are too few labels."""

    def __init__(
        self, contract: Contract, labelled: Iterable[LabelledDocument], settings: Settings
    ) -> None:
        self._prompting = contract.prompting(settings.prompting)
        settings = settings.model_copy(update={"prompting": self._prompting})
        earlier = by_document(_examples_of(contract))
        documents = list(labelled)
        examples = by_document([*earlier.values(), *(each.example for each in documents)])
        # Sorting by a digest shuffles them in the same way every time.
        self._examples = dict(sorted(examples.items()))
        by_key = {each.key: each for each in documents}
        new = [by_key[key] for key in sorted(by_key.keys() - earlier.keys())]
        if len(new) < LEAST_DOCUMENTS:
            raise InputError(_too_few(len(new), len(by_key) - len(new)))
        self.is_cross_validated = len(new) < LEAST_FOR_AN_ADAPTER
        self.kept_back = new
        if not self.is_cross_validated:
            self.kept_back = new[: min(max(len(new) // 4, _LEAST_KEPT_BACK), _MOST_KEPT_BACK)]
        unlike = composed_fields(list(examples.values()), _questions(contract, settings))
        self.composed = [pattern for pattern in unlike if not contract.options(pattern).verbatim]
        self.contract = _with_composed(contract, self.composed)
        """With the field options that the labels call for."""
        self._questions = [
            each for each in _questions(self.contract, settings) if "/*" not in each.pattern
        ]
        for key, example in self._examples.items():
            self._examples[key] = with_places(example, self._questions)

    @property
    def keys(self) -> list[str]:
        return list(self._examples)

    @property
    def digest(self) -> str:
        labels = learnt_files.examples_file(self._examples.values())
        return hashlib.sha256(labels).hexdigest()

    def folds(self) -> list[list[LabelledDocument]]:
        """Each is measured with what all the other documents teach."""
        count = FOLDS if self.is_cross_validated else 1
        return [self.kept_back[number::count] for number in range(count)]

    def examples_without(self, documents: Sequence[LabelledDocument]) -> list[LabelledText]:
        left_out = {each.key for each in documents}
        return [example for key, example in self._examples.items() if key not in left_out]

    def knowledge_without(self, documents: Sequence[LabelledDocument], seconds: float) -> Knowledge:
        examples = self.examples_without(documents)
        locale = conventions(self.contract, SchemaDocument(self.contract.json_schema))
        ranking = fit_ranking(examples, self._questions, locale, seconds)
        return Knowledge.of_examples(examples, ranking, self._prompting)

    def added_as_spares(self, learnt: Learnt | None) -> Knowledge:
        """Knowledge that reads as this does, and holds all other labels for the next round."""
        knowledge = Knowledge.of_examples([], {}, self._prompting)
        in_use = []
        if learnt:
            knowledge = Knowledge.of_section(learnt)
            in_use = [each for each in learnt_files.load(learnt).examples if not each.is_spare]
        spares = [replace(each, is_spare=True) for each in self._examples.values()]
        return knowledge.with_examples(
            [*in_use, *(each for each in spares if _differs(each, in_use))]
        )


def _differs(example: LabelledText, others: Sequence[LabelledText]) -> bool:
    return not any(other.text == example.text and other.data == example.data for other in others)


def _examples_of(contract: Contract) -> list[LabelledText]:
    """Those that were written into it, and those that it has learnt."""
    written = [
        LabelledText(f"example {number}", example.text, example.data)
        for number, example in enumerate(contract.examples, 1)
    ]
    learnt = learnt_files.load(contract.learnt).examples if contract.learnt else []
    # The schema may have been edited since.
    fitter = SchemaFitter(contract)
    fitted = (replace(each, data=fitter.fitted(each.data), is_spare=False) for each in learnt)
    return [*written, *(each for each in fitted if each.data is not MISSING)]


def _questions(contract: Contract, settings: Settings) -> list[Question]:
    planned = planned_questions(contract, settings).values()
    return [question for of_key in planned for each in of_key for question in each.questions]


def _with_composed(contract: Contract, patterns: Sequence[str]) -> Contract:
    fields = dict(contract.fields)
    for pattern in patterns:
        given = fields[pattern].model_dump() if pattern in fields else {}
        fields[pattern] = FieldOptions(**given | {"verbatim": False})
    return contract.model_copy(update={"fields": fields})


def _too_few(new: int, known: int) -> str:
    learnt = f", beside {known} that the contract has learnt already" if known else ""
    return (
        f"too few labels: there {'is' if new == 1 else 'are'} {counted(new, 'labelled document')}"
        f"{learnt}, and learning needs at least {LEAST_DOCUMENTS}; review more records with "
        "`goodform review` (bulk decisions are no labels), or give more gold rows"
    )
