import json
import re
from pathlib import Path

import pytest
import yaml

from goodform.contracts.catalogue import Catalogue
from tests.infra.checks import output_of, parsed_by_cli, settings_from
from tests.support.monitoring import INFRA

ROOT = INFRA.parent
DOCKERFILE = (INFRA / "Dockerfile").read_text().replace("\\\n", "")
SECRETS = {
    "GOODFORM_API_KEYS": "a,b",
    "GOODFORM_REVIEWERS": '{"ann": "token"}',
    "POSTGRES_PASSWORD": "p@ss/word",
    "GRAFANA_PASSWORD": "other",
}


def stage(name):
    return re.search(rf"^FROM \S+ AS {name}\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.M | re.S)[1]


def services(*files, **variables):
    flags = [f"--file={INFRA / name}" for name in files]
    text = output_of("docker-compose", *flags, "config", "--format=json", **variables)
    return json.loads(text)["services"]


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_each_image_installs_its_extra_and_is_not_root(target):
    assert f".whl)[{target}]" in stage(target)
    assert re.findall(r"^USER (.*)", stage(target), re.M) == ["10001:10001"]


def test_the_image_copies_all_that_the_wheel_needs_and_may_do_so():
    copied = {n for line in re.findall(r"^COPY (.*)", DOCKERFILE, re.M) for n in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied)
    assert {path.name for path in (ROOT / "goodform").iterdir() if path.is_symlink()} < copied
    [override] = re.findall(r"echo (torch\S+)", DOCKERFILE)
    assert override in (ROOT / "constraints.txt").read_text().split()


def test_the_images_command_and_settings_are_real():
    [command] = re.findall(r"^CMD (.*)", DOCKERFILE, re.M)
    assert parsed_by_cli(json.loads(command))["host"] == "0.0.0.0"
    assert settings_from(dict(re.findall(r"(GOODFORM_\w+)=(\S+)", DOCKERFILE))).log_format == "json"


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_the_compose_file_holds_together(target):
    overrides = ["compose.gpu.yaml"] if target == "gpu" else []
    by_name = services("compose.yaml", *overrides, **SECRETS)
    endpoint = by_name["goodform"]
    assert endpoint["build"] == {
        "context": str(ROOT),
        "dockerfile": "infra/Dockerfile",
        "target": target,
    }
    assert parsed_by_cli(endpoint["command"])["host"] == "0.0.0.0"
    settings = settings_from(endpoint["environment"])
    sources = {Path(volume["target"]): Path(volume["source"]) for volume in endpoint["volumes"]}
    assert [contract.name for contract in Catalogue.read(sources[settings.contracts])] == [
        "invoice"
    ]
    assert endpoint["environment"]["PGPASSWORD"] == SECRETS["POSTGRES_PASSWORD"]
    [job] = yaml.safe_load((INFRA / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"goodform:{settings.port}"]}]
    for service in by_name.values():
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert all(Path(v["source"]).is_dir() for v in service["volumes"] if v["type"] == "bind")


def test_compose_has_no_default_secret():
    with pytest.raises(AssertionError, match="GOODFORM_API_KEYS"):
        services("compose.yaml", **SECRETS | {"GOODFORM_API_KEYS": ""})
