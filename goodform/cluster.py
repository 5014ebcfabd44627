"""Joins the user's Ray cluster, or runs a private one that leaves nothing behind."""

import contextlib
import ctypes
import logging
import os
import secrets
import signal
import site
import socket
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import psutil

from goodform import telemetry
from goodform.engine.vllm.spec import SMALL_CPU_MODEL
from goodform.errors import RunError, SettingsError, one_line

if TYPE_CHECKING:
    from goodform.engine.planning import ModelSpec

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
# Where Serve's processes call each other by gRPC, a message may have only 4 MiB by default.
MESSAGE_LIMIT = {"RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1)}
# Serve's own switches for throughput: one event loop a replica, and gRPC in place of actor calls.
_SERVE_DEFAULTS = {
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    **MESSAGE_LIMIT,
}
# Only small messages pass through it. Ray's default is 30% of the machine's memory.
_OBJECT_STORE_BYTES = 512 << 20
_PR_SET_CHILD_SUBREAPER = 36
_CONNECT_SECONDS = 10
_CLUSTER_VARIABLES = ("RAY_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR")


def is_given() -> bool:
    """Whether the user has a cluster for this command to join."""
    return any(map(os.environ.get, _CLUSTER_VARIABLES))


@contextlib.contextmanager
def connect(cpus: int, *, verbose: bool = False) -> Iterator[None]:
    """Call on the main thread, before Ray is imported. `cpus` sizes a private cluster."""
    cluster = _existing_cluster(verbose) if is_given() else _private_cluster(cpus, verbose)
    with cluster:
        # Ray's own handler exits without unwinding through our clean-up messages.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield


def private(cpus: int, *, verbose: bool = False) -> contextlib.AbstractContextManager[None]:
    """`connect` for a command that is about this machine, whatever cluster the user has."""
    for name in _CLUSTER_VARIABLES:
        os.environ.pop(name, None)
    return connect(cpus, verbose=verbose)


def node_count() -> int:
    import ray

    return sum(1 for node in ray.nodes() if node["Alive"])


def engine_resources(spec: "ModelSpec") -> dict[str, Any]:
    # A private cluster has few CPUs of Ray's, which must not keep a job from using every GPU.
    needs_cpus = is_given() or not spec.gpus
    return {"num_cpus": spec.threads if needs_cpus else 0, "num_gpus": spec.gpus}


def check_private_memory(needs: Mapping[str, int]) -> None:
    """Refuses models that don't fit this machine, whose engines would be killed as they load.

    `needs` holds the bytes that each model needs.
    """
    need = sum(needs.values())
    have = psutil.virtual_memory().total
    if need > have and not is_given():
        raise SettingsError(
            f"{' with '.join(needs)} needs over {need / 2**30:.0f} GiB of memory here, and this "
            f"machine has {have / 2**30:.0f}; try --model {SMALL_CPU_MODEL}"
        )


def check_private_gpus(need: int) -> None:
    """Refuses to wait for GPUs that this machine lacks. A user's cluster may still add them."""
    import ray

    have = int(ray.cluster_resources().get("GPU", 0))
    if have < need and not is_given():
        advice = "without a GPU, install goodform with its `cpu` extra"
        if have:
            advice = "each model and each replica that is served takes GPUs of its own"
        raise SettingsError(f"the engines need {need} GPU(s) and this machine has {have}; {advice}")


def warn_of_message_limit() -> None:
    """Serve's proxy takes its limit from its node, where only the cluster's owner can set it."""
    usual = os.environ.get("RAY_SERVE_USE_GRPC_BY_DEFAULT")
    proxy_uses_grpc = os.environ.get("RAY_SERVE_PROXY_USE_GRPC", usual) == "1"
    [(name, value)] = MESSAGE_LIMIT.items()
    if proxy_uses_grpc and name not in os.environ:
        logging.getLogger(__name__).warning(
            "Replies over 4 MiB will fail until %s=%s is set on every node.", name, value
        )


def _check_reachable(address: str) -> None:
    """Where nothing listens, Ray itself would go on trying for many minutes."""
    url = urlsplit(address if "://" in address else f"//{address}")
    if url.port:
        socket.create_connection((url.hostname, url.port), _CONNECT_SECONDS).close()


def _init(address: str, verbose: bool, **options: Any) -> None:
    import ray

    if verbose:
        ray.init(address, **options)
        return
    # Ray Data's way of starting actors makes Ray's core print a harmless error on every job.
    # The core then announces this setting, straight to the file descriptor.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@contextlib.contextmanager
def _existing_cluster(verbose: bool) -> Iterator[None]:
    import ray

    address = os.environ.get("RAY_ADDRESS") or "auto"
    try:
        _check_reachable(address)
        _init(address, verbose)
    except Exception as cause:
        raise RunError(f"can't join the Ray cluster at {address}: {one_line(cause)}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _private_cluster(cpus: int, verbose: bool) -> Iterator[None]:
    os.environ.update(_SERVE_DEFAULTS | dict(os.environ) | _PRIVATE_ENVIRONMENT)
    # gRPC would send Serve's calls, and the documents in them, to the user's HTTP proxy.
    direct = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(filter(None, [direct, "127.0.0.1"]))  # noqa: SIM112
    # Otherwise Ray would store a token in the user's home folder.
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)

    earlier = set(psutil.Process().children(recursive=True))
    with (
        tempfile.TemporaryDirectory(prefix="goodform-") as folder,
        telemetry.relaying_logs(Path(folder)),
    ):
        try:
            with _temporary_home(Path(folder)) as real_home:
                _init(
                    "local",
                    verbose,
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    runtime_env={"env_vars": {"HOME": real_home}},
                )
            yield
        finally:
            _stop_private_cluster(earlier)


@contextlib.contextmanager
def _temporary_home(folder: Path) -> Iterator[str]:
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

    handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        handlers[number] = signal.signal(number, signal.SIG_IGN)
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
