"""Shows an evaluation as text."""

from rich.table import Table

from goodform.cli.console import printable
from goodform.cli.text_tables import print_tables, text_table
from goodform.pipelines.evaluation.evaluate import GAPS, Evaluation
from goodform.pipelines.evaluation.metrics import METRICS
from goodform.pipelines.evaluation.statistics import Estimate
from goodform.wording import short_json

_MISTAKES = 10
_VALUE_LENGTH = 40
# The columns of the two tables by field: each metric's name, with its heading.
_VALUE_COLUMNS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "invented": "invented",
    "missed": "missed",
    "item_recall": "item\nrecall",
}
_AUDIT_COLUMNS = {
    "flagged": "flagged",
    "silently_wrong": "silently\nwrong",
    "right_flagged": "right but\nflagged",
    "auroc": "AUROC",
    "evidence_hit_rate": "evidence\nhit rate",
    "agreement": "runs\nagree",
}


def print_evaluation(evaluation: Evaluation) -> None:
    labelled = f", {evaluation.documents:,} with labels" if evaluation.documents else ""
    print(printable(f"{evaluation.run}: {evaluation.records:,} records{labelled}"))
    print_tables(
        _overall_table(evaluation),
        _field_table(evaluation, _VALUE_COLUMNS),
        _field_table(evaluation, _AUDIT_COLUMNS),
        _mistake_table(evaluation),
    )
    if notes := _notes(evaluation):
        print("", *map(printable, notes), sep="\n")


def _overall_table(evaluation: Evaluation) -> Table:
    rows = [
        (name, _number(name, found.value), _interval(name, found), f"{found.n:,}", METRICS[name])
        for name, found in evaluation.overall.items()
    ]
    return text_table(("metric", "value", "95% interval", "of", ""), rows, numeric=range(1, 4))


def _field_table(evaluation: Evaluation, columns: dict[str, str]) -> Table:
    measured = [name for name in columns if name in evaluation.overall]
    if not measured:
        return Table()
    headings = ["field", *(columns[name] for name in measured)]
    rows = [
        [pointer or "/", *(_cell(name, estimates) for name in measured)]
        for pointer, estimates in evaluation.fields.items()
    ]
    return text_table(headings, rows, numeric=range(1, len(headings)))


def _mistake_table(evaluation: Evaluation) -> Table:
    rows = [
        (
            mistake.id[-_VALUE_LENGTH:],
            mistake.pointer,
            short_json(mistake.value, _VALUE_LENGTH),
            short_json(mistake.gold, _VALUE_LENGTH),
            "yes" if mistake.flagged else "no",
        )
        for mistake in evaluation.mistakes[:_MISTAKES]
    ]
    return text_table(("first mistakes", "field", "value", "gold", "flagged"), rows)


def _notes(evaluation: Evaluation) -> list[str]:
    notes = list(evaluation.warnings)
    for name, listed in evaluation.gaps.items():
        if listed.count:
            names = ", ".join(listed.examples[:5]) + (", ..." if listed.count > 5 else "")
            notes.append(f"{GAPS[name]}: {listed.count:,} ({names}).")
    return notes


def _cell(name: str, estimates: dict[str, Estimate]) -> str:
    if not (found := estimates.get(name)):
        return "-"
    if name in ("invented", "missed"):
        return f"{round(found.value * found.n):,}/{found.n:,}"
    spread = f" ({found.low or 0:.0%}-{found.high or 0:.0%})".replace("%", "")
    return _number(name, found.value) + (spread if name == "accuracy" else "")


def _number(name: str, value: float) -> str:
    return f"{value:.3f}" if name.startswith(("auroc", "brier", "ece")) else f"{value:.1%}"


def _interval(name: str, estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{_number(name, estimate.low)}-{_number(name, estimate.high)}"
