"""goodform evaluate"""

import json
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from goodform.cli.console import say
from goodform.cli.options import Run
from goodform.errors import GoodformError, UsageError, one_line

_LIMIT = "[FIELD:]METRIC=VALUE"


def evaluate(
    run: Run,
    gold: Annotated[
        str | None,
        typer.Option(metavar="FILE", help='Lines of {"id", "gold": {...}}, local or s3://.'),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="A second run, to measure agreement with.")
    ] = None,
    at_least: Annotated[
        list[str] | None,
        typer.Option("--min", metavar=_LIMIT, help="Exit 3 below this: accuracy=0.9. Repeatable."),
    ] = None,
    at_most: Annotated[
        list[str] | None,
        typer.Option("--max", metavar=_LIMIT, help="Exit 3 above this: /tax:invented=5%."),
    ] = None,
    by_interval: Annotated[
        bool, typer.Option("--by-interval", help="Hold the whole 95% interval to each limit.")
    ] = False,
    format_name: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
) -> None:
    """Compare a run with labelled documents, or with a second run."""
    from goodform.cli.evaluation_tables import print_evaluation
    from goodform.pipelines.evaluation import evaluate_run
    from goodform.pipelines.evaluation.publishing import publish
    from goodform.pipelines.evaluation.thresholds import Threshold

    if gold is None and against is None:
        raise UsageError("give --gold FILE with labels, or --against RUN for agreement alone")
    thresholds = [Threshold.parse("min", text) for text in at_least or ()]
    thresholds += [Threshold.parse("max", text) for text in at_most or ()]
    evaluation = evaluate_run(run, gold, against)
    results = [
        result
        for threshold in thresholds
        for result in threshold.apply(evaluation, by_interval=by_interval)
    ]
    unmet = [result for result in results if not result.met]
    if format_name == "json":
        limits = {"thresholds": list(map(asdict, results)), "passed": not unmet}
        print(json.dumps(evaluation.to_json() | limits, indent=2))
    else:
        print_evaluation(evaluation)
        if results:
            print(f"\nThresholds met: {len(results) - len(unmet)} of {len(results)}.", flush=True)
    try:
        publish(evaluation)
    except GoodformError as cause:
        say(f"Could not report the accuracy as a metric: {one_line(cause)}")
    for result in unmet:
        say(f"goodform: {result.describe()}")
    if unmet:
        raise typer.Exit(3)
