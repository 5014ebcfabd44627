"""The signals from which a field's risk is worked out."""
