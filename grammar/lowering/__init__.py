"""Lowers each kind of constraint to grammar rules.

A JSON Schema takes two steps. `json_schema` turns it into `shapes`, with a module for each type of
value and with `conditions` for `not`, `oneOf` and `if`. Then `productions` writes the shapes as
rules. `verbatim` narrows shapes between the two steps, and `closing` uses them to finish an answer
that was cut off. `gbnf` and `tags` lower the other kinds of constraint.

A keyword that the mask can't enforce is *deferred*: it is named, and left to the final validation.
"""
