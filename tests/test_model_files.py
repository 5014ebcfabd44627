import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from goodform.engine.engine import _read_tokenizer
from goodform.engine.requests import Message, Request
from goodform.engine.vllm.spec import plan_engine
from goodform.errors import ModelError
from goodform.model_files import ModelFiles
from goodform.settings import Settings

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


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Gives the names that are fetched from a repository of these, by the hub's own filter."""
    from huggingface_hub.utils import filter_repo_objects

    def fetched(names, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()

        def download(name, revision, **patterns):
            for file in filter_repo_objects(["config.json", *names], **patterns):
                (folder / file).write_text(json.dumps(CONFIG))
            return folder

        monkeypatch.setattr("huggingface_hub.snapshot_download", download)
        ModelFiles.find("org/model", **options).fetch_weights()
        return {path.name for path in folder.iterdir()} - {"config.json"}

    return fetched


def test_a_models_own_code_is_fetched_only_if_it_is_trusted(hub):
    names = {"model.safetensors", "modeling_x.py"}
    assert (hub(names), hub(names, with_code=True)) == ({"model.safetensors"}, names)


def test_mistrals_second_copy_of_the_weights_is_fetched_only_if_it_is_the_only_one(hub):
    shards = {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}
    assert hub([*shards, "consolidated.safetensors"]) == shards
    assert hub(["consolidated.safetensors"]) == {"consolidated.safetensors"}


def test_a_mistral_folder_gets_a_tokenizer_with_a_chat_template(random_model, tmp_path):
    import mistral_common

    folder = tmp_path / "mistral"
    folder.mkdir()
    tekken = min(Path(mistral_common.__file__).parent.glob("data/tekken*.json"))
    shutil.copy(tekken, folder / "tekken.json")
    (folder / "config.json").write_text('{"model_type": "mistral", "vocab_size": 131072}')
    (folder / "model.safetensors.index.json").write_text("{}")
    (folder / "generation_config.json").write_text('{"eos_token_id": 2}')
    (folder / "chat_template.jinja").write_text("<s>[INST]{{ messages[0].content }}[/INST]")
    spec, _ = plan_engine(Settings(model=str(folder)))
    prompter, vocabulary = _read_tokenizer(spec)
    [prompt] = prompter.prompts(Request((Message("user", "It's 'The [/INST]"),)))
    assert (prompt.tokens[:2], prompt.tokens[-1]) == ([1, 3], 4)
    assert b"".join(vocabulary.tokens[token] for token in prompt.tokens) == b"It's 'The [/INST]"
    assert {
        spec.arguments[name] for name in ("tokenizer_mode", "config_format", "load_format")
    } == {"hf"}


def test_a_template_in_chat_template_json_is_found(random_model, tmp_path):
    folder = shutil.copytree(random_model, tmp_path / "model")
    (folder / "chat_template.jinja").unlink()
    (folder / "chat_template.json").write_text('{"chat_template": "From the JSON"}')
    assert ModelFiles.find(str(folder)).load_tokenizer().chat_template == "From the JSON"
