"""goodform openai-batch"""

from typing import Annotated

import typer

from goodform.cli.batch import MaxFailed, RetryFailed, exit_if_too_many_failed, path_in_run, run_job
from goodform.cli.options import Config, Model, Verbose
from goodform.settings import load_settings


def openai_batch(
    requests: Annotated[
        list[str], typer.Argument(metavar="REQUESTS.jsonl", help="Lines of OpenAI's batch input.")
    ],
    output: Annotated[str, typer.Option(metavar="RUN", help="A new run folder, or one to resume.")],
    model: Model = None,
    config: Config = None,
    retry_failed: RetryFailed = False,
    max_failed: MaxFailed = None,
    verbose: Verbose = False,
) -> None:
    """Answer a file of requests in OpenAI's batch format."""
    from goodform.deployments.openai_batch import BatchJob
    from goodform.pipelines.jobs.job import JobOptions
    from goodform.records.batch_results import ERROR_FILE, OUTPUT_FILE

    flags = {"model": model, "max_failed": max_failed, "verbose": verbose or None}
    settings = load_settings(config, flags)
    summary, counts = run_job(
        BatchJob(JobOptions(requests, output, settings, retry_failed=retry_failed))
    )
    print(counts)
    print(f"Output: {path_in_run(output, OUTPUT_FILE)}")
    print(f"Errors: {path_in_run(output, ERROR_FILE)}")
    exit_if_too_many_failed(summary, settings.max_failed)
