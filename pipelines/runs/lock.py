"""Keeps a run to one job at a time, by a lease that its holder keeps renewing."""

import contextlib
import json
import logging
import os
import secrets
import socket
import threading
import time
from typing import Any, Self

import psutil

from goodform.errors import InputError, RunError, StorageError
from goodform.storage.path import StoragePath

LOCK_FILE = "lock.json"
LEASE_SECONDS = 15.0

_RENEWALS_A_LEASE = 8

logger = logging.getLogger(__name__)


class RunLock:
    """A lease has run out when its file stays the same for long enough, so no clocks must agree."""

    def __init__(self, run: StoragePath, lease_seconds: float = LEASE_SECONDS) -> None:
        self.token = secrets.token_hex(8)
        self._run = run
        self._file = run / LOCK_FILE
        self._lease_seconds = lease_seconds
        self._pause = lease_seconds / _RENEWALS_A_LEASE
        self._beat = 0
        self._version: str | None = None
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        version = None
        if held := self._file.read():
            content, version = held
            self._wait_for_expiry(content, version)
        self._version = self._file.swap(version, self._content())
        if not self._version:
            raise self._refusal({})
        self._renewer.start()
        # The job's own writes will report any trouble with the store.
        with contextlib.suppress(StorageError):
            if fault := (self._run / f"{LOCK_FILE}.probe").swap_fault():
                logger.warning(
                    "The store of %s %s, so the run's lock can't reliably keep a second job out. "
                    "Run only one job on it at a time.",
                    self._run,
                    fault,
                )
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join(self._lease_seconds)
        with contextlib.suppress(StorageError):
            if self._held_version() is not None:
                self._file.delete()

    def check(self) -> None:
        """Raises RunError if the lease has been lost."""
        if not self._version:
            raise RunError(f"another job has taken over {self._run}, so this one has stopped")

    def _wait_for_expiry(self, content: bytes, version: str) -> None:
        try:
            holder = dict(json.loads(content))
        except (ValueError, TypeError):
            holder = {}
        if holder.get("machine") == _machine() and not _is_running(holder["pid"]):
            return
        deadline = time.monotonic() + self._lease_seconds
        while time.monotonic() < deadline:
            time.sleep(self._pause / 2)
            if not (held := self._file.read()):
                raise InputError(f"another job on {self._run} has just ended; run this again")
            if held[1] != version:
                raise self._refusal(holder)

    def _keep_renewing(self) -> None:
        while self._version and not self._released.wait(self._pause):
            # In an outage no other job can take the lease either.
            with contextlib.suppress(StorageError):
                renewed = self._file.swap(self._version, self._content())
                # An earlier renewal may have been written although its reply was lost.
                self._version = renewed or self._held_version()

    def _held_version(self) -> str | None:
        """The lock file's version, if the file is this job's."""
        held = self._file.read()
        return held[1] if held and self.token.encode() in held[0] else None

    def _content(self) -> bytes:
        self._beat += 1
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "machine": _machine()}
        return json.dumps({"token": self.token, "beat": self._beat, **holder}).encode()

    def _refusal(self, holder: dict[str, Any]) -> InputError:
        who = f" (process {holder.get('pid')} on {holder.get('host')})" if holder else ""
        return InputError(
            f"another job{who} is running on {self._run}; wait for it or stop it, "
            "or choose another --output"
        )


def _machine() -> str:
    """Two processes get the same name only if they can see each other's process ids."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if psutil.LINUX else 0  # noqa: PTH116
    return f"{socket.gethostname()}:{psutil.boot_time():.0f}:{namespace}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
