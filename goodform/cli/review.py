"""goodform review"""

import contextlib
from typing import Annotated

import typer

from goodform.cli.console import say
from goodform.cli.options import Config, Run
from goodform.settings import load_settings


def review(
    run: Run,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="A postgresql:// URL or a SQLite file, for the decisions.",
            show_default="a file in RUN",
        ),
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="H", help="Where to listen.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="The port, or 0 for a free one.")
    ] = 8100,
    config: Config = None,
) -> None:
    """Open a web app in which people check a run's flagged fields."""
    settings = load_settings(config, {"database": database, "host": host})
    from goodform.deployments.review.server import serve_run
    from goodform.pipelines.report.reviewed import update_report
    from goodform.records.run_folder import RunFolder
    from goodform.storage import storage_path

    folder = RunFolder(storage_path(run))
    with contextlib.suppress(KeyboardInterrupt):
        serve_run(run, port, settings, say, lambda: update_report(folder, settings.database))
    say(f"Stopped. For the reviewed data: goodform export {run} --output FILE")
