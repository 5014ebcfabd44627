"""The form in which text is stored for searching, and in which it is sought."""

from typing import Any

from goodform.schema import json_pointer


def searchable(text: str) -> str:
    return " ".join(text.replace("\0", " ").casefold().split()).encode(errors="replace").decode()


def searchable_values(data: Any) -> str:
    """All the texts and numbers in a JSON value."""
    values = (value for _, value in json_pointer.walk(data))
    return searchable(" ".join(str(each) for each in values if isinstance(each, str | int | float)))
