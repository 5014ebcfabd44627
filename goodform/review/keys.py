"""Keys of a fixed length, for the store's indexes, leases and tokens."""

import hashlib
import json
from typing import Any


def key_of(*values: Any) -> str:
    """A short hash of the values, since an index can't hold text of any length."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]
