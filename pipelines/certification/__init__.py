"""Bounds the error rate of what a run exports. See docs/certify.md."""
