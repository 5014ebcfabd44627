"""The entry point, which turns errors into one line and an exit code."""

import contextlib
import io
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from goodform.cli.certify import certify
from goodform.cli.check import check
from goodform.cli.console import say
from goodform.cli.doctor import doctor
from goodform.cli.evaluate import evaluate
from goodform.cli.export import export
from goodform.cli.extract import extract
from goodform.cli.forget import ForgetCommand, forget
from goodform.cli.learn import learn
from goodform.cli.openai_batch import openai_batch
from goodform.cli.rescore import rescore
from goodform.cli.review import review
from goodform.cli.serve import serve
from goodform.errors import GoodformError, UsageError, is_disk_full, one_line
from goodform.garbage import collect_garbage_rarely

app = typer.Typer(
    help="Turn documents and prompts into structured data that is valid and audited.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    *(extract, serve, openai_batch, check, evaluate, rescore, review, learn, certify, export),
    doctor,
)
for command in _COMMANDS:
    app.command()(command)
app.command(cls=ForgetCommand)(forget)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"goodform {version('goodform')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_garbage_rarely()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="goodform", standalone_mode=False)
        sys.stdout.flush()
        sys.exit(code)
    except typer.TyperException as cause:
        _fail(one_line(cause.format_message()), 2)
    except GoodformError as cause:
        _fail(one_line(cause), 2 if isinstance(cause, UsageError) else 1)
    except OSError as cause:
        if not is_disk_full(cause):
            raise
        # Otherwise Python would try to write the rest of the output again as it exits.
        with contextlib.suppress(OSError):
            sys.stdout.close()
        _fail(f"can't write {cause.filename or 'the output'}: {cause.strerror}", 1)


def _fail(message: str, code: int) -> None:
    say(f"goodform: {message}")
    sys.exit(code)
