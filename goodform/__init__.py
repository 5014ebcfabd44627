"""Structured data that is valid and audited. Only the names in `__all__` are public."""

from goodform.errors import ConstraintError, GoodformError

__all__ = ["ConstraintError", "GoodformError"]
