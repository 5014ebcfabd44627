"""The Ray Data actor that reads the files which may need OCR, apart from the engines."""

import pickle
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from goodform.documents.document import Document, Failure
from goodform.documents.readers import ReadOptions
from goodform.errors import FileError, GoodformError
from goodform.pipelines.runs.plan import FoundUnit, WorkUnit
from goodform.pipelines.runs.planned_file import DocumentReference
from goodform.pipelines.runs.saved_ocr import PartOcr
from goodform.records.run_folder import RunFolder, parse_any_record

_NOT_READ = Failure(FileError.code, "its record went missing while the job was running")


class OcrStage:
    """Turns a unit's references into documents. Those that have a record are not read again."""

    def __init__(self, folder: RunFolder, read_options: ReadOptions, retry_failed: bool) -> None:
        self._folder = folder
        self._read_options = read_options
        self._retry_failed = retry_failed

    def __call__(self, batch: Mapping[str, Sequence[bytes]]) -> dict[str, list[bytes]]:
        return {"unit": [pickle.dumps(self.do(pickle.loads(unit))) for unit in batch["unit"]]}

    def do(self, unit: WorkUnit | FoundUnit | GoodformError) -> WorkUnit | GoodformError:
        """The unit with all of its documents, or the error that must end the job."""
        if not isinstance(unit, FoundUnit):
            return unit
        try:
            return WorkUnit(unit.name, self._documents(unit), may_have_ocr=True)
        except GoodformError as cause:
            return cause

    def _documents(self, unit: FoundUnit) -> list[Document]:
        recorded = self._recorded(unit.name)
        ocr = replace(self._read_options.ocr, saved=PartOcr(self._folder, unit.name))

        def read(found: Document | DocumentReference) -> Document:
            if isinstance(found, Document):
                return found
            if found.source in recorded:
                return Document(found.source, found.source, "", failure=_NOT_READ)
            return found.document(ocr)

        pool = ThreadPoolExecutor(ocr.threads_here)
        try:
            return list(pool.map(read, unit.documents))
        finally:
            pool.shutdown(cancel_futures=True)

    def _recorded(self, part: str) -> set[str]:
        """The sources whose records are to stay."""
        if not (found := self._folder.part(part).read()):
            return set()
        records = self._folder.records_in(part, found[0], parse_any_record)
        redone = "failed" if self._retry_failed else None
        return {record.source for record in records if record.status != redone}
