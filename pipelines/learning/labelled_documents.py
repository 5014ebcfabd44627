"""Gathers the documents that people have checked: from reviewed runs, or by a gold file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from goodform.contracts.calibration import document_key
from goodform.contracts.contract import Contract
from goodform.contracts.unchanged import ContractInUse, unchanged_fields
from goodform.documents.document import Document
from goodform.documents.readers import ReadOptions, is_one_document
from goodform.errors import InputError
from goodform.extraction.labelled import LabelledText
from goodform.learning.schema_fitter import SchemaFitter
from goodform.pipelines.evaluation import Gold
from goodform.pipelines.runs.input_scan import DocumentSelection, scan_inputs, without_repeats
from goodform.pipelines.runs.inputs import find_inputs
from goodform.pipelines.runs.planned_file import documents_in
from goodform.records.record import ContractId, Record
from goodform.records.run_folder import Json, RunFolder
from goodform.review import gold_rows
from goodform.review.store.link import read_run
from goodform.schema import json_pointer
from goodform.schema.json_pointer import MISSING
from goodform.storage import storage_path
from goodform.wording import counted, listed


@dataclass(frozen=True)
class LabelledDocument:
    document: Document
    data: Any
    """With its unchecked values too, which tell the items of a list apart when it is scored."""
    labelled: tuple[str, ...] | None = None
    """The pointers or patterns of the checked values. None means all that `data` has."""
    extracted: Record | None = None
    """Its record in a reviewed run, without the review."""

    @property
    def key(self) -> str:
        return document_key(self.document.text)

    @property
    def gold_row(self) -> Json:
        return {"gold": self.data, "labelled": self.labelled}

    @property
    def example(self) -> LabelledText:
        """A value that nobody checked is null here, so that nothing can learn from it."""
        data = self.data if self.labelled is None else _only_checked(self.data, "", self.labelled)
        return LabelledText(self.document.id, self.document.text, data, self.labelled)


def manifest_of(run: str) -> Json:
    folder = RunFolder(storage_path(run))
    if folder.path.entry() or folder.manifest() is None:
        raise InputError(f"{run} is not a run folder; to learn from documents, add --gold")
    return read_run(folder)[0]


def from_run(
    run: str, contract: Contract, database: str | None, say: Callable[[str], None]
) -> Iterator[LabelledDocument]:
    """With the decisions on those fields that `contract` defines as the run did."""
    old = Contract.model_validate(manifest_of(run)["contract"])
    unchanged = unchanged_fields(*map(_schema_alone, (old, contract)))
    if unchanged != [""]:
        kept = f"only the labels of {listed(unchanged)} are used" if unchanged else "none is used"
        say(f"{run} has another schema, so {kept}.")
    rows = {row["source"]: row for row in gold_rows(run, database)}
    for record in RunFolder(storage_path(run)).records() if rows else ():
        if (row := rows.get(record.source)) and record.document.text.strip():
            labelled = _in_both(row["labelled"], unchanged)
            if labelled:
                yield LabelledDocument(record.document, row["gold"], labelled, record)


def from_gold(
    inputs: Sequence[str],
    gold_file: str,
    contract: Contract,
    read_options: ReadOptions,
    say: Callable[[str], None],
) -> list[LabelledDocument]:
    """A file without a gold row is not read, since that may take OCR."""
    gold = Gold.read(gold_file)
    gold.refuse_stray_text(contract.json_schema)
    found = without_repeats(find_inputs(inputs))
    files = list(scan_inputs(found, read_options, DocumentSelection()))
    unread = {
        file.label: _as_record(Document(file.label, file.label, ""))
        for file in files
        if is_one_document(file.label, read_options)
    }
    gold.pin(unread.values())
    wanted = [
        file for file in files if file.label not in unread or gold.row_for(unread[file.label])
    ]
    records = list(filter(gold.row_for, map(_as_record, documents_in(wanted, read_options))))
    gold.pin(records)
    matched = [(record.document, row) for record in records if (row := gold.row_for(record))]
    if not matched:
        raise InputError(
            f"{gold_file} has no id in common with the documents: its first is "
            f"{gold.rows[0]['id']!r}"
        )
    if failed := [document for document, _ in matched if document.failure]:
        names = ", ".join(document.source for document in failed[:3])
        say(f"Left out {counted(len(failed), 'labelled document')} that can't be read: {names}.")
    if spare := len(gold.rows) - len({id(row) for _, row in matched}):
        say(f"No document has the id of {counted(spare, 'gold row')}.")
    fitter = SchemaFitter(contract)
    labelled = []
    for document, row in matched:
        data, pointers = fitter.fitted(row["gold"]), row.get("labelled")
        if not document.failure and data not in (MISSING, {}) and pointers != []:
            checked = tuple(pointers) if pointers else None
            labelled.append(LabelledDocument(replace(document, file=None), data, checked))
    if fitter.refused:
        count, fields = counted(fitter.refused.total(), "label"), listed(list(fitter.refused)[:5])
        say(f"Left out {count} that the schema doesn't allow, in {fields}.")
    return labelled


def _only_checked(value: Any, pointer: str, labelled: Sequence[str]) -> Any:
    if any(json_pointer.is_within(pointer, pattern) for pattern in labelled):
        return value
    if isinstance(value, dict):
        return {
            key: _only_checked(member, json_pointer.join([key], pointer), labelled)
            for key, member in value.items()
        }
    if isinstance(value, list):
        return [
            _only_checked(item, f"{pointer}/{index}", labelled) for index, item in enumerate(value)
        ]
    return None


def _in_both(labelled: Sequence[str], unchanged: Sequence[str]) -> tuple[str, ...]:
    """The deeper of each two pointers that overlap."""
    deeper = (
        max(one, other, key=len)
        for one in labelled
        for other in unchanged
        if json_pointer.overlap(one, other)
    )
    return tuple(dict.fromkeys(deeper))


def _schema_alone(contract: Contract) -> ContractInUse:
    """Options change how a value is found, and not which value is right."""
    return ContractInUse(contract.model_copy(update={"fields": {}, "locale": None}), "allow")


def _as_record(document: Document) -> Record:
    return Record(document, ContractId("", 1))
