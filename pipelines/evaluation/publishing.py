"""Reports an evaluation's accuracy as a metric."""

import contextlib
import importlib.util

from goodform import cluster, telemetry
from goodform.errors import RunError
from goodform.pipelines.evaluation.evaluate import Evaluation
from goodform.settings import Settings


def publish(evaluation: Evaluation) -> None:
    """Over OTLP and to a given cluster's /metrics, where either is set up. Raises GoodformError."""
    if evaluation.accuracy is None:
        return
    model = evaluation.manifest.get("model") or {}
    contract = evaluation.manifest.get("contract") or {}
    contract_id = contract.get("name", ""), contract.get("version", "")
    with contextlib.ExitStack() as stack:
        telemetry.start(Settings(), "command")
        stack.callback(telemetry.stop)
        telemetry.evaluated(model.get("name", ""), contract_id, evaluation.accuracy)
        if not cluster.is_given():
            return
        if not importlib.util.find_spec("ray"):
            raise RunError("RAY_ADDRESS is set, but Ray is not installed")
        from goodform.telemetry import metrics_hub

        stack.enter_context(cluster.connect(0))
        metrics_hub.report(Settings(), "command")
        # Its last report must go before the cluster is left.
        stack.callback(telemetry.stop)
