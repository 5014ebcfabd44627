"""goodform forget"""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from goodform.cli.console import printable
from goodform.cli.options import Config
from goodform.errors import RunError, UsageError
from goodform.settings import load_settings
from goodform.wording import counted


class ForgetCommand(TyperCommand):
    """Reads `--id a b` as `--id a --id b`, since an option takes only one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt_out: list[str] = []
        for word in args:
            if not word.startswith("-") and _ends_with_an_id(spelt_out):
                spelt_out.append("--id")
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


def _ends_with_an_id(words: list[str]) -> bool:
    return words[-2:-1] == ["--id"] or bool(words and words[-1].startswith("--id="))


def forget(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run folder, local or s3://.")
    ] = None,
    *,
    ids: Annotated[
        list[str], typer.Option("--id", metavar="ID...", help="The ids of the documents.")
    ],
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="An endpoint's store. With RUN, the run's, if it is on a server or has moved.",
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Delete documents for good from a run, or from an endpoint's store."""
    database = load_settings(config, {"database": database}).database
    from goodform.pipelines.forgetting.forget import forget_in_run
    from goodform.pipelines.forgetting.online import forget_online

    try:
        if run is not None:
            forgotten = forget_in_run(run, ids, database)
        elif database and database != "none":
            forgotten = forget_online(database, ids)
        else:
            raise UsageError("give RUN before --id, or --database for an endpoint's records")
    except KeyboardInterrupt:
        raise RunError("interrupted; run the same command again to finish") from None
    if forgotten.records:
        print(f"Forgot {counted(forgotten.records, 'record')}.")
    else:
        print("The records were forgotten already.")
    print("This command can't reach:")
    for sentence in forgotten.out_of_reach:
        print(printable(f"- {sentence}"))
