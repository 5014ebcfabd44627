"""JSON Schema: reading it, validating against it, and lowering it to a grammar."""
