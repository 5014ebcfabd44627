"""The signals from which a field's risk is worked out, in one module for each family.

To add a signal, declare it in its family's module and note it in that module's `measure`.
"""
