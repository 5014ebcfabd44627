"""Deletes documents from a run, and says what is out of reach."""
