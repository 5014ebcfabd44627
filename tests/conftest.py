import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support import commands, models
from tests.support import endpoint as endpoints
from tests.support import s3 as s3_support

pytest_plugins = ["tests.support.review.fixtures"]

hypothesis_settings.register_profile("fixed", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("fixed")


def pytest_addoption(parser):
    parser.addoption("--model-runner", default="v1", help="vLLM's, for the engine's own tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs every test that starts an engine, while a second takes the rest."""
    for item in items:
        has_model = not {"random_model", "vision_model", "trained_engine"}.isdisjoint(
            item.fixturenames
        )
        # The V2 runner's engine is interpreted on one thread, and can run beside another.
        has_cluster = item.path.parent.name in ("clusters", "packaging")
        has_cluster &= item.path.name != "test_v2_runner.py"
        if has_model or has_cluster or item.path.name == "test_extract.py":
            item.add_marker(pytest.mark.xdist_group("engines"))


@pytest.fixture(scope="session", autouse=True)
def _plain_environment():
    """The shared engine runs in this process, outside any private cluster."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith("GOODFORM_") and n != "GOODFORM_DATA"]:
            patch.delenv(name)
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("VLLM_HOST_IP", "127.0.0.1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("GOODFORM_DATA")
    if not folder:
        pytest.skip("GOODFORM_DATA does not name the folder of public schemas and documents")
    return lambda name: [json.loads(line) for line in Path(folder, name).read_bytes().splitlines()]


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    return str(models.write_random_model(tmp_path_factory.mktemp("random-model")))


@pytest.fixture(scope="session")
def vision_model(tmp_path_factory):
    return str(models.write_random_vision_model(tmp_path_factory.mktemp("vision-model")))


@pytest.fixture(scope="session")
def compiler():
    from goodform.grammar import Compiler

    return Compiler.for_model(models.SMALL_MODEL)


@pytest.fixture(scope="session")
def vocabulary(compiler):
    return compiler._masks.vocabulary


@pytest.fixture(scope="session")
async def masking_engine(random_model, pytestconfig, tmp_path_factory):
    runner = pytestconfig.getoption("--model-runner")
    if runner == "v2":
        # Triton's interpreter takes about a second for each row of a whole vocabulary.
        folder = tmp_path_factory.mktemp("few-tokens")
        random_model = str(models.write_random_model(folder, models.tokenizer_of_few_tokens()))
    async with models.small_engine(random_model, model_runner=runner) as engine:
        yield engine


@pytest.fixture(scope="session")
async def speculating_engine(random_model):
    """With one of vLLM's own methods beside goodform's drafts."""
    ngram = {"method": "ngram", "num_speculative_tokens": 8, "prompt_lookup_max": 3}
    async with models.small_engine(random_model, speculative_config=ngram) as engine:
        yield engine


@pytest.fixture(scope="session")
async def seeing_engine(vision_model):
    async with models.small_engine(vision_model, limit_mm_per_prompt={"image": 3}) as engine:
        yield engine


@pytest.fixture(scope="session")
async def trained_engine():
    async with models.small_engine(models.SMALL_MODEL, max_num_batched_tokens=512) as engine:
        yield engine


@pytest.fixture
def engine(masking_engine):
    return masking_engine


@pytest.fixture
def endpoint():
    with endpoints.running() as server:
        yield server


@pytest.fixture
def machine(tmp_path):
    with commands.Machine(tmp_path) as machine:
        yield machine


@pytest.fixture(scope="session", params=["moto", "seaweedfs"])
def s3_server(request, tmp_path_factory):
    if request.param == "seaweedfs" and not shutil.which("weed"):
        assert not os.environ.get("CI"), "CI must have SeaweedFS"
        pytest.skip("SeaweedFS's `weed` is not on the PATH")
    with s3_support.running(request.param, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    s3_server.fault, s3_server.refused = None, 0
    for name, value in s3_server.variables.items():
        monkeypatch.setenv(name, value)
    return s3_server
