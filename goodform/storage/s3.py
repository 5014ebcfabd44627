"""Files and folders in S3, or in any store that speaks its protocol."""

import contextlib
import io
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Self, TypeVar

from boto3.exceptions import S3UploadFailedError
from botocore import exceptions

from goodform.errors import InputError, OutageError, StorageError, one_line
from goodform.storage import s3_client, s3_fingerprint
from goodform.storage.path import FileEntry, StoragePath

_READ_BYTES = 8 << 20
_LONGEST_PAUSE_SECONDS = 15
_ERRORS = (exceptions.BotoCoreError, exceptions.ClientError, S3UploadFailedError, ValueError)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_UNSUPPORTED_CODES = ("NotImplemented", "InvalidArgument", "InvalidRequest", "UnsupportedHeader")
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)

_T = TypeVar("_T")


class _RefusedError(StorageError):
    """A failure that waiting won't cure, with S3's HTTP status and error code."""

    status: int
    reason: str

    @property
    def is_conflict(self) -> bool:
        """Whether a write's condition was not met."""
        return self.status in (409, 412) or self.reason == "NoSuchKey"

    @property
    def is_unsupported(self) -> bool:
        """Whether the store does not know a header or a parameter of the request."""
        return self.status == 501 or self.reason in _UNSUPPORTED_CODES


