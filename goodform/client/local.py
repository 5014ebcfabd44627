"""An endpoint in a child process, shared by the objects that ask for the same settings.

vLLM starts its workers by importing the main module again, which in the caller's own process
would run a plain script twice.
"""

import atexit
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from goodform.errors import EngineError, SettingsError

_STOP_SECONDS = 60
_USAGE_EXIT_CODE = 2
_DESTINATIONS = ("endpoint", "escalate", "escalate_endpoint")


class LocalEndpoint:
    """Runs `goodform serve` from the first `acquire` to the last `release`."""

    _running: ClassVar[dict[str, "LocalEndpoint"]] = {}
    _lock = threading.RLock()

    def __init__(self, settings: str) -> None:
        self._settings = settings
        self._users = 0
        self._folder = tempfile.TemporaryDirectory(prefix="goodform-")
        self.key = secrets.token_hex(16)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._log = Path(self._folder.name, "log")
        config = Path(self._folder.name, "settings.json")
        config.write_text(settings)
        flags = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port)]
        flags += ["--database", "none"]
        if model := json.loads(settings).get("model"):
            flags += ["--model", model]
        # A variable would outrank the file, and documents must go only where the caller said.
        given = {name: json.loads(settings).get(name) for name in _DESTINATIONS}
        variables = {f"GOODFORM_{name.upper()}": value for name, value in given.items() if value}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, "serve", *flags],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | variables | {"GOODFORM_API_KEYS": self.key},
                # Ctrl-C in the caller's terminal interrupts a call, and leaves the model loaded.
                start_new_session=True,
            )
        atexit.register(self._stop)

    @classmethod
    def acquire(cls, settings: Mapping[str, Any]) -> "LocalEndpoint":
        """Returns once it can answer."""
        written = json.dumps(settings, sort_keys=True, default=str)
        with cls._lock:
            if written not in cls._running:
                cls._running[written] = cls(written)
            endpoint = cls._running[written]
            endpoint._users += 1
        try:
            endpoint._wait()
        except BaseException:
            endpoint.release()
            raise
        return endpoint

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                del self._running[self._settings]
                self._stop()

    def _wait(self) -> None:
        while "\nServing " not in self._log.read_text(errors="replace"):
            if (code := self._process.poll()) is not None:
                last = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
                error_class = SettingsError if code == _USAGE_EXIT_CODE else EngineError
                raise error_class(last.removeprefix("goodform: "))
            time.sleep(0.2)

    def _stop(self) -> None:
        atexit.unregister(self._stop)
        self._process.terminate()
        try:
            self._process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._folder.cleanup()


def _serve_while_the_parent_lives() -> None:
    from goodform.cli.main import main

    def stop_at_the_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_at_the_end_of_input, daemon=True).start()
    main()


if __name__ == "__main__":
    _serve_while_the_parent_lives()
