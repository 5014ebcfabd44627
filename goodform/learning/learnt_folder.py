"""Writes a contract with all that it has learnt, as a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from goodform import datafile
from goodform.contracts.contract import Contract, load_contract
from goodform.contracts.learnt import Adapter, BaseModelId, Learnt
from goodform.extraction import learnt_files
from goodform.extraction.labelled import LabelledText
from goodform.extraction.staged.ranking import Trust
from goodform.records.run_folder import CALIBRATION_FILE
from goodform.settings import Prompting
from goodform.storage.path import StoragePath

CONTRACT_FILE = "contract.yaml"

_EXAMPLES_FILE = "examples.jsonl"
_RANKING_FILE = "ranking.json"
_ADAPTER_FOLDER = "adapter"
# What the model's answer counts for, beside a learnt ranking.
_UNTRAINED_WEIGHT = 0.3
_TRAINED_WEIGHT = 0.6


@dataclass(frozen=True)
class Knowledge:
    """A contract's `learnt` section, with the content of its files by their paths."""

    section: Learnt
    files: Mapping[str, bytes]

    @classmethod
    def of_examples(
        cls,
        examples: Sequence[LabelledText],
        ranking: learnt_files.RankingWeights,
        prompting: Prompting = "auto",
    ) -> Self:
        section = Learnt(
            examples=_EXAMPLES_FILE,
            ranking=_RANKING_FILE,
            model_weight=_UNTRAINED_WEIGHT if ranking else Trust().weight,
            prompting=prompting,
        )
        files = {
            _EXAMPLES_FILE: learnt_files.examples_file(examples),
            _RANKING_FILE: learnt_files.ranking_file(ranking),
        }
        return cls(section, files)

    @classmethod
    def of_section(cls, learnt: Learnt) -> Self:
        return cls(learnt, {name: learnt.read(name) for name in learnt.files})

    def with_examples(self, examples: Sequence[LabelledText]) -> Self:
        files = {**self.files, self.section.examples: learnt_files.examples_file(examples)}
        return replace(self, files=files)

    def with_adapter_of(self, contract: Contract) -> Self:
        """Unchanged if the contract has none."""
        if not (learnt := contract.with_adapter):
            return self
        return replace(self, section=learnt, files={**self.of_section(learnt).files, **self.files})

    def with_adapter(self, files: Mapping[str, bytes], base: BaseModelId, context: int) -> Self:
        """`files` are by their names in the adapter's own folder."""
        section = with_adapter(self.section, base, context)
        moved = {f"{_ADAPTER_FOLDER}/{name}": content for name, content in files.items()}
        return replace(self, section=section, files={**self.files, **moved})


def with_adapter(learnt: Learnt, base: BaseModelId, context_length: int) -> Learnt:
    adapter = Adapter(path=_ADAPTER_FOLDER, base=base, context_length=context_length)
    return learnt.model_copy(update={"adapter": adapter, "model_weight": _TRAINED_WEIGHT})


def write_folder(folder: StoragePath, contract: Contract, knowledge: Knowledge) -> Contract:
    """Returns the contract as it loads from there. Its own file is written last."""
    values = contract.model_dump(mode="json", exclude_defaults=True, exclude={"learnt"})
    values = {"format": contract.format, **values, "calibration": CALIBRATION_FILE}
    values["learnt"] = knowledge.section.model_dump(
        exclude={"folder", "digests"}, exclude_none=True
    )
    for name, content in knowledge.files.items():
        (folder / name).write(content)
    (folder / CALIBRATION_FILE).write(contract.calibration.model_dump_json(indent=1).encode())
    (folder / CONTRACT_FILE).write(datafile.to_yaml(values).encode())
    return load_contract(str(folder / CONTRACT_FILE))
