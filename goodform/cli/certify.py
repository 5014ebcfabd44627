"""goodform certify"""

import json
from typing import Annotated, Literal

import typer

from goodform.cli.options import Config, Run, StoreOfRun
from goodform.errors import UsageError
from goodform.settings import load_settings
from goodform.wording import counted, parse_share

_NOT_CERTIFIED = 3


def _share(written: str | float) -> float:
    """typer passes a default through here too."""
    try:
        return parse_share(str(written))
    except ValueError:
        raise typer.BadParameter(f"'{written}' is not a share, such as 0.5 or 50%") from None


def certify(
    run: Run,
    max_error: Annotated[
        float,
        typer.Option(
            metavar="RATE", parser=_share, help="The share that may be wrong: 0.02 or 2%."
        ),
    ],
    per: Annotated[
        Literal["document", "field"],
        typer.Option(help="Count documents that have a wrong field, or wrong fields."),
    ] = "document",
    confidence: Annotated[
        float, typer.Option(metavar="SHARE", parser=_share, help="How sure the bound is to be.")
    ] = 0.95,
    gold: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Labels of a random sample, in place of review."),
    ] = None,
    format_name: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
    database: StoreOfRun = None,
    config: Config = None,
) -> None:
    """Bound the error rate of what a run exports, by checking a random sample."""
    from goodform.pipelines.certification import certify as certification

    if not 0 <= max_error < 1:
        raise UsageError("--max-error is a share from 0 to 1, such as 0.02 or 2%")
    if not 0.5 <= confidence < 1:
        raise UsageError("--confidence is a share from 0.5 to 1, such as 0.95 or 95%")
    settings = load_settings(config, {"database": database})
    options = certification.CertifyOptions(run, max_error, per, confidence, gold)
    certificate = certification.certify(options, settings)
    if format_name == "json":
        print(json.dumps(certificate.model_dump(mode="json"), indent=2))
    else:
        verdict = "Certified" if certificate.certified else "Not certified"
        checked = counted(certificate.checked, "document" if gold else per)
        print(f"{verdict} at {max_error * 100:g}%. {certificate.claim}")
        print(f"Checked {checked}, and found {counted(certificate.errors, 'error')}.")
        for line in certificate.advice:
            print(line)
    if not certificate.certified:
        raise typer.Exit(_NOT_CERTIFIED)
