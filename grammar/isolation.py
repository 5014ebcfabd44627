"""Compiles each grammar in a process of its own, which is stopped at a limit.

A server process holds the vocabulary and forks for each job, so a job starts in milliseconds.
"""

import asyncio
import contextlib
import os
import pickle
import resource
import signal
import socket
import sys
import traceback
from dataclasses import dataclass

import psutil

from goodform.errors import CompileLimitError, ConstraintError, EngineError, MaskError, one_line
from goodform.grammar.constraints import Constraint
from goodform.grammar.mask import MaskMaker
from goodform.grammar.packing import PackedGrammar, compile_and_pack
from goodform.grammar.vocabulary import Vocabulary

# A job that has no CPU time to spend is ended by the clock, this many times later.
_WALL_FACTOR = 4
_QUICK_SECONDS = 1
_QUICK_JOBS, _SLOW_JOBS = 16, 2
_NICENESS = 5


@dataclass(frozen=True)
class Limits:
    seconds: int
    """Of CPU time."""
    megabytes: int


class IsolatedCompiler:
    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        self._vocabulary = vocabulary
        self._limits = limits
        self._server: tuple[asyncio.subprocess.Process, socket.socket] | None = None
        self._starting = asyncio.Lock()
        # Every job gets a short try first. So slow ones queue behind each other, and no one else.
        self._lanes = [
            (asyncio.Semaphore(_QUICK_JOBS), Limits(_QUICK_SECONDS, limits.megabytes)),
            (asyncio.Semaphore(_SLOW_JOBS), limits),
        ]

    async def compile(self, constraint: Constraint) -> PackedGrammar:
        """Raises ConstraintError."""
        for lane, limits in self._lanes:
            async with lane:
                outcome = await self._run(constraint, limits)
            if isinstance(outcome, ConstraintError):
                raise outcome
            if outcome:
                return outcome
        raise CompileLimitError(
            f"compiling the constraint was stopped: it crashed, or took over "
            f"{self._limits.seconds} s or {self._limits.megabytes} MiB"
        )

    async def start(self) -> socket.socket:
        """Start the server, or replace one that has died. Return the way to it."""
        async with self._starting:
            if self._server is None or self._server[0].returncode is not None:
                self.stop()
                ours, theirs = socket.socketpair()
                with theirs:
                    process = await asyncio.create_subprocess_exec(
                        *(sys.executable, "-P", "-m", __name__),
                        stdin=theirs.fileno(),
                        stdout=asyncio.subprocess.DEVNULL,
                        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
                    )
                ours.setblocking(False)
                self._server = process, ours
                vocabulary = self._vocabulary.tokens, self._vocabulary.stop_tokens
                loop = asyncio.get_running_loop()
                with contextlib.suppress(OSError):
                    await loop.sock_sendall(ours, pickle.dumps(vocabulary))
                    if await loop.sock_recv(ours, 1):
                        return ours
                self.stop()
                raise EngineError("the grammar compiler's process could not start")
            return self._server[1]

    def stop(self) -> None:
        """The server ends when its socket closes, as it also does if this process dies."""
        if self._server:
            self._server[1].close()
            self._server = None

    async def _run(
        self, constraint: Constraint, limits: Limits
    ) -> PackedGrammar | ConstraintError | None:
        """None if the job's process ended without an answer."""
        try:
            job = pickle.dumps((constraint, limits))
        except RecursionError:
            raise ConstraintError("the constraint is nested too deeply") from None
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        with contextlib.closing(writer):
            with theirs:
                try:
                    socket.send_fds(await self.start(), [b"."], [theirs.fileno()])
                except OSError:
                    # The server has only just died, which is no fault of this job's.
                    self.stop()
                    socket.send_fds(await self.start(), [b"."], [theirs.fileno()])
            try:
                writer.write(job)
                outcome: PackedGrammar | ConstraintError = pickle.loads(await reader.read())
            except (OSError, EOFError, pickle.UnpicklingError):
                return None
        return outcome


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    parent = socket.socket(fileno=0)
    parent.setblocking(True)
    masks = MaskMaker(Vocabulary(*pickle.load(parent.makefile("rb"))))
    masks.warm_up()
    parent.sendall(b".")
    while jobs := socket.recv_fds(parent, 1, 1)[1]:
        with socket.socket(fileno=jobs[0]) as job:
            if not os.fork():
                try:
                    parent.close()
                    _do(job, masks)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)


def _do(job: socket.socket, masks: MaskMaker) -> None:
    constraint, limits = pickle.load(job.makefile("rb"))
    memory = psutil.Process().memory_info().vms + (limits.megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (limits.seconds, limits.seconds))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(_WALL_FACTOR * limits.seconds)
    os.nice(_NICENESS)
    outcome: PackedGrammar | ConstraintError
    try:
        outcome = compile_and_pack(constraint, masks)
    except ConstraintError as refusal:
        outcome = refusal
    except MaskError as cause:
        outcome = ConstraintError(f"no mask can be made for the constraint: {one_line(cause)}")
    job.sendall(pickle.dumps(outcome))


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, EOFError):
        _serve()
