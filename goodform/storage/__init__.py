"""Files and folders, on a disk or in S3."""

import os
from pathlib import Path

from goodform.errors import InputError
from goodform.storage.local import LocalPath
from goodform.storage.path import StoragePath


def storage_path(location: str, patience: float = 0) -> StoragePath:
    """`patience` is how many seconds to go on trying while S3 can't be reached."""
    if location.startswith("s3://"):
        from goodform.storage.s3 import S3Path

        return S3Path.at(location, patience)
    if "://" in location or not location:
        raise InputError(f"'{location}' is neither a local path nor an s3:// URL")
    # Unlike Path.expanduser, this leaves alone a name such as `~draft.jsonl`.
    path = Path(os.path.expanduser(location))  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113
        # A link to a file keeps its own name, as it does when it is found in a folder.
        return LocalPath(path.parent.resolve() / path.name)
    return LocalPath(path.resolve())
