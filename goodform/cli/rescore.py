"""goodform rescore"""

from typing import Annotated

import typer

from goodform.cli.batch import path_in_run
from goodform.cli.console import printable, say
from goodform.cli.options import Config, Run, StoreOfRun
from goodform.errors import RunError, UsageError
from goodform.settings import load_settings


def rescore(
    run: Run,
    contract_file: Annotated[
        str | None,
        typer.Option(
            "--contract",
            metavar="FILE",
            help="Take this contract's rules, locale and field options.",
        ),
    ] = None,
    gold: Annotated[
        str | None, typer.Option(metavar="FILE", help='Labels, as lines of {"id", "gold"}.')
    ] = None,
    review_budget: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Flag at most N fields.")
    ] = None,
    target_error: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="The share of unflagged fields that may be wrong."),
    ] = None,
    database: StoreOfRun = None,
    config: Config = None,
) -> None:
    """Judge a run's records again, from labels, review decisions or changed rules."""
    from goodform.contracts.contract import load_contract
    from goodform.pipelines.jobs import rescore as rescoring
    from goodform.records.run_folder import CALIBRATION_FILE

    if review_budget is not None and target_error is not None:
        raise UsageError("give --review-budget or --target-error, not both")
    if target_error is not None and not 0 <= target_error < 1:
        raise UsageError("--target-error is a share from 0 to 1, such as 0.02")
    contract = load_contract(contract_file) if contract_file else None
    database = load_settings(config, {"database": database}).database
    options = rescoring.RescoreOptions(run, contract, gold, database, review_budget, target_error)
    try:
        result = rescoring.rescore(options, say)
    except KeyboardInterrupt:
        raise RunError("interrupted; run the same command again to finish") from None
    counts = result.reviewed.counts()
    print(
        f"{counts['records']} records: {result.reviewed.describe_statuses()}. "
        f"{result.extracted.flagged} fields are flagged, at a threshold "
        f"of {min(result.calibration.threshold, 1):.4g}."
    )
    if result.reviewed.decided.total():
        print(f"After the review so far, {result.reviewed.flagged} fields still wait.")
    print(printable(f"Calibration: {path_in_run(run, CALIBRATION_FILE)}"))
