"""Review queues on SQLite and on a real PostgreSQL server, and a real browser."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from dataclasses import asdict
from pathlib import Path

import psycopg
import pytest
from fastapi.testclient import TestClient

from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.pipelines.runs.plan import PlannedFile
from goodform.records.record_json import to_json
from goodform.records.run_folder import RunFolder
from goodform.review import ReviewService
from goodform.settings import Settings
from goodform.storage import storage_path
from tests.support.commands import eventually, free_port
from tests.support.review.desks import Desk, serving
from tests.support.review.files import paged_record
from tests.support.review.runs import write_run

PASSWORD = "not-for-the-run-folder"


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if not (found := shutil.which(name, path=path)):
        assert not os.environ.get("CI"), f"CI must have {name}"
        pytest.skip(f"`{name}` is not on the PATH")
    return found


@pytest.fixture(scope="session")
def postgres():
    """Makes empty databases on a server of our own."""
    initdb = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))))
    # PostgreSQL won't run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="goodform-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = "-D data -U tester --pwfile password -A password -E UTF8 --locale C --no-sync"
        subprocess.run([initdb, *setup.split()], check=True, **options)
        port = free_port()
        flags = f"-D data -h 127.0.0.1 -p {port} -k {folder} -c log_min_messages=panic -F"
        server = subprocess.Popen([initdb.with_name("postgres"), *flags.split()], **options)
        url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"

        def connect():
            with contextlib.suppress(psycopg.OperationalError):
                return psycopg.connect(f"{url}/postgres", autocommit=True)

        def new_database():
            admin.execute(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
            return f"{url}/{name}"

        try:
            with eventually(connect) as admin:
                yield new_database
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.sqlite3")
    return request.getfixturevalue("postgres")()


class OpenQueue:
    def __init__(self, service, run, settings):
        self.service, self.run = service, run
        self.app = review_app(service, ReviewAccess.of(Settings(**settings)))
        self.client = TestClient(self.app, "http://localhost", client=("127.0.0.1", 1))

    def reviewer(self, name="ada"):
        return Desk(self.client, name)


@pytest.fixture
def queue_of(tmp_path):
    """Writes a run and opens its queue."""
    with contextlib.ExitStack() as stack:

        def open_queue(records, database=None, sample=0, settings=(), **contract):
            run = write_run(tmp_path / "run", records, **contract)
            service = ReviewService.of_run(run, database, sample)
            stack.callback(service.close)
            service.sync.once()
            opened = OpenQueue(service, run, dict(settings))
            stack.enter_context(opened.client)
            return opened

        yield open_queue


@pytest.fixture
def queue_of_file(queue_of):
    """Opens the queue of a run that has read one file."""

    def open_queue(path, label, content, record=None, **options):
        path.write(content)
        queue = queue_of([to_json(record or paged_record(content, label))], **options)
        entry = path.entry()
        planned = PlannedFile(label, str(path), entry.stamp, path.fingerprint(entry), 1)
        plan = {"number": 0, "unit_rows": 1, "files": [asdict(planned)]}
        RunFolder(storage_path(queue.run)).write_json("plan/0000000.json", plan)
        return queue

    return open_queue


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium-headless-shell")
    flags = "gpu quic background-networking component-update sync"
    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{name}" for name in flags.split())]
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture
def visit(chromium):
    """Opens an app or a URL in a real browser. No script may fail or break its policy."""
    faults = []
    with contextlib.ExitStack() as stack:

        def open_page(app, path=""):
            url = app if isinstance(app, str) else stack.enter_context(serving(app))
            page = stack.enter_context(chromium.new_context()).new_page()
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
            page.goto(url + path)
            return page

        yield open_page
    assert faults == []
