"""Puts a page's text into reading order by position, since files draw it in any order.

docs/layout.md describes the steps.
"""

from goodform.documents.layout.reading_order import CELL_SEPARATOR, in_reading_order
from goodform.documents.layout.runs import DrawnWord, TextRun

__all__ = ["CELL_SEPARATOR", "DrawnWord", "TextRun", "in_reading_order"]
