"""Puts markers in place of a run's records, and rewrites all that was derived from them.

The markers are written first and keep the ids, so a second call finishes one that was cut short.
"""

import contextlib
import re
from collections.abc import Collection, Iterator

from goodform.pipelines.forgetting.out_of_reach import out_of_reach
from goodform.pipelines.report.reviewed import update_report
from goodform.pipelines.report.summary import summarise
from goodform.pipelines.runs.lock import RunLock
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.pipelines.runs.state import RunState
from goodform.records.batch_record import BatchRecord
from goodform.records.batch_results import ERROR_FILE, OUTPUT_FILE, write_batch_results
from goodform.records.record import FORGOTTEN, Record, forgotten_marker
from goodform.records.run_folder import (
    AnyRecord,
    Json,
    RunFolder,
    parse_any_record,
    records_to_lines,
)
from goodform.review import Forgotten, forgetting
from goodform.review.store.link import attached
from goodform.review.store.repository import RecordRepository
from goodform.review.store.run_sync import RunSync
from goodform.storage import storage_path

_PATIENCE_SECONDS = 60
# What a writer that was killed leaves on a disk.
_DRAFT = re.compile(r"(.*/)?\.[0-9a-f]{32}\.tmp")

RecordsByPart = dict[str, list[AnyRecord]]


def forget_in_run(run: str, ids: Collection[str], database: str | None) -> Forgotten:
    """Raises InputError, and changes nothing, if an id is unknown or the store can't be found."""
    RunFolder(storage_path(run)).required_manifest()
    folder = RunFolder(storage_path(run, _PATIENCE_SECONDS))
    with RunLock(folder.path) as lock:
        manifest = folder.required_manifest()
        found = _records_with(folder, set(ids))
        with _store(folder, manifest, database) as store:
            _check_known(ids, found, store, folder, manifest)
        for part in found:
            lock.check()
            _forget_in_part(folder, part, set(ids))
        _delete_drafts(folder)
        # It is looked for again, since a review may have begun meanwhile.
        with _store(folder, manifest, database) as store:
            only_in_store = _forget_in_store(store, folder, found, ids) if store else 0
            in_database = list(forgetting.out_of_reach(store, ids)) if store else []
        lock.check()
        _rewrite_derived_files(folder, manifest, database)
    records = [record for part in found.values() for record in part]
    erased = sum(1 for record in records if record.status != "forgotten") + only_in_store
    return Forgotten(erased, (), (*out_of_reach(folder, manifest, found), *in_database))


def _records_with(folder: RunFolder, ids: set[str]) -> RecordsByPart:
    found = {}
    for part, records in folder.parts(parse_any_record):
        if wanted := [record for record in records if record.id in ids]:
            found[part] = wanted
    return found


@contextlib.contextmanager
def _store(
    folder: RunFolder, manifest: Json, database: str | None
) -> Iterator[RecordRepository | None]:
    store = None if _is_batch(manifest) else attached(folder, database)
    with contextlib.closing(store.database) if store else contextlib.nullcontext():
        yield store


def _check_known(
    ids: Collection[str],
    found: RecordsByPart,
    store: RecordRepository | None,
    folder: RunFolder,
    manifest: Json,
) -> None:
    in_run = {record.id for records in found.values() for record in records}
    missing = [id for id in dict.fromkeys(ids) if id not in in_run]
    # The store keeps a reviewed record that the run has lost.
    if unknown := forgetting.unknown_ids(store, missing) if store else missing:
        is_done = manifest.get("state") == "done"
        advice = "; the id of a file is its whole `source`"
        if not is_done:
            advice = "; the run is not finished, so finish it first"
        raise forgetting.unknown_id_error(str(folder), unknown, advice)


def _forget_in_part(folder: RunFolder, part: str, ids: set[str]) -> None:
    file = folder.part(part)
    while found := file.read():
        content, version = found
        records = folder.records_in(part, content, parse_any_record)
        marked = [_marker(record) if record.id in ids else record for record in records]
        # The plan goes first, or a retry after a crash would drop the marker and read the file.
        RunState(folder).forget_failures(part, {each.source for each in records if each.id in ids})
        # A worker of a job that was killed may still be writing.
        if file.swap(version, records_to_lines(marked)):
            break
    # It is stored by page, and nothing says whose page that is.
    PartOcr(folder, part).delete()


def _marker(record: AnyRecord) -> AnyRecord:
    if isinstance(record, BatchRecord):
        return BatchRecord(record.id, record.source, error=FORGOTTEN)
    return forgotten_marker(record.id, record.source, record.contract)


def _delete_drafts(folder: RunFolder) -> None:
    for name in [entry.name for entry in folder.path.entries() if _DRAFT.fullmatch(entry.name)]:
        (folder.path / name).delete()


def _forget_in_store(
    store: RecordRepository, folder: RunFolder, found: RecordsByPart, ids: Collection[str]
) -> int:
    """Returns how many records it erased that the run itself no longer has."""
    markers = {
        part: [marker for marker in map(_marker, records) if isinstance(marker, Record)]
        for part, records in found.items()
    }
    RunSync(store, folder, sample=0).import_markers(markers)
    return forgetting.forget_ids(store, ids)


def _rewrite_derived_files(folder: RunFolder, manifest: Json, database: str | None) -> None:
    if "records" in manifest.get("counts", {}):
        manifest["counts"] |= summarise(folder.records_as(parse_any_record)).counts()
        folder.write_manifest(manifest)
    if _is_batch(manifest):
        if any((folder.path / name).entry() for name in (OUTPUT_FILE, ERROR_FILE)):
            write_batch_results(folder)
    elif not update_report(folder, database):
        # The job or the rescoring that was stopped writes another when it has finished.
        (folder.path / "report.html").delete()


def _is_batch(manifest: Json) -> bool:
    return manifest.get("kind") == "openai-batch"
