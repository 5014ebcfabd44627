"""Parses RTF into its nested groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from goodform.documents.readers.limits import UnreadableError

_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}]+)", re.DOTALL
)


class Control(NamedTuple):
    """A control word such as \\cellx900, or a control symbol such as \\~."""

    name: str
    number: int | None = None


@dataclass
class Group:
    items: "list[Group | Control | bytes]" = field(default_factory=list)
    """Text is still in the code page of its font."""

    @property
    def is_optional(self) -> bool:
        """Whether a reader that doesn't know the group should skip it."""
        return self.items[:1] == [Control("*")]

    @property
    def name(self) -> str:
        first = self.items[1:2] if self.is_optional else self.items[:1]
        return first[0].name if first and isinstance(first[0], Control) else ""

    @property
    def text(self) -> bytes:
        return b"".join(item for item in self.items if isinstance(item, bytes))

    def controls(self) -> dict[str, int | None]:
        return {item.name: item.number for item in self.items if isinstance(item, Control)}

    def find(self, name: str) -> "Iterator[Group]":
        """The groups of that name, at any depth."""
        for item in self.items:
            if isinstance(item, Group):
                yield from [item] if item.name == name else item.find(name)


def parse(data: bytes) -> Group:
    start = data.find(b"{\\rtf", 0, 1024)
    if start < 0:
        raise UnreadableError("corrupt_file", "it is not really a .rtf file")
    root = Group()
    open_groups = [root]
    position = start + 1
    while token := _TOKEN.match(data, position):
        position = token.end()
        word, number, escaped, symbol, brace, text = token.groups()
        items = open_groups[-1].items
        if word == b"bin":
            end = position + max(int(number or 0), 0)
            # As the hex digits that a picture otherwise has.
            items.append(data[position:end].hex().encode())
            position = end
        elif word:
            items.append(Control(word.decode(), int(number) if number else None))
        elif brace == b"{":
            open_groups.append(Group())
            items.append(open_groups[-1])
        elif brace and len(open_groups) > 1:
            open_groups.pop()
        elif brace:
            # A surplus brace must not hide the rest of the document.
            if data.find(b"}", position) < 0:
                return root
        elif escaped:
            items.append(bytes.fromhex(escaped.decode()))
        elif symbol and symbol in b"\\{}":
            items.append(symbol)
        elif symbol:
            items.append(Control("par" if symbol in b"\r\n" else symbol.decode("latin-1")))
        elif characters := text.translate(None, b"\r\n"):
            items.append(characters)
    raise UnreadableError("corrupt_file", "it is cut short")
