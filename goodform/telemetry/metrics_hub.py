"""Brings the metrics of a cluster's processes together, so that any gateway can show them all."""

import contextlib
import functools
import itertools
import logging
import threading
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from goodform.actors import DETACHED_ON_THE_HEAD
from goodform.settings import Settings
from goodform.telemetry import runtime
from goodform.telemetry.aggregator import AggregatorState, MetricAggregator, Snapshot

# The actor outlives jobs, so a cluster may still hold one that an earlier release started. Raise
# this number when MetricsHub, or a class that is pickled to or from it, moves or changes.
PROTOCOL_VERSION = 2
ACTOR_NAME = f"metrics-hub-v{PROTOCOL_VERSION}"
NAMESPACE = "goodform"

_PUSH_SECONDS = 2
_PUSHES_FOR_A_COPY = 3
_CALL_SECONDS = 2


logger = logging.getLogger(__name__)


class MetricsHub:
    """The actor to which every process reports."""

    def __init__(self) -> None:
        self._aggregator = MetricAggregator()

    def push(self, snapshot: Snapshot) -> None:
        self._aggregator.add(snapshot)
        self._aggregator.retire()

    def exchange(self, state: AggregatorState) -> AggregatorState:
        self._aggregator.merge(state)
        return self._aggregator.state()


def hub_actor() -> Any:
    """The cluster's one hub, started by whoever needs it first."""
    options = {"name": ACTOR_NAME, "namespace": NAMESPACE, "get_if_exists": True}
    actor: Any = ray.remote(MetricsHub)
    return actor.options(**options, **DETACHED_ON_THE_HEAD).remote()


def report(settings: Settings, role: runtime.Role, model: str = "") -> "MetricsReporter":
    """Starts this process's telemetry and its reports. A second call changes nothing."""
    return _reporter(runtime.start(settings, role, model))


@functools.lru_cache(maxsize=1)
def _reporter(active: runtime.Runtime) -> "MetricsReporter":
    return MetricsReporter(active)


class MetricsReporter:
    """Reports to the hub from a thread, until `telemetry.stop`.

    A gateway keeps a copy of the hub's state. It shows that while the hub is away, and hands it
    to the next hub, which would otherwise know nothing of the processes that have ended.
    """

    def __init__(self, active: runtime.Runtime) -> None:
        self._meters = active.meters
        self._keeps_copy = active.role == "gateway"
        self._aggregator = MetricAggregator()
        self._aggregator_lock = threading.Lock()
        self._actor: Any = None
        self._is_heard = True
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._report, name="goodform-metrics", daemon=True)
        self._thread.start()
        active.on_flush.insert(0, self._push)
        active.on_stop.insert(0, self._stop)

    def scrape(self) -> bytes:
        """The whole cluster's metrics as Prometheus text. It blocks, for a few seconds at most."""
        from goodform.telemetry.exposition import render

        self._exchange()
        with self._aggregator_lock:
            total = self._aggregator.total()
        return render(total, self._meters)

    def _report(self) -> None:
        for turn in itertools.count():
            is_last = self._stopped.is_set()
            # Only this thread looks for the actor, since that blocks while the head node is down.
            is_connecting = not self._actor and ray.is_initialized()
            if is_connecting:
                with contextlib.suppress(RayError, ValueError):
                    self._actor = hub_actor()
            if is_last:
                snapshot = replace(self._meters.snapshot(), is_last=True)
                self._call("push", snapshot, seconds=2 * _CALL_SECONDS)
                return
            if self._keeps_copy and (is_connecting or turn % _PUSHES_FOR_A_COPY == 0):
                self._exchange()
            else:
                self._push()
            self._stopped.wait(_PUSH_SECONDS)

    def _push(self) -> None:
        self._call("push", self._meters.snapshot())

    def _exchange(self) -> None:
        snapshot = self._meters.snapshot()
        with self._aggregator_lock:
            self._aggregator.add(snapshot)
            state = self._aggregator.state()
        if hub_state := self._call("exchange", state):
            with self._aggregator_lock:
                self._aggregator.merge(hub_state)

    def _stop(self) -> None:
        self._stopped.set()
        self._thread.join(4 * _CALL_SECONDS)

    def _call(self, method: str, argument: Any, seconds: float = _CALL_SECONDS) -> Any:
        """The hub's reply, or None if it gives none in time."""
        actor = self._actor
        # After a shutdown, a call to Ray would start a new cluster.
        if not actor or not ray.is_initialized():
            return None
        try:
            reply = ray.get(getattr(actor, method).remote(argument), timeout=seconds)
        except GetTimeoutError:
            # The hub is starting or busy, and will still get the call.
            return None
        except RayError as cause:
            if self._is_heard:
                logger.warning("The metrics hub did not answer: %s", type(cause).__name__)
            self._actor = None
            self._is_heard = False
            return None
        self._is_heard = True
        return reply
