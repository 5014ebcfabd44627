import functools
import re
import shlex
import shutil
from importlib.metadata import version
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from tests.infra import kuberay
from tests.infra.checks import output_of, parsed_by_cli, settings_from
from tests.support.monitoring import INFRA

KUBERNETES = "1.33"
SECRET = {"api-keys": "a,b", "database": "postgresql://db/x", "reviewers": '{"ann": "token"}'}


@functools.cache
def built(folder):
    text = output_of("kustomize", "build", INFRA / "kubernetes" / folder)
    return {resource["kind"]: resource for resource in yaml.safe_load_all(text)}


def cluster(folder):
    if folder == "job":
        return built("job")["RayJob"]["spec"]["rayClusterSpec"]
    return built("service")["RayService"]["spec"]["rayClusterConfig"]


def groups(folder):
    spec = cluster(folder)
    return {"head": spec["headGroupSpec"]} | {g["groupName"]: g for g in spec["workerGroupSpecs"]}


def container(group):
    return group["template"]["spec"]["containers"][0]


def variables(group):
    keys = {e["name"]: e["valueFrom"]["secretKeyRef"]["key"] for e in container(group)["env"]}
    return {name: SECRET.get(key) for name, key in keys.items()}


def mounts(group):
    return {mount["name"]: mount["mountPath"] for mount in container(group)["volumeMounts"]}


def config_map(folder):
    """The manual's contracts, as the kubelet lays them out."""
    (stored := folder / "..2026_01_01").mkdir()
    (folder / "..data").symlink_to(stored.name)
    for name in re.findall(r"--from-file (\S+)", (INFRA.parent / "docs/deploy.md").read_text()):
        copied = Path(shutil.copy(INFRA.parent / name, stored)).name
        (folder / copied).symlink_to(f"..data/{copied}")
    return folder


@pytest.mark.parametrize("folder", ["service", "job"])
def test_resources_and_pod_templates_fit_the_schemas_of_kubernetes(folder):
    templates = [group["template"] for group in groups(folder).values()]
    if folder == "job":
        templates.append(built("job")["RayJob"]["spec"]["submitterPodTemplate"])
    plain = [r for r in built(folder).values() if not r["apiVersion"].startswith("ray.io/")]
    for resource in [*plain, *({"apiVersion": "v1", "kind": "Pod", **t} for t in templates)]:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    for template in templates:
        assert template["spec"]["securityContext"]["runAsNonRoot"]
        assert template["spec"]["enableServiceLinks"] is False
    [image] = {template["spec"]["containers"][0]["image"] for template in templates}
    assert image.endswith(f"/goodform:{version('goodform')}-gpu")


@pytest.mark.parametrize(("folder", "kind"), [("service", "RayService"), ("job", "RayJob")])
def test_rays_resources_fit_the_api_of_kuberay(folder, kind):
    jsonschema.validate(built(folder)[kind], kuberay.schema_of(kind))
    spec = cluster(folder)
    for group in spec["workerGroupSpecs"]:
        assert group["minReplicas"] <= group["replicas"] <= group["maxReplicas"]
    # What the operator copies into containers must be valid in one.
    password = spec.get("gcsFaultToleranceOptions", {}).get("redisPassword", {})
    borrowed = {
        "name": "autoscaler",
        "securityContext": spec["autoscalerOptions"]["securityContext"],
        "env": [{"name": "REDIS_PASSWORD", **password}],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [borrowed]}}
    kubernetes_validate.validate(pod, KUBERNETES, strict=True)


@pytest.mark.parametrize("folder", ["service", "job"])
def test_rays_autoscaler_can_read_the_cluster(folder):
    from ray.autoscaler._private.kuberay import autoscaling_config

    resource = {"metadata": {"name": "goodform", "namespace": "goodform"}, "spec": cluster(folder)}
    config = autoscaling_config._derive_autoscaling_config_from_ray_cr(resource)
    nodes = {name: node["resources"] for name, node in config["available_node_types"].items()}
    assert nodes["gpu"]["GPU"] == 1
    assert folder == "job" or nodes["gateway"]["gateway"] == 1
    assert cluster(folder)["rayVersion"] == version("ray")
    for group in groups(folder).values():
        assert {"startupProbe", "livenessProbe", "readinessProbe"} <= container(group).keys()
        assert mounts(group).keys() == {v["name"] for v in group["template"]["spec"]["volumes"]}


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")
def test_the_serve_config_loads_and_fits_its_cluster(random_model, tmp_path):
    from ray._common.utils import import_attr
    from ray.serve.schema import ServeDeploySchema

    config = yaml.safe_load(built("service")["RayService"]["spec"]["serveConfigV2"])
    [application] = ServeDeploySchema.model_validate(config).applications
    node_groups = groups("service")
    settings = settings_from(variables(node_groups["head"]), application.args)
    assert (len(settings.api_keys), list(settings.reviewers)) == (2, ["ann"])
    assert {mounts(group)["contracts"] for group in node_groups.values()} == {
        str(settings.contracts)
    }
    assert settings.engine.most_replicas < node_groups["gpu"]["maxReplicas"]
    [gateway] = application.deployments
    assert gateway.num_replicas == node_groups[gateway.name]["minReplicas"]

    here = {"model": random_model, "contracts": config_map(tmp_path)}
    bound = import_attr(application.import_path)(application.args | here)
    assert bound._bound_deployment.name == gateway.name


def test_the_head_keeps_its_state_in_the_redis_that_is_deployed():
    service = built("service")["Service"]
    address = f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    options = cluster("service")["gcsFaultToleranceOptions"]
    assert options["redisAddress"] == address
    [password] = container(built("service")["StatefulSet"]["spec"])["env"]
    assert options["redisPassword"]["valueFrom"] == password["valueFrom"]


def test_the_jobs_command_and_settings_are_real():
    spec = built("job")["RayJob"]["spec"]
    node_groups = groups("job")
    command, *arguments = shlex.split(spec["entrypoint"])
    assert command == "goodform"
    contract_file = parsed_by_cli(arguments)["contract_file"]
    assert str(contract_file).startswith(mounts(node_groups["head"])["contracts"])
    settings = settings_from(yaml.safe_load(spec["runtimeEnvYAML"])["env_vars"])
    assert settings.engine.most_replicas == node_groups["gpu"]["maxReplicas"]
