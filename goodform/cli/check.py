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
    file: Annotated[
        Path,
        typer.Argument(
            metavar="SCHEMA_OR_CONTRACT", help="JSON or YAML, or a pydantic class as module:Name."
        ),
    ],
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

    report = lint_file(file, against, model)
    if format_name == "json":
        print(json.dumps(asdict(report) | {"breaking": bool(report.breaking)}, indent=2))
    else:
        print(*map(printable, _lines(report)), sep="\n")
    if report.breaking or (strict and report.warnings):
        raise typer.Exit(3)


def _lines(report: "LintReport") -> Iterator[str]:
    about = f"contract {report.name}, version {report.version}" if report.version else "schema"
    yield f"{report.file}: {about}"
    yield f"  backend   {report.backend}"
    deferred = f"{', '.join(report.deferred)} (checked after generation, and not by the mask)"
    yield f"  deferred  {deferred if report.deferred else 'none: the mask is exact'}"
    yield f"  compile   {report.compile_seconds * 1000:,.1f} ms ({report.measured})"
    if report.rules:
        yield f"  rules     {', '.join(report.rules)}"

    yield from ("", _count(len(report.warnings), "warning"))
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for warning in report.warnings:
        groups[warning.code, warning.message, warning.advice].append(warning.pointer or "/")
    for (code, message, advice), pointers in groups.items():
        more = f" and {len(pointers) - _POINTERS:,} more" if len(pointers) > _POINTERS else ""
        yield f"  {code}: {message}"
        yield f"    at {', '.join(pointers[:_POINTERS])}{more}"
        yield f"    {advice}"

    if report.against:
        yield from ("", f"{_count(len(report.breaking), 'breaking change')} from {report.against}")
        for change in report.changes:
            label = f"breaks {change.breaks}" if change.breaks else "compatible"
            place = f"{change.pointer}: " if change.pointer else ""
            yield f"  {label:<16}  {place}{change.message} [{change.code}]"


def _count(number: int, noun: str) -> str:
    if number == 0:
        return f"No {noun}s"
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