@dataclass(frozen=True)
class S3Path(StoragePath):
    bucket: str
    key: str
    patience: float
    options: s3_client.ClientOptions = field(repr=False)

    @classmethod
    def at(cls, url: str, patience: float) -> Self:
        # A key is taken as written. It may hold `#`, `?` or `%`.
        bucket, _, key = url.removeprefix("s3://").partition("/")
        if not bucket:
            raise InputError(f"'{url}' names no bucket")
        return cls(bucket, key, patience, s3_client.options_from_variables())

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=self._prefix + name)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def entry(self) -> FileEntry | None:
        if not self.key or self.key.endswith("/"):
            return None
        try:
            head = self._call("read", "head_object")
        except _RefusedError as refusal:
            if refusal.status == 404:
                return None
            raise
        return FileEntry(self.key.rpartition("/")[2], head["ContentLength"], head["ETag"])

    def entries(self) -> Iterator[FileEntry]:
        arguments = {"Bucket": self.bucket, "Prefix": self._prefix}
        while True:
            page = self._retried("list", lambda s3: s3.list_objects_v2(**arguments))
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    yield FileEntry(
                        item["Key"].removeprefix(self._prefix), item["Size"], item["ETag"]
                    )
            if not page.get("IsTruncated"):
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def open(self) -> BinaryIO:
        entry = self.entry()
        if not entry:
            raise StorageError(f"can't read {self}: there is no such key")

        def fetch(start: int, end: int) -> bytes:
            content, _ = self._get(Range=f"bytes={start}-{end - 1}", IfMatch=entry.stamp)
            return content

        return io.BufferedReader(_RangeReader(fetch, entry.size), min(entry.size + 1, _READ_BYTES))

    def fingerprint(self, entry: FileEntry) -> str:
        return s3_fingerprint.fingerprint_of(self, entry)

    def has_content(self, entry: FileEntry, fingerprint: str) -> bool:
        return s3_fingerprint.has_content(self, entry, fingerprint)

    def headers(self, part: int | None = None) -> Mapping[str, Any]:
        """Of the object, with its checksums if the store has any, or of one of its parts."""
        wanted = {"PartNumber": part} if part else {"ChecksumMode": "ENABLED"}
        try:
            return dict(self._call("read", "head_object", **wanted))
        except _RefusedError as refusal:
            # The reply to a HEAD has no body, and so no error code.
            if refusal.status not in (400, 416, 501):
                raise
        return {} if part else dict(self._call("read", "head_object"))

    def read(self) -> tuple[bytes, str] | None:
        try:
            return self._get()
        except _RefusedError as refusal:
            if refusal.reason == "NoSuchKey":
                return None
            raise

    def write(self, content: bytes) -> None:
        self._call("write", "put_object", Body=content)

    def swap(self, version: str | None, content: bytes) -> str | None:
        try:
            return self._put_if(version, content)
        except _RefusedError as cause:
            if not (cause.is_conflict or cause.is_unsupported):
                raise
            refusal = cause
        current = self.read()
        # An earlier try may have gone through, though its reply was lost.
        if current and current[0] == content:
            return current[1]
        is_at_version = (current[1] if current else None) == version
        # Some stores fail every If-Match. Comparing first is the best that can be done on those.
        if is_at_version and (refusal.is_unsupported or (version and refusal.status == 412)):
            return str(self._call("write", "put_object", Body=content)["ETag"])
        return None

    def swap_fault(self) -> str | None:
        version = self._call("write", "put_object", Body=b"1")["ETag"]
        try:
            if not self._lets_through(version):
                return "rejects conditional writes"
            if self._lets_through(None) or self._lets_through(version):
                return "ignores conditional writes"
        except _RefusedError as refusal:
            if not refusal.is_unsupported:
                raise
            return "rejects conditional writes"
        finally:
            self.delete()
        return None

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        try:
            with tempfile.NamedTemporaryFile(prefix="goodform-") as staged:
                with open(staged.name, "w+b") as file:  # noqa: PTH123
                    yield file
                self._retried(
                    "write", lambda s3: s3.upload_file(staged.name, self.bucket, self.key)
                )
        except OSError as cause:
            raise StorageError(
                f"can't write a temporary file for {self}: {cause.strerror or cause}; "
                "set TMPDIR to another folder"
            ) from None

    def delete(self) -> None:
        self._call("delete", "delete_object")

    @property
    def _prefix(self) -> str:
        return self.key if self.key.endswith("/") or not self.key else f"{self.key}/"

    def _put_if(self, version: str | None, content: bytes) -> str:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        return str(self._call("write", "put_object", Body=content, **condition)["ETag"])

    def _lets_through(self, version: str | None) -> bool:
        try:
            self._put_if(version, b"2")
        except _RefusedError as refusal:
            if refusal.is_conflict:
                return False
            raise
        return True

    def _get(self, **arguments: Any) -> tuple[bytes, str]:
        def get(s3: Any) -> tuple[bytes, str]:
            reply = s3.get_object(Bucket=self.bucket, Key=self.key, **arguments)
            return reply["Body"].read(), reply["ETag"]

        return self._retried("read", get)

    def _call(self, verb: str, method: str, **arguments: Any) -> Any:
        target = {"Bucket": self.bucket, "Key": self.key}
        return self._retried(verb, lambda s3: getattr(s3, method)(**target, **arguments))

    def _retried(self, verb: str, action: Callable[[Any], _T]) -> _T:
        """boto3 itself backs off for a few seconds. This waits out longer trouble."""
        deadline = time.monotonic() + self.patience
        pause = 0.5
        while True:
            try:
                return action(s3_client.client(self.options))
            except _ERRORS as cause:
                failure = _failure(f"can't {verb} {self}", cause)
                if not isinstance(failure, OutageError) or time.monotonic() + pause > deadline:
                    raise failure from None
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


class _RangeReader(io.RawIOBase):
    """Reads an object by ranges. Each read is a separate request, which can be tried again."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch = fetch
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        target = origins[whence] + offset
        if target < 0:
            raise OSError("a seek before the start of the file")
        self._position = target
        return target

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        data = self._fetch(self._position, end) if end > self._position else b""
        self._position += len(data)
        return data


def _failure(what: str, cause: Exception) -> StorageError:
    origin = cause.__context__ if isinstance(cause, S3UploadFailedError) else cause
    reply = getattr(origin, "response", None) or {}
    status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
    error = reply.get("Error", {})
    message = f"{what}: {error.get('Message') or one_line(cause)}"
    if isinstance(cause, _TRANSIENT_ERRORS) or status in _TRANSIENT_STATUSES:
        return OutageError(message)
    refusal = _RefusedError(f"{message} ({error['Code']})" if "Code" in error else message)
    refusal.status = status or 0
    refusal.reason = error.get("Code", "")
    return refusal
