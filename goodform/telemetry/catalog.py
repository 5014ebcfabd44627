"""Every metric, under the one name that it has both at /metrics and over OTLP."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MetricKind: TypeAlias = Literal["counter", "histogram", "level", "reading"]
"""A level is a gauge that adds up over processes. A reading is one worked out at each scrape."""

_MODEL = ("model",)
_CONTRACT = (*_MODEL, "contract", "contract_version")
_REQUEST = (*_CONTRACT, "route")
_ANSWER = (*_REQUEST, "input_length", "output_length")
_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: MetricKind
    help: str
    labels: tuple[str, ...]
    bounds: tuple[float, ...] = ()
    """The upper bounds of a histogram's buckets."""


MATCH_RATE = Metric(
    "structured_output_schema_match_rate",
    "reading",
    "The share of all constrained answers so far that were valid.",
    _ANSWER,
)
PARSE_FAILURES = Metric(
    "structured_output_parse_failure_total",
    "counter",
    "Attempts that could not be parsed.",
    _ANSWER,
)
VALIDATION_FAILURES = Metric(
    "structured_output_validation_failure_total",
    "counter",
    "Attempts that parsed, but broke their constraint.",
    _ANSWER,
)
COMPILE_TIME = Metric(
    "structured_output_schema_compile_ms",
    "histogram",
    "Milliseconds to compile a constraint that no cache had.",
    _REQUEST,
    (1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 20000),
)
MASK_TIME = Metric(
    "structured_output_mask_compute_ms",
    "histogram",
    "Milliseconds to mask the batch in one engine step, from a sample of steps.",
    _MODEL,
    (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100),
)
RETRIES = Metric(
    "structured_output_retry_total", "counter", "Attempts made after a failed one.", _ANSWER
)
FALLBACKS = Metric(
    "structured_output_fallback_total",
    "counter",
    "Steps taken down a contract's ladder.",
    (*_ANSWER, "step"),
)
ACCURACY = Metric(
    "structured_output_task_accuracy",
    "reading",
    "The share of fields that were right, by the last evaluation or by reviews.",
    (*_CONTRACT, "source"),
)
ANSWERS = Metric(
    "goodform_answers_total",
    "counter",
    "Constrained requests and records that were finished.",
    (*_ANSWER, "valid"),
)
REQUESTS = Metric(
    "goodform_http_requests_total", "counter", "HTTP requests.", (*_MODEL, "route", "status")
)
REQUEST_TIME = Metric(
    "goodform_http_request_seconds",
    "histogram",
    "Seconds from a request to the end of its reply.",
    (*_MODEL, "route"),
    _SECONDS,
)
FIRST_TOKEN_TIME = Metric(
    "goodform_time_to_first_token_seconds",
    "histogram",
    "Seconds from handing a prompt to the engine to its first token.",
    _MODEL,
    _SECONDS,
)
TOKEN_TIME = Metric(
    "goodform_time_per_output_token_seconds",
    "histogram",
    "Seconds for each token after the first, averaged over a generation.",
    _MODEL,
    (0.0025, 0.005, 0.01, 0.02, 0.04, 0.075, 0.15, 0.3, 0.6, 1, 2.5),
)
TOKENS = Metric(
    "goodform_tokens_total", "counter", "Tokens read and written.", (*_MODEL, "direction")
)
OPEN_REQUESTS = Metric(
    "goodform_open_requests",
    "level",
    "Requests that gateways have taken for a model, whether or not a replica has them yet.",
    _MODEL,
)
QUEUE_DEPTH = Metric(
    "goodform_queue_depth", "level", "Generations that wait for their first token.", _MODEL
)
RUNNING = Metric(
    "goodform_running_generations", "level", "Generations that are writing tokens.", _MODEL
)
PROCESSES = Metric("goodform_processes", "level", "Processes that report.", (*_MODEL, "role"))
GRAMMAR_LOOKUPS = Metric(
    "goodform_grammar_lookups_total",
    "counter",
    "Grammars, by where they were found.",
    (*_MODEL, "tier"),
)
DRAFTS_PROPOSED = Metric(
    "goodform_draft_tokens_proposed_total", "counter", "Tokens proposed as drafts.", _MODEL
)
DRAFTS_ACCEPTED = Metric(
    "goodform_draft_tokens_accepted_total", "counter", "Drafts that the model accepted.", _MODEL
)
FIELDS_AUDITED = Metric("goodform_fields_audited_total", "counter", "Fields audited.", _REQUEST)
FIELDS_FLAGGED = Metric("goodform_fields_flagged_total", "counter", "Fields flagged.", _REQUEST)
REVIEW_BACKLOG = Metric(
    "goodform_review_backlog", "reading", "Fields that wait for a reviewer.", _CONTRACT
)

METRICS = tuple(value for value in list(globals().values()) if isinstance(value, Metric))
BY_NAME = {metric.name: metric for metric in METRICS}
