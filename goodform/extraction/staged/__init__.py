"""Reads a document field by field: the model chooses among the values that it spells."""
