"""What OCR has read for a part that is not finished, so that no page is read twice."""

from dataclasses import dataclass

from goodform.records.run_folder import RunFolder
from goodform.storage.path import StoragePath


@dataclass(frozen=True)
class PartOcr:
    """A file for each page or picture, in `ocr/PART/`."""

    folder: RunFolder
    part: str

    def get(self, key: str) -> bytes | None:
        found = (self._path / f"{key}.json").read()
        return found[0] if found else None

    def put(self, key: str, content: bytes) -> None:
        (self._path / f"{key}.json").write(content)

    def delete(self) -> None:
        self._path.delete_folder()

    @property
    def _path(self) -> StoragePath:
        return self.folder.path / f"ocr/{self.part}"
