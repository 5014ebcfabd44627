"""Shows what `learn` measured as text."""

from goodform.cli.console import printable
from goodform.cli.text_tables import print_tables, text_table
from goodform.pipelines.evaluation.statistics import Estimate
from goodform.pipelines.learning.report import Change, LearningReport
from goodform.wording import counted

_TRIALS = {
    "run": "the reviewed run",
    "before": "the contract as it was",
    "examples": "with examples",
    "adapter": "with examples and an adapter",
}
_FLAGS = {"flagged": "flagged", "silently_wrong": "wrong and not flagged"}


def print_report(report: LearningReport) -> None:
    how = "each by what the others teach" if report.is_cross_validated else "which were kept back"
    documents = counted(report.documents, "labelled document")
    print(printable(f"Measured {report.model} on {report.measured} of {documents}, {how}."))
    trials = [
        (_TRIALS[name], _share(estimate), "kept" if name == report.kept else "")
        for name, estimate in report.accuracy.items()
    ]
    overall = Change(before=report.accuracy.get("before"), after=report.accuracy.get(report.kept))
    changes = {
        **{f"{pointer or '/'} right": change for pointer, change in report.fields.items()},
        "all fields right": overall,
        **{_FLAGS[name]: change for name, change in report.flags.items()},
    }
    rows = [(name, _share(change.before), _share(change.after)) for name, change in changes.items()]
    print_tables(
        text_table(("trial", "fields right (95% interval)", ""), trials, numeric=[1]),
        text_table(("fields", "before", "after"), rows, numeric=[1, 2]),
    )
    print("", *map(printable, [*report.notes, *_cautions(report, overall)]), sep="\n")


def _cautions(report: LearningReport, overall: Change) -> list[str]:
    cautions = []
    if report.partly_labelled:
        cautions.append(
            f"{report.partly_labelled} of the measured documents were checked only in part. If "
            "those were the flagged fields, other fields are right more often."
        )
    before, after = overall.before, overall.after
    if report.kept == "before":
        cautions.append("Nothing helped. The new version keeps the labels for the next round.")
    elif before and after and after.value <= (before.high or 1):
        cautions.append("The gain is within the interval, so it may be chance. More labels tell.")
    return cautions


def _share(estimate: Estimate | None) -> str:
    if not estimate:
        return "-"
    return (
        f"{estimate.value:.1%} ({100 * (estimate.low or 0):.0f}-{100 * (estimate.high or 0):.0f})"
    )
