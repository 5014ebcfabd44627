"""The fork server imports this, and so all that a CPU engine would import as it starts."""

import gc
import importlib

from goodform.garbage import collect_garbage_rarely

_MODULES = (
    "vllm.v1.engine.core",
    "vllm.v1.worker.cpu_worker",
    "vllm.model_executor.models.llama",
    "goodform.engine.vllm.processor",
    "goodform.grammar.backends.xgrammar",
)

collect_garbage_rarely()
for name in _MODULES:
    importlib.import_module(name)
# A collection would write to every object, and so copy the pages that an engine shares with us.
gc.freeze()
