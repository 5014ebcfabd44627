"""Structured data that is valid and audited. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from goodform.errors import ConstraintError, GoodformError, InvalidAnswerError

if TYPE_CHECKING:
    from goodform.client.extractor import Extraction, Extractor
    from goodform.client.generator import Generator

__all__ = [
    "ConstraintError",
    "Extraction",
    "Extractor",
    "Generator",
    "GoodformError",
    "InvalidAnswerError",
]

# Every command and worker imports this module, and few of them need these.
_ON_DEMAND = {"Extraction": "extractor", "Extractor": "extractor", "Generator": "generator"}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'goodform' has no attribute '{name}'")
    return getattr(importlib.import_module(f"goodform.client.{_ON_DEMAND[name]}"), name)
