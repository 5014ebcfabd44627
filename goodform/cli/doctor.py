"""goodform doctor"""

from typing import TYPE_CHECKING

from goodform.cli.console import printable
from goodform.cli.options import Config, Model
from goodform.errors import RunError
from goodform.settings import load_settings

if TYPE_CHECKING:
    from goodform.pipelines.doctor.finding import Finding


def doctor(model: Model = None, config: Config = None) -> None:
    """Check that this machine can run a model under the mask and the audit."""
    from goodform.pipelines.doctor.examination import examine

    settings = load_settings(config, {"model": model})
    try:
        has_passed = examine(settings, _print)
    except KeyboardInterrupt:
        raise RunError("interrupted") from None
    if not has_passed:
        raise RunError("a check failed; follow its remedy, and run this again")
    print("Every check passed.")


def _print(finding: "Finding") -> None:
    outcome = "FAILED" if finding.remedy else "passed"
    print(printable(f"{outcome}  {finding.check:<12} {finding.seen}"), flush=True)
    if finding.remedy:
        print(printable(f"{'':8}{'remedy':<12} {finding.remedy}"), flush=True)
