"""Bytes to text and lines. A byte that doesn't fit the encoding becomes a lone surrogate."""

import codecs
import re
from collections.abc import Iterable, Iterator

from goodform.documents.readers import limits

SURROGATE = re.compile("[\ud800-\udfff]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LATIN = ["cp1252", "cp1250", "cp1254", "iso8859_2", "cp850", "mac_roman"]
_OTHER_SCRIPTS = [
    *("cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc_jp", "gb18030", "big5", "euc_kr"),
]
_NOT_WESTERN = re.compile("\ufffd|[A-Za-z][¹³¿¾\xb8¼±¶‰ˆŸ†‡ìùý][a-z]")
_SAMPLE_BYTES = 1 << 16
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")


class LongLine(str):
    """The start of a line that is over the limit."""


def marked_encoding(start: bytes) -> str | None:
    """By the byte-order mark, or by the zero bytes of UTF-16 that has none."""
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    even, odd = start[:2000:2].count(0), start[1:2000:2].count(0)
    if max(even, odd) > max(min(len(start), 2000) / 10, 8 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _guess(block: bytes) -> str:
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(block)
    bad = len(SURROGATE.findall(text))
    if len(text) - len(text.encode("ascii", "ignore")) >= 2 * bad:
        return "utf-8"
    telling = [line for line in block.splitlines() if not line.isascii()]
    sample = b"\n".join(telling[:-1] if len(block) > _SAMPLE_BYTES and telling[1:] else telling)
    runs = [len(run) for run in _NOT_ASCII.findall(sample)]
    # Accents stand alone among ASCII letters, and other scripts come in runs.
    latin = 2 * sum(run for run in runs if run > 3) < sum(runs) < max(len(sample) / 2, 10)
    # A few accents fit many code pages, so the commonest stands unless it gives nonsense.
    if latin and not _NOT_WESTERN.search(sample.decode("cp1252", "replace")):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_LATIN if latin else _OTHER_SCRIPTS).best()
    return best.encoding if best else "cp1252"


def decode(blocks: Iterable[bytes]) -> Iterator[str]:
    decoder = None
    held = b""
    for number, block in enumerate(blocks):
        if number == 0 and (name := marked_encoding(block)):
            errors = "surrogateescape" if name == "utf-8" else "replace"
            decoder = codecs.getincrementaldecoder(name)(errors)
            yield decoder.decode(block).lstrip("\ufeff")
        elif decoder:
            yield decoder.decode(block)
        elif not held and block.isascii():
            # The encoding can't be told, and doesn't matter, until something is not ASCII.
            yield block.decode("ascii")
        elif number and not held and not _NOT_ASCII.search(block[:-16]):
            held = block
        else:
            block, held = held + block, b""
            decoder = codecs.getincrementaldecoder(_guess(block))("surrogateescape")
            yield decoder.decode(block)
    if decoder:
        yield decoder.decode(b"", final=True)
    elif held:
        yield held.decode(_guess(held + b"\n"), "surrogateescape")


def to_text(data: bytes, declared: str | None = None) -> str:
    """A declared encoding is believed only if the bytes fit it and are not plainly Unicode."""
    if declared and not marked_encoding(data) and (data.isascii() or not _is_utf8(data)):
        try:
            name = codecs.lookup(declared).name
            if not name.startswith(("utf-16", "utf-32")):
                return tidy(data.decode("cp1252" if name == "iso8859-1" else name))
        except (LookupError, ValueError):
            pass
    step = 4 * _SAMPLE_BYTES
    return tidy("".join(decode(data[at : at + step] for at in range(0, len(data), step))))


def _is_utf8(data: bytes) -> bool:
    return not SURROGATE.search(data.decode(errors="surrogateescape"))


def mend(text: str) -> str:
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def tidy(text: str) -> str:
    return mend(text).replace("\r\n", "\n").replace("\r", "\n")


def lines(pieces: Iterable[str], *, any_ending: bool) -> Iterator[str]:
    """Without their endings. Unless `any_ending`, a lone CR ends none in a file that has LFs."""
    start, held = "", ""
    decided = any_ending
    for piece in pieces:
        if not decided and ("\n" in piece or "\r" in piece[:-1]):
            decided, any_ending = True, "\n" not in piece
        if any_ending:
            piece, held = held + piece, ""
            if piece.endswith("\r"):
                piece, held = piece[:-1], "\r"
            piece = piece.replace("\r\n", "\n").replace("\r", "\n")
        found = piece.split("\n")
        if isinstance(start, LongLine):
            found[0] = start
        elif len(start) + len(found[0]) > limits.ROW_CHARACTERS:
            found[0] = LongLine((start or found[0])[:1000])
        else:
            found[0] = start + found[0]
        start = found.pop()
        yield from found
    # DOS programs end a file with Ctrl-Z.
    if start and start != "\x1a":
        yield start
