"""Compiles each grammar alone in a process, which is stopped at a limit.

A server process holds the vocabulary and forks, so a job starts in milliseconds. That is still
more than most compiles take, so a process whose job was light stays for another.
"""

import asyncio
import contextlib
import os
import pickle
import socket
import sys
from dataclasses import dataclass

from goodform.errors import CompileLimitError, ConstraintError, EngineError
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.compile_server import HEADER
from goodform.grammar.constraints import Constraint
from goodform.grammar.masks.packing import PackedGrammar

_SERVER_MODULE = "goodform.grammar.compile_server"
_QUICK_SECONDS = 1
_QUICK_JOBS = 16
_SLOW_JOBS = 2
_IDLE_PROCESSES = 4


@dataclass(frozen=True)
class CompileLimits:
    """What one compile may use."""

    seconds: int
    """Of CPU time."""
    megabytes: int


class IsolatedCompiler:
    """The client of `compile_server`. It holds each compiling process as a socket to it."""

    def __init__(self, vocabulary: Vocabulary, limits: CompileLimits) -> None:
        self._vocabulary = vocabulary
        self._limits = limits
        self._server: tuple[asyncio.subprocess.Process, socket.socket] | None = None
        self._starting = asyncio.Lock()
        self._idle: list[socket.socket] = []
        self._quick_lane = asyncio.Semaphore(_QUICK_JOBS)
        self._slow_lane = asyncio.Semaphore(_SLOW_JOBS)

    async def compile(self, constraint: Constraint) -> PackedGrammar:
        """Raises ConstraintError."""
        try:
            job = pickle.dumps(constraint)
        except RecursionError:
            raise ConstraintError("the constraint is nested too deeply") from None
        # Every job gets a short try first, so that slow jobs hold up only each other.
        async with self._quick_lane:
            process = self._idle.pop() if self._idle else await self._fork()
            outcome = await self._run(process, job, _QUICK_SECONDS)
        if outcome is None:
            # In a new process, so that no earlier job can be why this one is refused.
            async with self._slow_lane:
                outcome = await self._run(await self._fork(), job, self._limits.seconds)
        if isinstance(outcome, ConstraintError):
            raise outcome
        if outcome:
            return outcome
        raise CompileLimitError(
            f"compiling the constraint was stopped: it crashed, or took over "
            f"{self._limits.seconds} s or {self._limits.megabytes} MiB"
        )

    async def start(self) -> socket.socket:
        """Start the server, or replace one that has died. Return the socket to it."""
        async with self._starting:
            if self._server and self._server[0].returncode is None:
                return self._server[1]
            self.stop()
            near_end, far_end = socket.socketpair()
            with far_end:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", _SERVER_MODULE),
                    stdin=far_end.fileno(),
                    stdout=asyncio.subprocess.DEVNULL,
                    env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
                )
            near_end.setblocking(False)
            self._server = process, near_end
            vocabulary = self._vocabulary.tokens, self._vocabulary.stop_tokens
            setup = pickle.dumps((vocabulary, self._limits.megabytes))
            loop = asyncio.get_running_loop()
            with contextlib.suppress(OSError):
                await loop.sock_sendall(near_end, setup)
                # The server sends one byte when it is ready.
                if await loop.sock_recv(near_end, 1):
                    return near_end
            self.stop()
            raise EngineError("the grammar compiler's process could not start")

    def stop(self) -> None:
        """Each process ends when its socket closes, as it also does if this process dies."""
        while self._idle:
            self._idle.pop().close()
        if self._server:
            self._server[1].close()
            self._server = None

    async def _fork(self) -> socket.socket:
        """Have the server fork a compiling process, and return the socket to it."""
        near_end, far_end = socket.socketpair()
        with far_end, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(near_end)
            try:
                socket.send_fds(await self.start(), [b"."], [far_end.fileno()])
            except OSError:
                # The server has only just died, which is no fault of this job's.
                self.stop()
                socket.send_fds(await self.start(), [b"."], [far_end.fileno()])
            on_failure.pop_all()
        near_end.setblocking(False)
        return near_end

    async def _run(
        self, process: socket.socket, job: bytes, seconds: int
    ) -> PackedGrammar | ConstraintError | None:
        """None if the process ended without an answer."""
        with contextlib.ExitStack() as unless_kept:
            unless_kept.enter_context(process)
            try:
                loop = asyncio.get_running_loop()
                await loop.sock_sendall(process, pickle.dumps((job, seconds)))
                size, stays = HEADER.unpack(await _receive(process, HEADER.size))
                answer = await _receive(process, size)
            except (OSError, EOFError):
                return None
            if stays and self._server and len(self._idle) < _IDLE_PROCESSES:
                self._idle.append(process)
                unless_kept.pop_all()
        outcome: PackedGrammar | ConstraintError = pickle.loads(answer)
        return outcome


async def _receive(process: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    left = memoryview(data)
    while left:
        count = await asyncio.get_running_loop().sock_recv_into(process, left)
        if not count:
            raise EOFError
        left = left[count:]
    return data
