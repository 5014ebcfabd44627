"""goodform serve"""

import contextlib
import ipaddress
import socket
import time
from typing import Annotated

import typer

from goodform.cli.console import say
from goodform.cli.options import Config, Model, Verbose
from goodform.errors import SettingsError
from goodform.settings import Settings, load_settings


def serve(
    model: Model = None,
    config: Config = None,
    host: Annotated[
        str | None, typer.Option(metavar="H", help="Where to listen.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="P", help="The port.", show_default="8000")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Serve an OpenAI-compatible endpoint whose successes are always valid."""
    from goodform import cluster
    from goodform.engine.spec import plan_engine

    flags = {"model": model, "host": host, "port": port, "verbose": verbose or None}
    settings = load_settings(config, flags)
    if not cluster.is_given():
        _check_address(settings)
    spec, files = plan_engine(settings)
    say(f"Fetching {spec.name}, if it is not here yet.")
    spec.fetch_weights(files)
    cluster.check_private_memory(spec, files, settings.engine.least_replicas)
    say(f"Starting the engine on the {spec.device.upper()}.")
    cpus = spec.threads * settings.engine.least_replicas
    with contextlib.suppress(KeyboardInterrupt), cluster.connect(cpus, verbose=settings.verbose):
        from goodform.deployments.app import running

        with running(spec, settings):
            name = f"[{settings.host}]" if ":" in settings.host else settings.host
            say(f"Serving {spec.name} at http://{name}:{settings.port}/v1. Ctrl-C stops it.")
            while True:
                time.sleep(1)
    say("Stopped.")


def _check_address(settings: Settings) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((settings.host, settings.port))
            address = ipaddress.ip_address(probe.getsockname()[0])
    except (OSError, TypeError) as cause:
        raise SettingsError(f"can't listen on {settings.host}:{settings.port}: {cause}") from None
    if not address.is_loopback:
        say("Warning: the endpoint has no authentication, and other machines can reach it.")
