"""Files and folders in S3, or in any store that speaks its protocol."""

import contextlib
import functools
import io
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Self, TypeVar

import boto3
from boto3.exceptions import S3UploadFailedError
from botocore import exceptions
from botocore.config import Config

from goodform.errors import InputError, OutageError, StorageError, one_line
from goodform.storage.path import FileEntry, StoragePath

_READ_BYTES = 8 << 20
_LONGEST_PAUSE_SECONDS = 15
_ERRORS = (exceptions.BotoCoreError, exceptions.ClientError, S3UploadFailedError, ValueError)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
# A path carries these variables' values to workers, whose environment may lack them.
_VARIABLES = {
    "endpoint_url": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "region_name": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "aws_access_key_id": ("AWS_ACCESS_KEY_ID",),
    "aws_secret_access_key": ("AWS_SECRET_ACCESS_KEY",),
    "aws_session_token": ("AWS_SESSION_TOKEN",),
}

_T = TypeVar("_T")


class _RefusedError(StorageError):
    """A failure that waiting won't cure, with S3's HTTP status and error code."""

    status: int
    reason: str


@dataclass(frozen=True)
class S3Path(StoragePath):
    bucket: str
    key: str
    patience: float
    options: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def at(cls, url: str, patience: float) -> Self:
        # A key is taken as written. It may hold `#`, `?` or `%`.
        bucket, _, key = url.removeprefix("s3://").partition("/")
        if not bucket:
            raise InputError(f"'{url}' names no bucket")
        return cls(bucket, key, patience, _options_from_variables())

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
        return entry.stamp.strip('"')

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
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            return str(self._call("write", "put_object", Body=content, **condition)["ETag"])
        except _RefusedError as refusal:
            if refusal.status not in (409, 412) and refusal.reason != "NoSuchKey":
                raise
        # An earlier try may have gone through, though its reply was lost.
        current = self.read()
        return current[1] if current and current[0] == content else None

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with tempfile.NamedTemporaryFile(prefix="goodform-") as keeper:
            with open(keeper.name, "w+b") as file:  # noqa: PTH123
                yield file
            self._retried("write", lambda s3: s3.upload_file(keeper.name, self.bucket, self.key))

    def delete(self) -> None:
        self._call("delete", "delete_object")

    @property
    def _prefix(self) -> str:
        return self.key if self.key.endswith("/") or not self.key else f"{self.key}/"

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
                return action(_client(self.options))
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


def _options_from_variables() -> tuple[tuple[str, str], ...]:
    """The client's options, each from the first of its variables that is set."""
    options: dict[str, str] = {}
    for option, names in _VARIABLES.items():
        for name in names:
            if value := os.environ.get(name):
                options.setdefault(option, value)
    return tuple(options.items())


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


@functools.cache
def _client(options: tuple[tuple[str, str], ...]) -> Any:
    config = Config(
        retries={"mode": "standard", "max_attempts": 3},
        connect_timeout=10,
        read_timeout=60,
        max_pool_connections=32,
    )
    arguments: dict[str, Any] = dict(options)
    return boto3.Session().client("s3", config=config, **arguments)
