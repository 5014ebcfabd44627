"""A JSON Schema as data: its keywords and references, validation, and JSON Pointers."""
