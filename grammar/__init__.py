"""From constraints to token masks. Only the names in `__all__` are public."""

from goodform.grammar.compiler import Compiler, Grammar
from goodform.grammar.constraints import JsonObject, JsonSchema

__all__ = ["Compiler", "Grammar", "JsonObject", "JsonSchema"]
