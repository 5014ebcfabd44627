from pathlib import Path

import pytest

from goodform import datafile
from goodform.errors import SettingsError
from goodform.settings import load_settings


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding)
        return tmp_path / "config.yaml"

    return write


def test_flags_outrank_variables_then_the_contract_then_the_file(config, monkeypatch):
    path = config("model: file\nport: 1\nengine: {vllm: {dtype: half, seed: 1}}")
    assert load_settings(path).model == "file"
    assert load_settings(path, {"model": None}, {"model": "contract"}).model == "contract"
    monkeypatch.setenv("GOODFORM_MODEL", "variable")
    monkeypatch.setenv("GOODFORM_ENGINE__VLLM", '{"seed": 2}')
    monkeypatch.setenv("GOODFORM_ENGINE__THREADS", "3")
    assert load_settings(path, {}, {"model": "contract"}).model == "variable"
    settings = load_settings(path, {"model": "flag"})
    assert (settings.model, settings.port, settings.engine.threads) == ("flag", 1, 3)
    assert settings.engine.vllm == {"dtype": "half", "seed": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: x", "'modle' is not supported"),
        ("format: 2", "format"),
        ("max_failed: 5", "max_failed"),
        ("port: [1", "line 1"),
        ("port: 1\nport: 2", "appears twice"),
        ("- port", "mapping"),
    ],
)
def test_a_bad_config_file_is_explained(config, text, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(config(text))


def test_a_bad_variable_is_explained(monkeypatch):
    monkeypatch.setenv("GOODFORM_PORT", "http")
    with pytest.raises(SettingsError, match="GOODFORM_ variable: port"):
        load_settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_keeps_text_as_text(config, encoding):
    path = config("a: [no, 007, 12:30, 2025-01-31, 1.5, 1e3, true, ~, é]\n1: x", encoding)
    expected = ["no", "007", "12:30", "2025-01-31", 1.5, 1000.0, True, None, "é"]
    assert datafile.read(path, "file", SettingsError) == {"a": expected, "1": "x"}


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("configs/*.yaml")))
def test_shipped_configs_load(path):
    assert load_settings(path) != load_settings()


def test_a_served_model_inherits_the_engine_but_not_a_second_way_to_count_replicas():
    scaled = {"model": "b", "engine": {"autoscaling": {"max_replicas": 4}}}
    models = {"plain": {"model": "a"}, "scaled": scaled}
    settings = load_settings({"engine": {"replicas": 2, "threads": 3}, "models": models})
    engines = {name: each.engine for name, each in settings.for_each_model().items()}
    assert {name: (e.replicas, e.most_replicas, e.threads) for name, e in engines.items()} == {
        "plain": (2, 2, 3),
        "scaled": (None, 4, 3),
    }
