"""From constraints to token masks. Only the names in `__all__` are public."""

from goodform.grammar.compiler import Compiler, Grammar
from goodform.grammar.constraints import (
    Choice,
    Gbnf,
    JsonObject,
    JsonSchema,
    Lark,
    Regex,
    StructuralTag,
)

__all__ = [
    "Choice",
    "Compiler",
    "Gbnf",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "Lark",
    "Regex",
    "StructuralTag",
]
