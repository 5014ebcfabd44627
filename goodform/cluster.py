"""Joins the user's Ray cluster, or runs a private one that leaves nothing behind."""

import contextlib
import ctypes
import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from goodform.engine.spec import EngineSpec
from goodform.errors import RunError, SettingsError, one_line

_PRIVATE_ENVIRONMENT = {
    # Despite its name, this is the one switch that keeps Ray on 127.0.0.1.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Only small messages pass through it. Ray's default is 30% of the machine's memory.
_OBJECT_STORE_BYTES = 512 << 20
_PR_SET_CHILD_SUBREAPER = 36


def is_given() -> bool:
    return bool(os.environ.get("RAY_ADDRESS") or os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR"))


@contextlib.contextmanager
def connect(cpus: int, *, verbose: bool = False) -> Iterator[None]:
    """Call on the main thread, before Ray is imported. `cpus` sizes a private cluster."""
    options = {
        "log_to_driver": verbose,
        "logging_level": logging.INFO if verbose else logging.ERROR,
    }
    with _existing_cluster(options) if is_given() else _private_cluster(cpus, options):
        # Ray's own handler exits without unwinding through our clean-up messages.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield


def engine_resources(spec: EngineSpec) -> dict[str, Any]:
    return {"num_cpus": spec.threads, "num_gpus": spec.gpus}


def check_private_gpus(spec: EngineSpec, replicas: int) -> None:
    """A given cluster may grow, but a private one would wait for ever."""
    import ray

    have, need = int(ray.cluster_resources().get("GPU", 0)), spec.gpus * replicas
    if have < need and not is_given():
        raise SettingsError(
            f"the engines need {need} GPU(s) and this machine has {have}; "
            "without a GPU, install goodform with its `cpu` extra"
        )


@contextlib.contextmanager
def _existing_cluster(options: dict[str, Any]) -> Iterator[None]:
    import ray

    address = os.environ.get("RAY_ADDRESS") or "auto"
    try:
        ray.init(address, **options)
    except Exception as cause:
        raise RunError(f"can't join the Ray cluster at {address}: {one_line(cause)}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _private_cluster(cpus: int, options: dict[str, Any]) -> Iterator[None]:
    os.environ.update(_PRIVATE_ENVIRONMENT)
    # Otherwise Ray would store a token in the user's home folder.
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    import ray

    earlier = set(psutil.Process().children(recursive=True))
    with tempfile.TemporaryDirectory(prefix="goodform-") as folder:
        try:
            with _stand_in_home(Path(folder)) as real_home:
                ray.init(
                    "local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    runtime_env={"env_vars": {"HOME": real_home}},
                    **options,
                )
            yield
        finally:
            _stop_private_cluster(earlier)


@contextlib.contextmanager
def _stand_in_home(folder: Path) -> Iterator[str]:
    """Ray asks the cloud metadata services who it is, unless its home folder has this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    real_home = str(Path.home())
    os.environ.update(HOME=str(folder), PYTHONUSERBASE=site.getuserbase())
    try:
        yield real_home
    finally:
        os.environ["HOME"] = real_home


def _stop_private_cluster(earlier: set[psutil.Process]) -> None:
    import ray

    handlers = {s: signal.signal(s, signal.SIG_IGN) for s in (signal.SIGINT, signal.SIGTERM)}
    # Ray knows nothing of vLLM's processes. As their parents end, they become our children.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        ray.shutdown()
    finally:
        for _ in range(5):
            left = set(psutil.Process().children(recursive=True)) - earlier
            for process in left:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(left, timeout=2)
        for number, handler in handlers.items():
            signal.signal(number, handler)
