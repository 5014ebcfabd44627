"""The zip of XML parts that an Office Open XML or OpenDocument file is.

python-docx and python-pptx load every part at once, and refuse a file that lacks a single picture.
"""

import posixpath
import zipfile
from dataclasses import dataclass
from functools import cached_property
from typing import IO
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from goodform.documents.readers import formats
from goodform.documents.readers.limits import UnreadableError


class Package:
    def __init__(self, file: IO[bytes]) -> None:
        formats.check_office_file(file)
        self.archive = zipfile.ZipFile(file)
        if any(member.flag_bits & 1 for member in self.archive.infolist()):
            raise UnreadableError("encrypted", "it is protected by a password")
        # Office matches the names of parts whatever their case.
        names = {_key(name): name for name in self.archive.namelist() if not name.endswith("/")}
        self._parts = {key: Part(self, name) for key, name in names.items()}

    def find(self, name: str) -> "Part | None":
        return self._parts.get(_key(name))

    def part(self, name: str) -> "Part":
        if part := self.find(name):
            return part
        raise UnreadableError("corrupt_file", f"it is damaged (it lacks {name})")

    def parts_in(self, folder: str) -> list["Part"]:
        """In the order of the numbers in their names."""
        names = [name for name in self._parts if posixpath.dirname(name) == folder]
        return [self._parts[name] for name in sorted(names, key=lambda name: (len(name), name))]

    def main_part(self) -> "Part":
        for part in Part(self, "").related("officeDocument"):
            return part
        raise UnreadableError("corrupt_file", "it is damaged (it lacks its main part)")


@dataclass(frozen=True)
class Part:
    package: Package
    name: str

    @cached_property
    def data(self) -> bytes:
        return self.package.archive.read(self.name)

    @cached_property
    def xml(self) -> Element:
        """Without namespaces, which differ between a format's editions. Only `r:` stays."""
        with self.open() as file:
            root = ElementTree.parse(file).getroot()
        for element in root.iter():
            element.tag = local_name(element.tag)
            element.attrib = {_attribute_name(name): value for name, value in element.items()}
        return root

    def open(self) -> IO[bytes]:
        return self.package.archive.open(self.name)

    def target(self, link_id: str | None) -> "Part | None":
        """None if the link leads out of the file, or to nothing."""
        link = self._links.get(link_id or "")
        if link is None or link.get("TargetMode") == "External":
            return None
        return self.package.find(self._path(link))

    def required_target(self, link_id: str | None) -> "Part":
        if part := self.target(link_id):
            return part
        raise UnreadableError("corrupt_file", f"it is damaged (it lacks a part of {self.name})")

    def related(self, kind: str) -> list["Part"]:
        """The linked parts of one kind, such as "header". A missing one is damage."""
        return [
            self.package.part(self._path(link))
            for link in self._links.values()
            if link.get("Type", "").endswith(f"/{kind}") and link.get("TargetMode") != "External"
        ]

    def _path(self, link: Element) -> str:
        return posixpath.join(posixpath.dirname(self.name), link.get("Target", ""))

    @cached_property
    def _links(self) -> dict[str, Element]:
        folder, name = posixpath.split(self.name)
        links = self.package.find(f"{folder}/_rels/{name}.rels")
        return {link.get("Id", ""): link for link in links.xml} if links else {}


def local_name(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(parent: Element, path: str, name: str = "val") -> str | None:
    """Of the first element at `path`."""
    element = parent.find(path)
    return None if element is None else element.get(name)


def is_on(parent: Element, path: str) -> bool:
    """A switch of Office Open XML is on if it is there, unless its value says otherwise."""
    element = parent.find(path)
    return element is not None and element.get("val") not in ("0", "false", "off")


def _attribute_name(name: str) -> str:
    return f"r:{local_name(name)}" if "/relationships}" in name else local_name(name)


def _key(name: str) -> str:
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()
