"""One function for each thing that happens. Labels come from the current context."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypeAlias, get_args

from goodform.telemetry import catalog, runtime
from goodform.telemetry.aggregator import series
from goodform.telemetry.catalog import Metric
from goodform.telemetry.context import Context, current
from goodform.telemetry.labels import INPUT_LENGTHS, OUTPUT_LENGTHS
from goodform.telemetry.review_metrics import ReviewFigures, ReviewMetricsReader
from goodform.telemetry.spans import note

FallbackStep: TypeAlias = Literal["looser_schema", "json_mode", "review"]
CacheTier: TypeAlias = Literal["replica", "cluster", "compiled"]

_EXPECTED_VALUES: dict[str, tuple[str, ...]] = {
    "input_length": INPUT_LENGTHS.names,
    "output_length": OUTPUT_LENGTHS.names,
    "valid": ("true", "false"),
    "step": get_args(FallbackStep),
    "tier": get_args(CacheTier),
    "direction": ("input", "output"),
    "status": ("200", "400", "422", "429", "500", "503", "504"),
    "role": ("replica",),
}


def record(metric: Metric, value: float, context: Context | None = None, **extra: str) -> None:
    if runtime.active:
        labels = _labels(runtime.active, context or current()) | extra
        runtime.active.meters.record(metric, value, tuple(labels[name] for name in metric.labels))


def expect(model: str, route: str, contract: tuple[str, int] | None = None) -> None:
    """Shows every series of such requests at zero, since `rate` misses a series' first value."""
    active = runtime.active
    if not active:
        return
    name, version = contract or ("", "")
    labels = _labels(active, Context(route, model, name, str(version)))
    for metric in catalog.METRICS:
        if metric.kind == "reading":
            continue
        choices = [_EXPECTED_VALUES.get(label) or (labels[label],) for label in metric.labels]
        combinations = list(itertools.product(*choices))
        active.meters.expected.update(series(metric, values) for values in combinations)
        # Over OTLP each process has series of its own, so one is enough to show the name.
        if metric.kind == "counter":
            active.meters.record(metric, 0, combinations[0])


def finished(
    *, valid: bool, input_tokens: int | None = None, output_tokens: int | None = None
) -> None:
    """Counts a constrained request or a record. Lengths default to its longest generation's."""
    context = current()
    context.input_tokens = input_tokens or context.input_tokens
    context.output_tokens = output_tokens or context.output_tokens
    record(catalog.ANSWERS, 1, context, valid="true" if valid else "false")
    note({"goodform.valid": valid})


def request_failed(status: int, code: str) -> None:
    """Sets the status that the gateway counts, even if a stream has already sent 200."""
    current().failure = status, code


def attempt_failed(stage: Literal["parse", "validation"]) -> None:
    record(catalog.PARSE_FAILURES if stage == "parse" else catalog.VALIDATION_FAILURES, 1)
    note({"goodform.failed_at": stage})


def retried() -> None:
    record(catalog.RETRIES, 1)


def fell_back(step: FallbackStep) -> None:
    record(catalog.FALLBACKS, 1, step=step)
    note({"goodform.fallback": step})


def grammar_found(tier: CacheTier, compile_seconds: float | None = None) -> None:
    record(catalog.GRAMMAR_LOOKUPS, 1, tier=tier)
    if compile_seconds is not None:
        record(catalog.COMPILE_TIME, compile_seconds * 1000)
    note({"goodform.grammar.tier": tier})


def masks_timed(seconds: Iterable[float]) -> None:
    """Records how long masking took in a sample of engine steps."""
    context = current()
    for each in seconds:
        record(catalog.MASK_TIME, each * 1000, context)


def drafts_checked(proposed: int, accepted: int) -> None:
    """Counts the draft tokens since the last call."""
    record(catalog.DRAFTS_PROPOSED, proposed)
    record(catalog.DRAFTS_ACCEPTED, accepted)


def fields_audited(count: int, flagged: int) -> None:
    record(catalog.FIELDS_AUDITED, count)
    record(catalog.FIELDS_FLAGGED, flagged)
    note({"goodform.fields.audited": count, "goodform.fields.flagged": flagged})


def evaluated(model: str, contract: tuple[str, int], accuracy: float) -> None:
    if runtime.active:
        labels = model, contract[0], str(contract[1]), "evaluation"
        runtime.active.meters.keep(catalog.ACCURACY, accuracy, labels)


def watch_reviews(query: Callable[[], Iterable[ReviewFigures]]) -> None:
    """`query` is called on a thread of its own, at each scrape and each OTLP export."""
    if runtime.active:
        runtime.active.meters.reviews = ReviewMetricsReader(query)


@contextlib.contextmanager
def forwarded() -> Iterator[None]:
    """Counts a request as open while a gateway waits for a model's replicas."""
    context = current()
    record(catalog.OPEN_REQUESTS, 1, context)
    try:
        yield
    finally:
        record(catalog.OPEN_REQUESTS, -1, context)


def _labels(active: runtime.Runtime, context: Context) -> dict[str, str]:
    model = context.model or active.meters.model
    origin = model, context.contract, context.contract_version, context.route
    model, contract, version, route = active.meters.origins.admit(origin)
    return {
        "model": model,
        "contract": contract,
        "contract_version": version,
        "route": route,
        "input_length": INPUT_LENGTHS.of(context.input_tokens),
        "output_length": OUTPUT_LENGTHS.of(context.output_tokens),
    }
