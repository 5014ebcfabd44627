"""Says where a run's forgotten documents may still be."""

from collections.abc import Iterator, Mapping, Sequence

from goodform.contracts.calibration import document_key
from goodform.pipelines.runs.lock import LOCK_FILE
from goodform.records.batch_results import ERROR_FILE, OUTPUT_FILE
from goodform.records.record import Record
from goodform.records.run_folder import CALIBRATION_FILE, AnyRecord, Json, RunFolder
from goodform.review.certificate import CERTIFICATE_FILE
from goodform.review.originals import planned_file
from goodform.review.store.link import LINK_FILE, STORE_FILE
from goodform.storage.local import LocalPath

_RUN_FOLDERS = ("records/", "plan/", "open/", "reopened/", "ocr/")
_RUN_FILES = {
    *("manifest.json", "schema.json", "report.html", CALIBRATION_FILE, CERTIFICATE_FILE),
    *(LOCK_FILE, LINK_FILE, STORE_FILE, f"{STORE_FILE}-wal", f"{STORE_FILE}-shm"),
}
_MOST_NAMED = 20


def out_of_reach(
    folder: RunFolder, manifest: Json, found: Mapping[str, Sequence[AnyRecord]]
) -> Iterator[str]:
    """`found` has the records as they were before, by the names of their parts."""
    yield from _sources(folder, found)
    yield "The id and the source's name, which stay in the run's marker."
    if manifest.get("state") != "done":
        yield "Further rows with the same id, which this unfinished run may not have come to yet."
    records = (record for part in found.values() for record in part)
    texts = {record.document.text for record in records if isinstance(record, Record)} - {""}
    yield from _in_contract(folder, manifest.get("contract", {}), texts)
    if texts and (twins := [each.id for each in folder.records() if each.document.text in texts]):
        yield f"Records of this run with the same text and another id: {_named(twins)}."
    if others := _other_files(folder, manifest):
        yield f"Files in {folder} that are no part of the run, such as exports: {_named(others)}."
    if earlier := manifest.get("settings", {}).get("reuse"):
        yield f"The run {earlier}, which this one reused."
    yield "Earlier exports, gold files, saved evaluations and logs."
    yield "Other runs that read the document or reused this run, and any contract learnt from it."
    if isinstance(folder.path, LocalPath):
        yield f"Copies and backups of {folder}."
    else:
        yield f"Earlier versions of the objects in {folder}, if the bucket keeps them, and backups."


def _sources(folder: RunFolder, found: Mapping[str, Sequence[AnyRecord]]) -> Iterator[str]:
    for part, records in found.items():
        for record in records:
            file = planned_file(folder, part, record.source)
            source = record.source
            if file:
                source = file["location"] + source.removeprefix(file["label"])
            yield f"The source, {source}."


def _in_contract(folder: RunFolder, contract: Json, texts: set[str]) -> Iterator[str]:
    if any(example.get("text") in texts for example in contract.get("examples", ())):
        yield (
            "The run's contract, which has the document as an example. "
            f"{folder.path / 'manifest.json'} and the review store hold copies of the contract."
        )
    fitted_on = set(contract.get("calibration", {}).get("fitted_on", ()))
    if not fitted_on.isdisjoint(map(document_key, texts)):
        yield "The risk's weights, which were fitted on the document and keep a hash of its text."


def _other_files(folder: RunFolder, manifest: Json) -> list[str]:
    results = {OUTPUT_FILE, ERROR_FILE} if manifest.get("kind") == "openai-batch" else set()
    names = (entry.name for entry in folder.path.entries())
    return [
        name
        for name in names
        if name not in _RUN_FILES | results and not name.startswith((*_RUN_FOLDERS, "."))
    ]


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
