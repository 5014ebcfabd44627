"""Flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goodform.errors import UsageError

if TYPE_CHECKING:
    from goodform.contracts.contract import Contract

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
ContractFile = Annotated[
    str | None,
    typer.Option("--contract", metavar="FILE", help="A schema with instructions and examples."),
]
SchemaFile = Annotated[
    str | None,
    typer.Option(
        "--schema", metavar="FILE", help="A JSON Schema, or a pydantic class as module:Name."
    ),
]
TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The documents' column.", show_default="text")
]
IdColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The ids' column.", show_default="id")
]


def read_contract(contract_file: str | None, schema_file: str | None) -> "Contract | None":
    from goodform.contracts.contract import contract_from_schema, load_contract

    if contract_file and schema_file:
        raise UsageError("give --contract or --schema, not both")
    if contract_file:
        return load_contract(contract_file)
    return contract_from_schema(schema_file) if schema_file else None
