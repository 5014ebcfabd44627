"""Batch jobs on Ray Data, and rescoring."""
