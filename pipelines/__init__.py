"""Batch jobs: reading documents, extracting on Ray Data, and the run folder."""
