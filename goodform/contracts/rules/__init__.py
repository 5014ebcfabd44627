"""A contract's business rules, written in a dialect of CEL.

Use them through `rule_set`. It imports the other modules, and with them cel-python, which is slow
to load, only when a contract has a rule.
"""
