"""Finds out in minutes whether a machine can run a model, and what to do if it can't."""
