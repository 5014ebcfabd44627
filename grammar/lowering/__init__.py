"""Lowers each kind of constraint to grammar rules."""
