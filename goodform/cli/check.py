"""goodform check"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from goodform.cli.console import printable

if TYPE_CHECKING:
    from goodform.contracts.lint import LintReport

_POINTERS = 30


def check(
    file: Annotated[Path, typer.Argument(metavar="SCHEMA_OR_CONTRACT", help="JSON or YAML.")],
    against: Annotated[
        Path | None,
        typer.Option(metavar="OLDER", help="List changes from this, and exit 3 if one breaks."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Time the whole compile, with this model's tokenizer."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 3 on a warning too.")] = False,
    format_name: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
) -> None:
    """Show how a schema or contract is enforced, what to improve, and what a change breaks."""
    from goodform.contracts.lint import lint_file

    found = lint_file(file, against, model)
    if format_name == "json":
        print(json.dumps(asdict(found) | {"breaking": bool(found.breaking)}, indent=2))
    else:
        print(*map(printable, _lines(found)), sep="\n")
    if found.breaking or (strict and found.warnings):
        raise typer.Exit(3)


def _lines(found: "LintReport") -> Iterator[str]:
    about = f"contract {found.name}, version {found.version}" if found.version else "schema"
    yield f"{found.file}: {about}"
    yield f"  backend   {found.backend}"
    deferred = f"{', '.join(found.deferred)} (checked after generation, and not by the mask)"
    yield f"  deferred  {deferred if found.deferred else 'none: the mask is exact'}"
    yield f"  compile   {found.compile_seconds * 1000:,.1f} ms ({found.measured})"
    if found.rules:
        yield f"  rules     {', '.join(found.rules)}"

    yield from ("", _count(len(found.warnings), "warning"))
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for warning in found.warnings:
        groups[warning.code, warning.message, warning.advice].append(warning.pointer or "/")
    for (code, message, advice), pointers in groups.items():
        more = f" and {len(pointers) - _POINTERS:,} more" if pointers[_POINTERS:] else ""
        yield f"  {code}: {message}"
        yield f"    at {', '.join(pointers[:_POINTERS])}{more}"
        yield f"    {advice}"

    if found.against:
        yield from ("", f"{_count(len(found.breaking), 'breaking change')} from {found.against}")
        for change in found.changes:
            label = f"breaks {change.breaks}" if change.breaks else "compatible"
            place = f"{change.pointer}: " if change.pointer else ""
            yield f"  {label:<16}  {place}{change.message} [{change.code}]"


def _count(number: int, noun: str) -> str:
    return f"{number or 'No'} {noun}{'s' * (number != 1)}"
