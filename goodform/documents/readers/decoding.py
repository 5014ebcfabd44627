"""Turns bytes into text. Unless the user names the encoding, chardet does."""

import codecs
import re
from collections.abc import Iterable, Iterator

from goodform.documents.readers.limits import UnreadableError

SURROGATE = re.compile("[\ud800-\udfff]")
"""In decoded text, a byte that did not fit the encoding."""

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Each further candidate wins some Windows-1252 files that have few accents. Latin-1, which is
# then read as Windows-1252, keeps cp850 from winning most of them.
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("iso8859-1", "iso8859-2", "cp850", "koi8-r", "mac-roman"),
    *("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"),
)
_DEFAULT = "cp1252"
_SAMPLE_BYTES = 16 << 10
_KEPT_BYTES = 100
# NUL is a sign of UTF-16, and ESC of ISO-2022.
_PLAIN = rb"[\x01-\x1a\x1c-\x7f]"
_LONG_ASCII_RUN = re.compile(rb"(?<!%s)%s{%d,}" % (_PLAIN, _PLAIN, 2 * _KEPT_BYTES))
_ASCII_TAG = re.compile(rb"</?[A-Za-z][ -;=?-~]*>")
# Control characters between cells would make a table look binary.
_SEPARATORS_TO_TABS = bytes.maketrans(b"\x01\x1f", b"\t\t")


def _mark_bad_bytes(error: UnicodeError) -> tuple[str, int]:
    """Like `surrogateescape`, which refuses the ASCII bytes in a bad UTF-16 character."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("goodform.mark", _mark_bad_bytes)


def detect(data: bytes, declared: str | None = None) -> str:
    """A `declared` code page is the only one considered. Unicode is always told by the bytes."""
    import chardet
    from chardet.output_names import PREFERRED_SUPERSET
    from chardet.registry import lookup_encoding

    candidates: tuple[str, ...] = _LEGACY
    default = _DEFAULT
    known = lookup_encoding(declared) if declared else None
    if known and known not in _UNICODE:
        default = PREFERRED_SUPERSET.get(known, known)
        candidates = (default,)
    result = chardet.detect(
        _sample(data),
        max_bytes=_SAMPLE_BYTES,
        include_encodings=(*_UNICODE, *candidates),
        no_match_encoding=default,
        prefer_superset=True,
        compat_names=False,
    )
    # chardet names no encoding for what it takes to be binary.
    return result["encoding"] or default


def _sample(data: bytes) -> bytes:
    """chardet weighs only the start of its input, which long stretches of ASCII would fill."""
    short = _LONG_ASCII_RUN.sub(lambda run: run[0][:_KEPT_BYTES] + run[0][-_KEPT_BYTES:], data)
    # In a small web page, the tags would outweigh the words.
    untagged = _ASCII_TAG.sub(lambda tag: b" " * len(tag[0]), short)
    return untagged.translate(_SEPARATORS_TO_TABS)


def is_wide(encoding: str) -> bool:
    """Whether it takes several bytes for an ASCII character."""
    return encoding.startswith(("utf-16", "utf-32"))


class TextDecoder:
    """Decodes one file, and remembers the encoding that it used."""

    def __init__(self, chosen: str | None = None, declared: str | None = None) -> None:
        """`chosen` is the user's encoding. `declared` is what an email or a web page claims."""
        self.chosen = chosen
        self.declared = declared
        self.encoding = chosen
        """None until a byte has told it."""

    @property
    def has_guessed(self) -> bool:
        return not self.chosen and self.encoding not in (None, *_UNICODE)

    @property
    def mismatch(self) -> str:
        """What to tell the user about bytes that don't fit."""
        return f"is not valid {self.encoding}; give the file's encoding with --encoding"

    def stream(self, blocks: Iterable[bytes]) -> Iterator[str]:
        """A byte that doesn't fit becomes a `SURROGATE`, so that only its row fails."""
        blocks = iter(blocks)
        for block in blocks:
            if self.chosen or self.declared or not _is_ascii_text(block):
                yield from self._decode(_with_lookahead(block, blocks))
                return
            # While the text is ASCII, its encoding can't be told and doesn't matter.
            yield block.decode("ascii")

    def _decode(self, blocks: Iterator[bytes]) -> Iterator[str]:
        first = next(blocks)
        if self.encoding is None:
            self.encoding = detect(first, self.declared)
        decoder = codecs.getincrementaldecoder(self.encoding)("goodform.mark")
        try:
            yield decoder.decode(first).lstrip("\ufeff")
            yield from map(decoder.decode, blocks)
            yield decoder.decode(b"", final=True)
        except UnicodeError:
            # The utf-16 and utf-32 codecs refuse a file that has no byte-order mark.
            raise UnreadableError("corrupt_file", f"it {self.mismatch}") from None

    def to_text(self, data: bytes) -> str:
        """A byte that doesn't fit becomes U+FFFD, or an error if the user chose the encoding."""
        text = "".join(self.stream([data]))
        if self.chosen and SURROGATE.search(text):
            raise UnreadableError("corrupt_file", f"it {self.mismatch}")
        return normalize(text)


def _is_ascii_text(block: bytes) -> bool:
    """English in UTF-16 is ASCII bytes too, but with zeros."""
    return block.isascii() and (b"\0" not in block or not is_wide(detect(block)))


def _with_lookahead(block: bytes, later: Iterator[bytes]) -> Iterator[bytes]:
    """Joins the next block to this one, in which the telling bytes may be only the last few."""
    try:
        block += next(later, b"")
    except UnreadableError:
        yield block
        raise
    yield block
    yield from later


def replace_surrogates(text: str) -> str:
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def show_bad_bytes(text: str) -> str:
    """Writes each byte that did not fit as an escape, such as \\xe9."""
    return SURROGATE.sub(lambda mark: f"\\x{ord(mark[0]) & 0xFF:02x}", text)


def normalize(text: str) -> str:
    """Valid Unicode, with LF for every line ending."""
    return replace_surrogates(text).replace("\r\n", "\n").replace("\r", "\n")
