"""How often a process of goodform's own collects garbage."""

import gc


def collect_garbage_rarely() -> None:
    """At Python's usual rate, collecting takes a third of the time of importing vLLM."""
    gc.set_threshold(50_000)
