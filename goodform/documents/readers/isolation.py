"""Runs parsers in child processes, where a crash, a hang or a bomb costs only one file."""

import atexit
import contextlib
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar, cast

from goodform import abandonment
from goodform.documents.readers import limits
from goodform.documents.readers.limits import UnreadableError, too_large
from goodform.errors import DiskFullError, RunError, is_disk_full, one_line

_T = TypeVar("_T")
_Child = subprocess.Popen[bytes]

_idle: deque[_Child] = deque()
"""A child serves one thread at a time."""
os.register_at_fork(after_in_child=_idle.clear)

_POLL_MILLISECONDS = 50


def call(parser: Callable[..., _T], *arguments: Any) -> _T:
    """Raises UnreadableError for whatever goes wrong in the parser."""
    child = _take_child()
    seconds = limits.PARSER_SECONDS
    assert child.stdin
    assert child.stdout
    started = time.monotonic()
    try:
        pickle.dump((seconds, parser, arguments), child.stdin)
        child.stdin.flush()
        _wait_for_answer(child.stdout.fileno())
        answer = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _stop(child)
        if time.monotonic() - started >= seconds:
            raise UnreadableError("too_slow", f"it took over {seconds} seconds to read") from None
        reason = "its parser crashed, so it is damaged or needs too much memory"
        raise UnreadableError("corrupt_file", reason) from None
    except BaseException:
        _stop(child)
        raise
    _idle.append(child)
    if isinstance(answer, Exception):
        raise answer
    return cast(_T, answer)


def _wait_for_answer(descriptor: int) -> None:
    """Raises Abandoned."""
    if not abandonment.is_possible():
        return
    answers = select.poll()
    answers.register(descriptor, select.POLLIN)
    while not answers.poll(_POLL_MILLISECONDS):
        abandonment.check()


def _take_child() -> _Child:
    while True:
        try:
            child = _idle.pop()
        except IndexError:
            return _start_child()
        if child.poll() is None:
            return child
        _stop(child)


def _start_child() -> _Child:
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        # Ctrl-C must not look like a file that crashed its parser.
        start_new_session=True,
    )
    if not (child.stdout and child.stdout.read(1)):
        _stop(child)
        raise RunError(f"can't start the process that parses documents (exit {child.returncode})")
    return child


def _stop(child: _Child) -> None:
    child.kill()
    # Leaving the child's context closes its pipes and waits for it.
    with contextlib.suppress(OSError), child:
        pass


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def serve() -> None:
    """The child's main loop. It ends when its parent does, because its input closes."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (limits.PARSER_BYTES, limits.PARSER_BYTES))
    # Left unhandled, the alarm ends even native code, and even if the parent has been killed.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    # The parent waits for this byte, to know that the child has started.
    answers.write(b"!")
    answers.flush()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answers.write(pickle.dumps(_answer()))
        answers.flush()


def _answer() -> Any:
    try:
        seconds, parser, arguments = pickle.load(sys.stdin.buffer)
        signal.alarm(seconds)
        return parser(*arguments)
    except UnreadableError as cause:
        return cause
    except ImportError as cause:
        return RunError(f"a parser is not installed: {one_line(cause)}")
    except MemoryError:
        return too_large("the memory that it needs", limits.PARSER_BYTES)
    except Exception as cause:
        if is_disk_full(cause):
            return DiskFullError(
                "the folder for temporary files is full; set TMPDIR to a larger one"
            )
        return UnreadableError("corrupt_file", f"it is damaged ({one_line(cause)[:200]})")
    finally:
        signal.alarm(0)
