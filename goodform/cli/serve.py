"""goodform serve"""

import contextlib
import socket
import time
from pathlib import Path
from typing import Annotated

import typer

from goodform import cluster
from goodform.cli.console import say
from goodform.cli.options import Config, Model, Verbose
from goodform.deployments.access import is_loopback
from goodform.errors import SettingsError
from goodform.settings import Settings, load_settings

_USUAL_DATABASE = "goodform.sqlite"


def serve(
    model: Model = None,
    config: Config = None,
    host: Annotated[
        str | None, typer.Option(metavar="H", help="Where to listen.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="P", help="The port.", show_default="8000")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Make every reply JSON.")] = False,
    speculate: Annotated[
        bool,
        typer.Option("--speculate", help="Draft the tokens that are easy to guess: faster."),
    ] = False,
    contracts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of contracts for /v1/extract.")
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Where /v1/extract keeps records: a SQLite file, postgresql://, or none.",
            show_default=_USUAL_DATABASE,
        ),
    ] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option(
            "--allow-unauthenticated", help="Serve other machines without GOODFORM_API_KEYS."
        ),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Serve an endpoint for OpenAI, vLLM and Anthropic clients, whose successes are valid."""
    from goodform.deployments.models import plan_models, read_catalogue

    flags = {
        "model": model,
        "host": host,
        "port": port,
        "json_replies": json or None,
        "engine": {"speculate": True} if speculate else None,
        "contracts": contracts,
        "database": database,
        "allow_unauthenticated": allow_unauthenticated or None,
        "verbose": verbose or None,
    }
    settings = load_settings(config, flags)
    if not (is_loopback(settings.host) or settings.api_keys or settings.allow_unauthenticated):
        raise SettingsError(
            f"other machines could reach {settings.host}: set GOODFORM_API_KEYS, "
            "or pass --allow-unauthenticated"
        )
    if not cluster.is_given():
        _check_address(settings)
    models = plan_models(settings)
    read_catalogue(models, settings)
    settings = _with_database(settings)
    needs = {}
    for served in models:
        for note in served.planned.notes():
            say(note)
        needs[served.name] = served.planned.fetch() * served.engine.most_replicas
    cluster.check_private_memory(needs)
    cpus = sum(served.spec.threads * served.engine.most_replicas for served in models)
    with (
        contextlib.suppress(KeyboardInterrupt),
        cluster.connect(max(cpus, 1), verbose=settings.verbose),
    ):
        from goodform.deployments.app import running

        with running(models, settings):
            name = f"[{settings.host}]" if ":" in settings.host else settings.host
            names = ", ".join(served.name for served in models)
            say(f"Serving {names} at http://{name}:{settings.port}/v1. Ctrl-C stops it.")
            if settings.contracts and settings.database:
                say(f"Flagged records wait at http://{name}:{settings.port}/review/.")
            while True:
                time.sleep(1)
    say("Stopped.")


def _with_database(settings: Settings) -> Settings:
    """A given database is opened now, so that a mistake shows before any model loads."""
    location = None if settings.database == "none" else settings.database
    if location:
        from goodform.review import ReviewService

        ReviewService.open(location).close()
    # The gateways of a given cluster may be on any node, and so share no file.
    elif not (settings.database or cluster.is_given()):
        location = _USUAL_DATABASE
    if location and "://" not in location:
        location = str(Path(location).expanduser().resolve())
    return settings.model_copy(update={"database": location})


def _check_address(settings: Settings) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((settings.host, settings.port))
    except (OSError, TypeError) as cause:
        raise SettingsError(f"can't listen on {settings.host}:{settings.port}: {cause}") from None
