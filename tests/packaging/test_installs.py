import contextlib
import csv
import json
import os
import re
import shutil
import tomllib
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.packaging.installs import ROOT, Install, commit_a_copy
from tests.support.commands import free_port
from tests.support.monitoring import otlp_receiver

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
SIZES = ("small", "large", None)
ENGINE = {"threads": 1, "vllm": {"kv_cache_memory_bytes": 64 << 20, "max_model_len": 2048}}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    commit_a_copy(folder := tmp_path_factory.mktemp("source"))
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory, source, random_model):
    @contextlib.contextmanager
    def installed(heading):
        with Install(tmp_path_factory.mktemp("install")) as install:
            install.install(heading, source)
            install.environment["GOODFORM_MODEL"] = random_model
            install.environment["GOODFORM_ENGINE"] = json.dumps(ENGINE)
            yield install
            assert install.outside_contacts() == ""

    return installed


@pytest.fixture(scope="module")
def from_wheel(installed):
    with installed("From a wheel") as install:
        yield install


@pytest.fixture(scope="module")
def from_git(installed):
    with installed("From a git URL") as install:
        yield install


@pytest.fixture(scope="module")
def without_engine(installed):
    with installed("Without an engine") as install:
        yield install


@pytest.fixture(params=["from_wheel", "from_git"])
def with_engine(request):
    return request.getfixturevalue(request.param)


def succeeded(command):
    assert command.wait().code == 0, command.stderr
    return command.stdout


def run_of(install):
    if not (run := install.folder / "run").exists():
        install.receiver = install.enter(otlp_receiver())
        succeeded(install.goodform("extract", **install.receiver.variables))
    return run


def check_review(install):
    server = install.goodform("review", "--port 0")
    url = server.until(lambda: re.search(r"http://\S+", server.stderr))[0]
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        assets = re.findall(r'"(static/[^"]+)"', client.get("/").text)
        assert {Path(asset).suffix for asset in assets} >= {".js", ".css"}
        assert {client.get(asset).status_code for asset in assets} == {200}
        server.until(lambda: client.get("api/records?q=pizza").raise_for_status().json()["records"])
    assert server.press_ctrl_c().code == 0


def test_the_wheel_holds_the_whole_package_and_its_licence(from_wheel, source):
    [path] = from_wheel.folder.glob("dist/*.whl")
    with zipfile.ZipFile(path) as wheel:
        about = f"goodform-{VERSION}.dist-info/"
        names = {name for name in wheel.namelist() if not name.startswith(about)}
        assert b"Apache License" in wheel.read(f"{about}licenses/LICENSE")
        assert b"License-Expression: Apache-2.0" in wheel.read(f"{about}METADATA")
    assert names == {
        str(Path(folder, name).relative_to(source))
        for folder, _, files in os.walk(source / "goodform", followlinks=True)
        for name in files
    }
    assert names >= {
        "goodform/py.typed",
        "goodform/deployments/review/static/index.html",
        "goodform/review/store/migrations/versions/r0001_first.py",
    }


def test_extract_and_review(with_engine):
    assert succeeded(with_engine.goodform("--version")) == f"goodform {VERSION}\n"
    assert (run_of(with_engine) / "report.html").is_file()
    [record] = with_engine.records("run")
    assert (record["audited"], record["data"]["size"] in SIZES) == (True, True)
    check_review(with_engine)


def test_a_job_sends_its_metrics_and_traces_before_it_ends(from_wheel):
    run_of(from_wheel)
    sent = from_wheel.receiver
    assert sum(sent.values("goodform_answers_total", route="extract", valid="true")) == 1
    assert set(sent.values("structured_output_fallback_total", route="extract")) == {0}
    assert {"extract", "grammar cache", "validation", "audit"} <= {s.name for s in sent.spans}
    assert len({span.trace_id for span in sent.spans}) == 1


def test_serve(with_engine):
    server = with_engine.goodform("serve", GOODFORM_PORT=str(free_port()))
    url = server.until(lambda: re.search(r"http://\S+/v1", server.stderr))[0]
    body = {"schema": with_engine.read("order.json"), "text": "A small pizza."}
    reply = httpx.post(f"{url}/extract", json=body, trust_env=False, timeout=120)
    assert reply.raise_for_status().json()["data"]["size"] in SIZES
    assert server.press_ctrl_c().code == 0
    assert with_engine.processes() == []


def test_four_commands_need_no_engine(without_engine, from_wheel):
    install = without_engine
    assert not {"ray", "vllm", "torch", "xgrammar"} & {p.name for p in install.packages.iterdir()}
    shutil.copytree(run_of(from_wheel), install.folder / "run")
    assert succeeded(install.goodform("check"))
    assert "ccuracy" in succeeded(install.goodform("evaluate"))
    succeeded(install.goodform("export"))
    [row] = csv.DictReader((install.folder / "orders.csv").read_text("utf-8-sig").splitlines())
    assert row["size"] == (install.records("run")[0]["data"]["size"] or "")
    check_review(install)


@pytest.mark.parametrize(("name", "more"), [("extract", "--output other"), ("serve", "")])
def test_the_others_name_the_extra_that_they_lack(without_engine, name, more):
    command = without_engine.goodform(name, more, GOODFORM_PORT=str(free_port())).wait()
    assert (command.code, command.stderr.count("\n")) == (2, 1), command.stderr
    assert "`cpu` or `gpu` extra" in command.stderr
