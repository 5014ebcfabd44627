"""The process that `IsolatedCompiler` starts. It forks a limited child for each socket it gets."""

import contextlib
import os
import pickle
import resource
import signal
import socket
import struct
import time
import traceback

import psutil

from goodform.errors import ConstraintError, MaskError, one_line
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.constraints import Constraint
from goodform.grammar.masks.mask import MaskMaker
from goodform.grammar.masks.packing import PackedGrammar, compile_and_pack

HEADER = struct.Struct("Q?")
"""Precedes each answer: its size, and whether its process stays for another job."""

# A job that hangs uses no CPU time, so the clock ends it, after this many times its limit.
_WALL_FACTOR = 4
_NICENESS = 5
_LIGHT_SECONDS = 0.1
_LIGHT_BYTES = 64 << 20


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    parent = socket.socket(fileno=0)
    parent.setblocking(True)
    vocabulary, megabytes = pickle.load(parent.makefile("rb"))
    masks = MaskMaker(Vocabulary(*vocabulary))
    masks.warm_up()
    parent.sendall(b".")
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as caller:
            if os.fork() == 0:
                try:
                    parent.close()
                    with contextlib.suppress(ConnectionError, EOFError):
                        _take_jobs(caller, masks, megabytes)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)


def _take_jobs(caller: socket.socket, masks: MaskMaker, megabytes: int) -> None:
    """Compiles in a forked child, until a job is refused or is not light."""
    process = psutil.Process()
    starting_bytes = process.memory_info().vms
    max_bytes = starting_bytes + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.nice(_NICENESS)
    jobs = caller.makefile("rb")
    stays = True
    while stays:
        job, seconds = pickle.load(jobs)
        started = time.process_time()
        _end_after(seconds)
        outcome = _compile(pickle.loads(job), masks)
        _end_after(0)
        stays = (
            isinstance(outcome, PackedGrammar)
            and time.process_time() - started < _LIGHT_SECONDS
            and process.memory_info().vms - starting_bytes < _LIGHT_BYTES
        )
        answer = pickle.dumps(outcome)
        caller.sendall(HEADER.pack(len(answer), stays) + answer)


def _end_after(seconds: int) -> None:
    """Zero lifts the limit. These signals end a process even while it runs native code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, _WALL_FACTOR * seconds)


def _compile(constraint: Constraint, masks: MaskMaker) -> PackedGrammar | ConstraintError:
    try:
        return compile_and_pack(constraint, masks)
    except ConstraintError as refusal:
        return refusal
    except MaskError as cause:
        return ConstraintError(f"no mask can be made for the constraint: {one_line(cause)}")


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, EOFError):
        _serve()
