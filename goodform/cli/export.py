"""goodform export"""

from typing import Annotated

import typer

from goodform.cli.console import printable, say
from goodform.cli.options import Config, Run, StoreOfRun
from goodform.settings import load_settings


def export(
    run: Run,
    output: Annotated[
        str,
        typer.Option(
            metavar="PATH",
            help="A .jsonl, .csv, .xlsx or .parquet file, or a folder for shards; local or s3://.",
        ),
    ],
    format_name: Annotated[
        str | None,
        typer.Option("--format", help="For a folder: parquet (the default), jsonl, csv or xlsx."),
    ] = None,
    shard_rows: Annotated[
        int | None,
        typer.Option(min=1, help="For a folder: the most rows in a file, by default 1,000,000."),
    ] = None,
    explode: Annotated[
        str | None,
        typer.Option(metavar="POINTER", help="Write this list instead, one row an item: /items."),
    ] = None,
    include_unreviewed: Annotated[
        bool, typer.Option("--include-unreviewed", help="Also write records that await review.")
    ] = False,
    include_failed: Annotated[
        bool, typer.Option("--include-failed", help="Also write records that failed.")
    ] = False,
    include_rules: Annotated[
        bool,
        typer.Option(
            "--include-rules", help="Add columns for the rules that passed, failed or were skipped."
        ),
    ] = False,
    as_text: Annotated[
        list[str] | None,
        typer.Option(metavar="POINTER", help="Write this field as text. May be repeated."),
    ] = None,
    gold: Annotated[
        bool, typer.Option("--gold", help="Write the review's decisions as gold rows instead.")
    ] = False,
    database: StoreOfRun = None,
    config: Config = None,
) -> None:
    """Write a run's reviewed records as JSON Lines, CSV, xlsx or Parquet."""
    from goodform.pipelines.export.job import ExportOptions, export_gold, export_run

    options = ExportOptions(
        run,
        output,
        format_name,
        shard_rows,
        explode,
        include_unreviewed,
        include_failed,
        as_text or (),
        load_settings(config, {"database": database}).database,
        include_rules,
    )
    print(printable(export_gold(options) if gold else export_run(options, say).describe()))
