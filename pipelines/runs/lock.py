"""Keeps a run to one job at a time, by a lease that its holder keeps renewing."""

import contextlib
import json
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


class RunLock:
    """No clock is compared: a lease has run out when its file stays the same for long enough."""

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
        if held := self._file.read():
            self._wait_for_expiry(*held)
        self._version = self._file.swap(held and held[1], self._content())
        if not self._version:
            raise self._refusal({})
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join(self._lease_seconds)
        with contextlib.suppress(StorageError):
            if (held := self._file.read()) and self.token.encode() in held[0]:
                self._file.delete()

    def check(self) -> None:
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
            if (now := self._file.read()) and now[1] != version:
                raise self._refusal(holder)
            if not now:
                raise InputError(f"another job on {self._run} has just ended; run this again")

    def _keep_renewing(self) -> None:
        while self._version and not self._released.wait(self._pause):
            # In an outage no other job can take the lease either.
            with contextlib.suppress(StorageError):
                renewed = self._file.swap(self._version, self._content())
                if not renewed and (held := self._file.read()) and self.token.encode() in held[0]:
                    renewed = held[1]
                self._version = renewed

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
    """The same only where process ids mean the same."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if psutil.LINUX else 0  # noqa: PTH116
    return f"{socket.gethostname()}:{psutil.boot_time():.0f}:{namespace}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
