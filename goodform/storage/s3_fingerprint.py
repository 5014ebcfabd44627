"""Tells whether an object in S3 has the content that it had, although its ETag has changed.

A fingerprint is the cheapest of these that the store allows:

    MD5           the ETag of a plain upload
    MD5-N:SIZE    the ETag of an upload in N parts of SIZE bytes. Older runs lack the size.
    NAME:VALUE    where the ETag says nothing of the content, as under SSE-KMS: a checksum that the
                  store keeps, or else a SHA-256 of the object, which has to be read for that
"""

import base64
import hashlib
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO, Protocol

from goodform.storage.path import FileEntry

_MD5 = re.compile(r"[0-9a-f]{32}")
_MULTIPART = re.compile(r"([0-9a-f]{32})-([0-9]+)(?::([0-9]+))?")
_STORED_CHECKSUMS = ("SHA256", "SHA1", "CRC32", "CRC64NVME", "CRC32C")
_USUAL_PART_SIZES = tuple(size << 20 for size in (8, 5, 16, 10, 15, 32, 50, 64, 100, 128))
_BLOCK_BYTES = 1 << 20
_PLAIN_OBJECTS_TO_TRUST = 100

# A listing does not show encryption, and a request for each object would slow a large plan down.
_plain_objects: Counter[str] = Counter()
_encrypted_buckets: set[str] = set()


class S3Object(Protocol):
    @property
    def bucket(self) -> str: ...

    def open(self) -> BinaryIO: ...

    def headers(self, part: int | None = None) -> Mapping[str, Any]: ...


def fingerprint_of(file: S3Object, entry: FileEntry) -> str:
    etag = entry.stamp.strip('"')
    is_trusted = (
        _plain_objects[file.bucket] >= _PLAIN_OBJECTS_TO_TRUST
        and file.bucket not in _encrypted_buckets
    )
    if is_trusted and _MD5.fullmatch(etag):
        return etag
    headers = file.headers()
    if "kms" in headers.get("ServerSideEncryption", ""):
        _encrypted_buckets.add(file.bucket)
    elif _MD5.fullmatch(etag):
        _plain_objects[file.bucket] += 1
        return etag
    elif multipart := _MULTIPART.fullmatch(etag):
        part_size = file.headers(part=1).get("ContentLength")
        if part_size and math.ceil(entry.size / part_size) == int(multipart[2]):
            return f"{etag}:{part_size}"
    return next(_stored_checksums(headers), None) or f"sha256:{_checksum(file, 'sha256')}"


def has_content(file: S3Object, entry: FileEntry, fingerprint: str) -> bool:
    name, _, value = fingerprint.partition(":")
    if entry.stamp.strip('"') in (fingerprint, name):
        return True
    if _MD5.fullmatch(fingerprint):
        return _digest(file, "md5").hex() == fingerprint
    if multipart := _MULTIPART.fullmatch(fingerprint):
        sizes = [int(multipart[3])] if multipart[3] else _USUAL_PART_SIZES
        fitting = (size for size in sizes if math.ceil(entry.size / size) == int(multipart[2]))
        return any(_multipart_md5(file, size) == multipart[1] for size in fitting)
    if fingerprint in _stored_checksums(file.headers()):
        return True
    # Python has neither CRC64NVME nor CRC32C, so those can be compared only as the store has them.
    return name in ("sha256", "sha1", "crc32") and _checksum(file, name) == value


def _stored_checksums(headers: Mapping[str, Any]) -> Iterator[str]:
    """Those of the whole object. One made of its parts' checksums depends on their sizes."""
    for name in _STORED_CHECKSUMS:
        value = headers.get(f"Checksum{name}")
        if value and "-" not in value and headers.get("ChecksumType") != "COMPOSITE":
            yield f"{name.lower()}:{value}"


def _checksum(file: S3Object, name: str) -> str:
    """As S3 writes it."""
    return base64.b64encode(_crc32(file) if name == "crc32" else _digest(file, name)).decode()


def _digest(file: S3Object, name: str) -> bytes:
    digest = hashlib.new(name, usedforsecurity=False)
    for block in _blocks(file):
        digest.update(block)
    return digest.digest()


def _crc32(file: S3Object) -> bytes:
    crc = 0
    for block in _blocks(file):
        crc = zlib.crc32(block, crc)
    return crc.to_bytes(4)


def _blocks(file: S3Object) -> Iterator[bytes]:
    with file.open() as stream:
        yield from iter(partial(stream.read, _BLOCK_BYTES), b"")


def _multipart_md5(file: S3Object, part_size: int) -> str:
    """The MD5 of the parts' MD5s."""
    whole = hashlib.md5(usedforsecurity=False)
    with file.open() as stream:
        while True:
            part = hashlib.md5(usedforsecurity=False)
            left = part_size
            while left and (block := stream.read(min(left, _BLOCK_BYTES))):
                part.update(block)
                left -= len(block)
            if left == part_size:
                return whole.hexdigest()
            whole.update(part.digest())
