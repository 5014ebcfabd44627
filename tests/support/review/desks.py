"""A reviewer who works through the JSON API, and a real server to work against."""

import contextlib
import socket
import threading

import uvicorn

from goodform.pipelines.export.job import ExportOptions, export_run
from tests.pipelines.export.reading import read


class Desk:
    def __init__(self, client, name):
        self.client = client
        self.headers = {"X-Reviewer": name}

    def get(self, path, **query):
        reply = self.client.get(f"api/{path}", params=query, headers=self.headers)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, path, status=200, **body):
        reply = self.client.post(f"api/{path}", json=body, headers=self.headers)
        assert reply.status_code == status, reply.text
        return reply.json() if status == 200 else reply.json()["error"]

    def next(self, **wanted):
        return self.post("next", filter=wanted)["record"]

    def save(self, record, *changes, status=200, **more):
        """A change is an action, a pointer and perhaps a value. Updates `record` in place."""
        listed = [dict(zip(("action", "pointer", "value"), c, strict=False)) for c in changes]
        path = f"records/{record['record']}/decisions"
        reply = self.post(path, status, version=record["version"], changes=listed, **more)
        record.update(reply.get("record", {}))
        return reply

    def bulk(self, action, wanted=None, **value):
        """Counts and confirms. What is decided must be what was promised."""
        order = {"filter": wanted or {}, "decision": {"action": action, **value}}
        counted = self.post("bulk", **order)
        done = self.post("bulk", **order, confirm=counted["confirm"])
        assert (done["decided"], done["left"]) == (counted["fields"], counted["left"])
        return counted | done

    def clear(self, **wanted):
        """Keeps everything, and returns the ids in the order in which they came."""
        seen = []
        while record := self.next(**wanted):
            self.save(record, *(("keep", at) for at in record["todo"]))
            seen.append(record["id"])
        return seen


def backlog(service):
    return sum(row.backlog for row in service.by_contract())


def field(record, pointer):
    return next(each for each in record["fields"] if each["pointer"] == pointer)


def exported(run, folder, said=None, **options):
    path = folder / "exported.jsonl"
    export_run(ExportOptions(run, str(path), **options), ([] if said is None else said).append)
    return {row["goodform_id"]: row for row in read(path)}


@contextlib.contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
