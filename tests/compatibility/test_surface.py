"""What users' programs rely on. A line may be added here, and none may be removed."""

import inspect
import re
from unittest import mock

import pytest
import typer

import goodform
import goodform.grammar
from goodform.cli.main import app
from goodform.deployments.gateway.server import Gateway
from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.settings import Settings

PYTHON = """
Choice(choices)
Choice.choices
Compiler.compile(constraint)
Compiler.for_model(model)
ConstraintError is a GoodformError
ConstraintError(reason, *, keyword=None, pointer='')
ConstraintError.code
ConstraintError.keyword
ConstraintError.pointer
ConstraintError.reason
Extraction(status, data, fields, error, record)
Extraction.data
Extraction.error
Extraction.fields
Extraction.flagged
Extraction.record
Extraction.status
Extractor(schema, *, url=None, api_key=None, model=None, endpoint=None, escalate=None, \
escalate_endpoint=None, settings=None, examples=(), audit=None, thorough=None, ocr=None, \
vision=None, whole_files=None, encoding=None, **terms)
Extractor.__enter__()
Extractor.__exit__(*_)
Extractor.close()
Extractor.extract(text, *, id=None, metadata=None)
Extractor.extract_many(texts)
Gbnf(grammar)
Gbnf.grammar
Generator(constraint, *, url=None, api_key=None, model=None, settings=None)
Generator.__enter__()
Generator.__exit__(*_)
Generator.close()
Generator.generate(prompt, **options)
GoodformError.code
Grammar.accepts(text)
Grammar.backend
Grammar.deferred
Grammar.errors(text)
InvalidAnswerError is a GoodformError
InvalidAnswerError(message, attempts)
InvalidAnswerError.attempts
InvalidAnswerError.code
JsonObject(*, arrays=False)
JsonObject.arrays
JsonSchema(schema, *, extra_keys='forbid')
JsonSchema.extra_keys
JsonSchema.schema
Lark(grammar)
Lark.grammar
Regex(pattern)
Regex.pattern
StructuralTag(tag)
StructuralTag.tag
goodform.ConstraintError
goodform.Extraction
goodform.Extractor
goodform.Generator
goodform.GoodformError
goodform.InvalidAnswerError
goodform.grammar.Choice
goodform.grammar.Compiler
goodform.grammar.Gbnf
goodform.grammar.Grammar
goodform.grammar.JsonObject
goodform.grammar.JsonSchema
goodform.grammar.Lark
goodform.grammar.Regex
goodform.grammar.StructuralTag
"""

COMMANDS = """
certify
certify --confidence VALUE
certify --config VALUE
certify --database VALUE
certify --format text|json
certify --gold VALUE
certify --max-error VALUE
certify --per document|field
certify 1:RUN
check
check --against VALUE
check --format text|json
check --model VALUE
check --strict
check 1:SCHEMA_OR_CONTRACT
doctor
doctor --config VALUE
doctor --model VALUE
evaluate
evaluate --against VALUE
evaluate --by-interval
evaluate --format text|json
evaluate --gold VALUE
evaluate --max VALUE
evaluate --min VALUE
evaluate 1:RUN
export
export --as-text VALUE
export --config VALUE
export --database VALUE
export --explode VALUE
export --format VALUE
export --gold
export --include-failed
export --include-rules
export --include-unreviewed
export --output VALUE
export --shard-rows VALUE
export 1:RUN
extract
extract --config VALUE
extract --contract VALUE
extract --dry-run
extract --encoding VALUE
extract --endpoint VALUE
extract --escalate VALUE
extract --escalate-endpoint VALUE
extract --id-column VALUE
extract --limit VALUE
extract --max-failed VALUE
extract --method constrained|prompted|tool
extract --model VALUE
extract --no-audit
extract --ocr auto|always|never
extract --on-absent allow|review|force
extract --output VALUE
extract --retry-failed
extract --reuse VALUE
extract --sample VALUE
extract --schema VALUE
extract --speculate
extract --text-column VALUE
extract --thorough
extract --verbose
extract --vision
extract --whole-files
extract 1:INPUT...
forget
forget --config VALUE
forget --database VALUE
forget --id VALUE
forget 1:RUN
goodform
goodform --version
learn
learn --config VALUE
learn --contract VALUE
learn --database VALUE
learn --gold VALUE
learn --id-column VALUE
learn --minutes VALUE
learn --model VALUE
learn --output VALUE
learn --schema VALUE
learn --text-column VALUE
learn --verbose
learn 1:RUN...
openai-batch
openai-batch --config VALUE
openai-batch --max-failed VALUE
openai-batch --model VALUE
openai-batch --output VALUE
openai-batch --retry-failed
openai-batch --verbose
openai-batch 1:REQUESTS.jsonl
rescore
rescore --config VALUE
rescore --contract VALUE
rescore --database VALUE
rescore --gold VALUE
rescore --review-budget VALUE
rescore --target-error VALUE
rescore 1:RUN
review
review --config VALUE
review --database VALUE
review --host VALUE
review --port VALUE
review 1:RUN
serve
serve --allow-unauthenticated
serve --config VALUE
serve --contracts VALUE
serve --database VALUE
serve --host VALUE
serve --json
serve --model VALUE
serve --port VALUE
serve --speculate
serve --verbose
"""

