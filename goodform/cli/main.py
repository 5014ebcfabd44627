"""The entry point, which turns errors into one line and an exit code."""

import io
import os
import signal
import sys

import typer

from goodform.cli.console import say
from goodform.cli.export import export
from goodform.cli.extract import extract
from goodform.cli.openai_batch import openai_batch
from goodform.cli.serve import serve
from goodform.errors import GoodformError, UsageError, one_line

app = typer.Typer(
    help="Turn documents and prompts into structured data that is valid and audited.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(extract)
app.command()(serve)
app.command()(openai_batch)
app.command()(export)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="goodform", standalone_mode=False))
    except typer.TyperException as cause:
        _fail(one_line(cause.format_message()), 2)
    except GoodformError as cause:
        _fail(one_line(cause), 2 if isinstance(cause, UsageError) else 1)


def _fail(message: str, code: int) -> None:
    say(f"goodform: {message}")
    sys.exit(code)
