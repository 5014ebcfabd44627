"""goodform learn"""

import datetime
import math
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from goodform.cli.batch import path_in_run
from goodform.cli.console import printable, say
from goodform.cli.options import (
    Config,
    ContractFile,
    IdColumn,
    Model,
    SchemaFile,
    StoreOfRun,
    TextColumn,
    Verbose,
    read_contract,
)
from goodform.errors import RunError, UsageError
from goodform.settings import load_settings

if TYPE_CHECKING:
    from goodform.contracts.contract import Contract

_PROGRESS_EVERY_SECONDS = 15


def learn(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="Reviewed runs, or with --gold, documents."),
    ],
    output: Annotated[
        str, typer.Option(metavar="FOLDER", help="A new folder for the contract, or one to resume.")
    ],
    gold: Annotated[
        str | None, typer.Option(metavar="FILE", help='Labels, as lines of {"id", "gold"}.')
    ] = None,
    contract_file: ContractFile = None,
    schema_file: SchemaFile = None,
    model: Model = None,
    minutes: Annotated[float, typer.Option(metavar="N", help="The time that it may take.")] = 30,
    config: Config = None,
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    database: StoreOfRun = None,
    verbose: Verbose = False,
) -> None:
    """Write the next version of a contract, from reviewed runs or labelled documents."""
    from goodform.cli.learning_tables import print_report
    from goodform.learning.learnt_folder import CONTRACT_FILE
    from goodform.pipelines.learning import learn as learning

    if not 0 < minutes < math.inf:
        raise UsageError("--minutes must be a number above 0")
    contract = read_contract(contract_file, schema_file)
    of_run: dict[str, Any] = {}
    if not gold:
        run_contract, of_run = _contract_and_settings_of(inputs)
        contract = contract or run_contract
    if contract is None:
        raise UsageError("give --contract or --schema, to say what the gold file's labels are")
    flags = {
        "model": model,
        "text_column": text_column,
        "id_column": id_column,
        "database": database,
        "verbose": verbose or None,
        # The risk is fitted to audited readings of the text, under the mask.
        **{"audit": True, "method": "constrained", "vision": False},
    }
    from_contract = contract.model_dump(include={"model", "on_absent"}, exclude_none=True)
    settings = load_settings(config, flags, from_contract)
    unset = {name: of_run[name] for name in of_run.keys() - settings.model_fields_set}
    settings = settings.model_copy(update=unset)
    options = learning.LearnOptions(inputs, gold, contract, output, minutes, settings)
    try:
        report = learning.learn(options, _Terminal())
    except KeyboardInterrupt:
        raise RunError("interrupted; run the same command again to resume") from None
    print_report(report)
    print(printable(f"Contract: {path_in_run(output, CONTRACT_FILE)} ({report.contract})"))


def _contract_and_settings_of(runs: list[str]) -> tuple["Contract", dict[str, Any]]:
    """Of the run that began last."""
    from goodform.contracts.contract import validated_contract
    from goodform.pipelines.learning.labelled_documents import manifest_of

    manifests = {run: manifest_of(run) for run in runs}
    latest = max(reversed(runs), key=lambda run: manifests[run].get("started") or "")
    manifest = manifests[latest]
    model = manifest.get("model", {})
    # A model behind an endpoint can't be trained here.
    name = None if model.get("endpoint") else model.get("name")
    recorded = manifest.get("settings", {}) | {"model": name}
    settings = {name: recorded[name] for name in ("model", "on_absent") if recorded.get(name)}
    return validated_contract(manifest["contract"], f"the contract of {latest}"), settings


class _Terminal:
    """Prints a step's progress now and then."""

    def __init__(self) -> None:
        self._printed_at = -math.inf

    def say(self, message: str) -> None:
        say(message)

    def progress(self, message: str, seconds_left: float) -> None:
        if time.monotonic() - self._printed_at >= _PROGRESS_EVERY_SECONDS:
            self._printed_at = time.monotonic()
            left = datetime.timedelta(seconds=round(seconds_left))
            say(f"{message}; up to {left} left." if seconds_left > 0 else f"{message}; over time.")