SETTINGS = """
allow_unauthenticated
api_keys
audit
contracts
database
encoding
endpoint
endpoint_concurrency
endpoint_seconds
engine
escalate
escalate_endpoint
format
host
id_column
json_replies
log_content
log_format
max_failed
max_queued
max_tokens
method
model
models
ocr
ocr_threads
ocr_workers
on_absent
on_token_limit
part_rows
piece_tokens
port
prompting
request_seconds
retention_days
reuse
review_hosts
review_lease_seconds
review_sample
reviewers
risk_threshold
sample_seed
schema_in_prompt
shared_filesystem
storage_seconds
text_column
thorough
unmasked_routes
verbose
vision
whole_files
"""

GATEWAY_ROUTES = """
GET /docs
GET /docs/oauth2-redirect
GET /health
GET /metrics
GET /openapi.json
MOUNT /review
POST /v1/chat/completions
POST /v1/completions
POST /v1/extract
POST /v1/messages
POST /v1/messages/count_tokens
GET /v1/models
GET /v1/models/{name}
DELETE /v1/records/{id}
GET /v1/records/{id}
POST /v1/responses
"""

REVIEW_ROUTES = """
GET /
POST /api/bulk
GET /api/gold
GET /api/items
POST /api/next
GET /api/openapi.json
GET /api/overview
GET /api/records
GET /api/records/{number}
POST /api/records/{number}/decisions
POST /api/records/{number}/lease
GET /api/records/{number}/original
GET /api/records/{number}/pages/{page}
POST /api/records/{number}/preview
POST /api/records/{number}/selection
POST /api/release
POST /api/renew
GET /api/session
POST /api/session
POST /api/sign-out
POST /api/spot-checks
GET /api/statistics
POST /api/undo
MOUNT /static
"""


MADE_BY_US = ("Compiler", "Grammar")
"""Users get these from a method, so their constructors are private."""


def source_of(function):
    is_generated = function.__code__.co_filename.startswith("<")
    return "" if is_generated else inspect.getsource(function)


def signature(function):
    """Without annotations, which no running program depends on."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))


def python_names():
    for module in (goodform, goodform.grammar):
        for name in module.__all__:
            kind = getattr(module, name)
            ours = [base for base in kind.__mro__ if base.__module__.startswith("goodform")]
            yield f"{module.__name__}.{name}"
            yield from (
                f"{name} is a {b.__name__}" for b in ours[1:] if hasattr(module, b.__name__)
            )
            for member in {m for base in ours for m in (*vars(base), *base.__annotations__)}:
                value = getattr(kind, member, None)
                if member == "__init__":
                    attributes = re.findall(r"self\.([a-z]\w*)(?::.*)? = ", source_of(value))
                    yield from (f"{name}.{attribute}" for attribute in attributes)
                    if name not in MADE_BY_US:
                        yield f"{name}{signature(value)}"
                elif not member.startswith("_") or member in ("__enter__", "__exit__"):
                    yield f"{name}.{member}{signature(value) if callable(value) else ''}"


def command_lines():
    main = typer.main.get_command(app)
    for name, command in {"goodform": main, **main.commands}.items():
        yield name
        for place, parameter in enumerate(command.params, 1):
            if parameter.param_type_name == "argument":
                yield f"{name} {place}:{parameter.metavar}"
                continue
            choices = "|".join(parameter.type_descriptor.choices or ())
            value = "" if parameter.is_flag else f" {choices or 'VALUE'}"
            yield from (f"{name} {f}{value}" for f in (*parameter.opts, *parameter.secondary_opts))


def routes_of(application):
    """The schema leaves out pages and mounts, and `routes` may leave out included routers."""
    for path, operations in application.openapi()["paths"].items():
        yield from (f"{method.upper()} {path}" for method in operations)
    for route in application.routes:
        if path := getattr(route, "path", "").replace(":path}", "}"):
            methods = getattr(route, "methods", {"MOUNT"}) - {"HEAD"}
            yield from (f"{method} {path}" for method in methods)


def gateway_routes():
    with (
        mock.patch("goodform.deployments.gateway.server.serve"),
        mock.patch("goodform.deployments.gateway.server.metrics_hub"),
    ):
        gateway = Gateway({}, {}, None, None, (), Settings())
    return routes_of(gateway.__serve_build_asgi_app__())


def review_routes():
    """The manual says that /api/internal/ is private."""
    routes = routes_of(review_app(mock.Mock(), ReviewAccess.of(Settings())))
    return (route for route in routes if " /api/internal/" not in route)


@pytest.mark.parametrize(
    ("pinned", "find"),
    [
        pytest.param(PYTHON, python_names, id="python"),
        pytest.param(COMMANDS, command_lines, id="commands"),
        pytest.param(SETTINGS, lambda: Settings.model_fields, id="settings"),
        pytest.param(GATEWAY_ROUTES, gateway_routes, id="gateway"),
        pytest.param(REVIEW_ROUTES, review_routes, id="review"),
    ],
)
def test_the_surface_is_as_pinned(pinned, find):
    lines, found = set(pinned.strip().splitlines()), set(find())
    assert sorted(lines - found) == [], "these are gone, which breaks users' programs"
    assert sorted(found - lines) == [], "these are new: if they are meant to be public, pin them"
