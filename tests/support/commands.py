"""Runs the real `goodform` command, and watches what it does to the machine."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

_GUARD = Path(__file__).parent / "guard"
_REPOSITORY = Path(__file__).parents[2]
_KEPT_VARIABLES = ("PATH", "LANG", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")
_CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
_given_ports = set()


class Machine:
    """A bare environment with an empty home folder, in which nothing can reach outside."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir()
        self._contacts = folder / "outside-contacts"
        self._mark = uuid.uuid4().hex
        self._started = 0
        self._cleanups = contextlib.ExitStack()
        self.environment = {
            name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ
        }
        self.environment |= {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": _CACHE,
            "PYTHONPATH": f"{_GUARD}:{_REPOSITORY}",
            "OUTSIDE_CONTACTS": str(self._contacts),
            "TEST_MACHINE": self._mark,
            # Otherwise a process that retitles itself overwrites its environment, mark and all.
            "SPT_NOENV": "1",
            # goodform must need no compiler.
            "CXX": "no-such-compiler",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._cleanups.close()

    def enter(self, context):
        """Left once every process here has ended."""
        return self._cleanups.enter_context(context)

    def provide_model(self, name):
        """Downloads the model now, since the commands can't. Returns its files."""
        from goodform.model_files import ModelFiles

        files = ModelFiles.find(name)
        files.fetch_weights()
        self.environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(files.folder.parents[2])}
        return files

    def start(self, *arguments, module="goodform", **variables):
        self._started += 1
        logs = [self.folder / f"{self._started}.{name}" for name in ("out", "err")]
        with logs[0].open("w") as out, logs[1].open("w") as err:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A shell that runs us in the background has set Ctrl-C to be ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        return Command(process, *logs)

    def run(self, *arguments, **variables):
        return self.start(*arguments, **variables).wait()

    def processes(self):
        """Every live process that a command here started, orphans included."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MACHINE") == self._mark:
                    found.append(process)
        return found

    def named(self, title):
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if title in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def outside_contacts(self):
        return self._contacts.read_text() if self._contacts.exists() else ""

    def write(self, name, value):
        rows = value if name.endswith(".jsonl") else [value]
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (self.folder / name).write_text("".join(line + "\n" for line in lines))
        return name

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def records(self, run):
        parts = sorted((self.folder / run).glob("records/*.jsonl"))
        return [json.loads(line) for part in parts for line in part.read_text().splitlines()]


class Command:
    def __init__(self, process, out, err):
        self.process = process
        self._out, self._err = out, err

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def code(self):
        return self.process.poll()

    def wait(self, seconds=400):
        self.process.wait(seconds)
        return self

    def until(self, condition, seconds=300):
        def met():
            assert self.code is None, self.stderr
            return condition()

        return eventually(met, seconds)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.wait(60)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.2)
    return result


def free_port():
    """Never the same one twice: the system may offer it again before its server has bound it."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port
