"""On a CPU, forks vLLM's engine process from a server that has imported vLLM already.

Both processes need that import, which is most of an engine's start. This way they do it at the
same time, and an engine that replaces a dead one does not do it at all.
"""

import importlib
import multiprocessing.context
import multiprocessing.forkserver
import os
from typing import Any

from goodform.engine.vllm.installation import package_folder

_PRELOADED = ["goodform.engine.vllm.preload"]


def start() -> None:
    """Returns at once. Call it once the environment is set, and before vLLM is imported."""
    multiprocessing.forkserver.set_forkserver_preload(_PRELOADED)
    os.environ["LD_PRELOAD"] = _native_libraries()
    # Otherwise a file in the working folder could stand in for a library.
    os.environ["PYTHONSAFEPATH"] = "1"
    multiprocessing.forkserver.ensure_running()
    del os.environ["PYTHONSAFEPATH"]


def use_for_engines() -> None:
    launcher: Any = importlib.import_module("vllm.v1.engine.utils")
    launcher.get_mp_context = _Context


def _native_libraries() -> str:
    """Those that vLLM would have a spawned process load first: one OpenMP, and its allocator."""
    given = os.environ.get("LD_PRELOAD", "")
    allocators = [] if "libtcmalloc" in given else _found("vllm", "libs/libtcmalloc*.so*")
    has_openmp = any(name in given for name in ("libomp", "libgomp", "libiomp"))
    openmp = [] if has_openmp else _found("torch", "lib/libgomp*.so*")
    return ":".join(filter(None, [*allocators[:1], given, *openmp[:1]]))


def _found(package: str, pattern: str) -> list[str]:
    return sorted(map(str, package_folder(package).glob(pattern)))


class _Process(multiprocessing.context.ForkServerProcess):
    """Runs with its parent's variables as they are now, since vLLM sets some as it configures."""

    def start(self) -> None:
        self._variables = dict(os.environ)
        super().start()

    def run(self) -> None:
        # Setting every variable again would keep vLLM from giving the process its title.
        os.environ.update(self._variables.items() - os.environ.items())
        super().run()


class _Context(multiprocessing.context.ForkServerContext):
    Process = _Process
