"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A hub name or a folder. The default depends on the device."),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show the logs of Ray and vLLM.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run folder, local or s3://.")]
StoreOfRun = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The run's review store, if it is on a server or has moved."),
]
