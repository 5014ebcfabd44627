import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from goodform.errors import ModelError
from goodform.model_files import ModelFiles

NAMED, HELD = "a" * 40, "b" * 40
CONFIG = {"model_type": "llama"}


class StaleMirror(BaseHTTPRequestHandler):
    """It says that the model is at one commit, and holds another."""

    def do_GET(self):
        file = {"type": "file", "oid": "c" * 40, "size": 23, "path": "config.json"}
        pages = {
            "/api/models/org/model/revision/main": {"id": "org/model", "sha": NAMED},
            f"/api/models/org/model/tree/{HELD}": [file],
            "/org/model/resolve/main/config.json": CONFIG,
        }
        page = pages.get(self.path.partition("?")[0], {})
        body = json.dumps(page).encode()
        self.send_response(200 if page else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", file["oid"])
        self.send_header("X-Repo-Commit", HELD)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), StaleMirror) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        threading.Thread(target=server.serve_forever).start()
        yield
        server.shutdown()


def test_a_model_comes_from_the_commit_that_a_stale_mirror_holds(mirror):
    files = ModelFiles.find("org/model")
    assert (files.revision, files.config) == (HELD, CONFIG)


def test_a_model_that_the_mirror_lacks_is_refused_with_its_answer(mirror):
    with pytest.raises(ModelError, match=r"'org/other'.*404"):
        ModelFiles.find("org/other")


def test_a_vocabulary_size_that_the_config_leaves_out_is_its_architectures(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gemma3", "text_config": {}}')
    assert ModelFiles.find(str(tmp_path)).vocabulary_size() == 262_208
    (tmp_path / "config.json").write_text('{"model_type": "unheard-of"}')
    assert ModelFiles.find(str(tmp_path)).vocabulary_size() == 0
