"""Tool calls: their format, their constraint and their parsing."""
