"""What to extract: a schema with its instructions, examples, rules and field options."""
