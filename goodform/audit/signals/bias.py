"""The part of a risk that does not depend on the value: one for all fields, and one for each."""

from goodform.audit.signals.signal import Signal
from goodform.schema.fields import Field

BASE = Signal("base", -2.8)


def name_for(field: Field) -> str:
    """The name under which a calibration has this field's bias. It is 0 until labels say more."""
    return field.pattern or "/"


def is_field_bias(name: str) -> bool:
    return name.startswith("/")
