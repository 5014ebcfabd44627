"""Starts and stops a process's telemetry. Its providers are its own, never the global ones."""

import atexit
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from goodform.settings import Settings
from goodform.telemetry import catalog, logs

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

    from goodform.telemetry.meters import Meters

Role: TypeAlias = Literal["gateway", "replica", "worker", "command"]

_FLUSH_SECONDS = 3


@dataclass(eq=False)
class Runtime:
    """The telemetry that is running in this process."""

    role: Role
    meters: "Meters"
    tracer: "Tracer | None" = None
    on_flush: list[Callable[[], object]] = field(default_factory=list)
    on_stop: list[Callable[[], object]] = field(default_factory=list)
    flushing: threading.Thread | None = None
    flush_lock: threading.Lock = field(default_factory=threading.Lock)


active: Runtime | None = None


def start(settings: Settings, role: Role, model: str = "") -> Runtime:
    """`model` is the one that this process hosts. Raises SettingsError for a bad variable."""
    global active
    if active:
        return active
    from goodform.telemetry import otlp
    from goodform.telemetry.meters import Meters

    resource = otlp.resource(role)
    traces = otlp.tracer_provider(resource)
    meters = Meters(resource, model)
    meters.record(catalog.PROCESSES, 1, (model, role))
    runtime = Runtime(role, meters, on_flush=[meters.flush], on_stop=[meters.shutdown])
    if traces:
        runtime.tracer = traces.get_tracer("goodform")
        runtime.on_flush.insert(0, traces.force_flush)
        runtime.on_stop.insert(0, traces.shutdown)
    runtime.on_stop.append(logs.attach(settings))
    atexit.register(stop)
    active = runtime
    return runtime


def flush() -> None:
    """Sends all so far, for a process that may be killed. It blocks for a few seconds at most."""
    runtime = active
    if not runtime:
        return

    def send() -> None:
        for step in runtime.on_flush:
            step()

    with runtime.flush_lock:
        if not (runtime.flushing and runtime.flushing.is_alive()):
            runtime.flushing = threading.Thread(target=send, name="goodform-flush", daemon=True)
            runtime.flushing.start()
            runtime.flushing.join(_FLUSH_SECONDS)


def stop() -> None:
    """Sends what is left. It also runs at exit."""
    global active
    runtime = active
    active = None
    atexit.unregister(stop)
    if runtime:
        for step in runtime.on_stop:
            step()
