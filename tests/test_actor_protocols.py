"""Detached actors outlive an upgrade, and code can't talk to one that other code started.

If one of these tests fails, raise that actor's PROTOCOL_VERSION, and only then update the test.
"""

import dataclasses
import enum
import inspect

from goodform.errors import CompileLimitError, ConstraintError
from goodform.grammar.cache import cluster, store
from goodform.grammar.masks.packing import PackedGrammar
from goodform.grammar.planning import Plan
from goodform.telemetry import aggregator, metrics_hub


def members(cls):
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, enum.Enum):
        return [member.value for member in cls]
    if issubclass(cls, Exception):
        return list(vars(cls("")))
    return [
        f"{name}({', '.join(list(inspect.signature(method).parameters)[1:])})"
        for name, method in vars(cls).items()
        if not name.startswith("_")
    ]


def protocol(*classes):
    return {f"{cls.__module__}.{cls.__name__}": members(cls) for cls in classes}


def test_the_grammar_caches_name_changes_with_its_protocol():
    assert cluster.ACTOR_NAME == "grammar-cache-v2"
    assert protocol(
        store.GrammarStore, store.Claim, PackedGrammar, Plan, ConstraintError, CompileLimitError
    ) == {
        "goodform.grammar.cache.store.GrammarStore": [
            "claim(key)",
            "renew(key)",
            "settle(key, result)",
            "touch(keys)",
            "hottest(prefix, count, max_bytes)",
            "stats()",
        ],
        "goodform.grammar.cache.store.Claim": ["granted", "busy"],
        "goodform.grammar.masks.packing.PackedGrammar": ["payload", "deferred", "loaded_bytes"],
        "goodform.grammar.planning.Plan": ["backend", "source", "deferred", "has_free_keys"],
        "goodform.errors.ConstraintError": ["reason", "keyword", "pointer"],
        "goodform.errors.CompileLimitError": ["reason", "keyword", "pointer"],
    }


def test_the_metrics_hubs_name_changes_with_its_protocol():
    assert metrics_hub.ACTOR_NAME == "metrics-hub-v2"
    assert protocol(
        metrics_hub.MetricsHub,
        aggregator.Snapshot,
        aggregator.MetricValues,
        aggregator.AggregatorState,
        aggregator.RetiredTotals,
    ) == {
        "goodform.telemetry.metrics_hub.MetricsHub": ["push(snapshot)", "exchange(state)"],
        "goodform.telemetry.aggregator.Snapshot": ["source", "number", "values", "is_last"],
        "goodform.telemetry.aggregator.MetricValues": ["counts", "levels", "results"],
        "goodform.telemetry.aggregator.AggregatorState": ["aged", "retired"],
        "goodform.telemetry.aggregator.RetiredTotals": ["values", "count", "sources"],
    }
