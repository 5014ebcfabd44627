"""Batch jobs on Ray Data, and what is made from their runs: reports, evaluations and exports."""
