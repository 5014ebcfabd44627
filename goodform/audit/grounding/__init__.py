"""Finds values in the text of a document, under the spellings that documents use."""
