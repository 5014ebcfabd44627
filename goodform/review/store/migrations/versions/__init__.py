"""Revisions are numbered, so that a store from a newer goodform can be told."""
