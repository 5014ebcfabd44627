"""Shows an evaluation as text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from goodform.cli.console import printable
from goodform.pipelines.evaluation.evaluate import GAPS, Evaluation
from goodform.pipelines.evaluation.metrics import METRICS
from goodform.pipelines.evaluation.statistics import Estimate
from goodform.wording import short_json

_MISTAKES = 10
_VALUE_LENGTH = 40
_VALUES = {
    **{"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"},
    **{"invented": "invented", "missed": "missed", "item_recall": "item\nrecall"},
}
_AUDIT = {
    **{"flagged": "flagged", "silently_wrong": "silently\nwrong"},
    **{"right_flagged": "right but\nflagged", "auroc": "AUROC"},
    **{"evidence_hit_rate": "evidence\nhit rate", "agreement": "runs\nagree"},
}


def print_evaluation(evaluation: Evaluation) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 140

    def show(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: range) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for n, heading in enumerate(headings):
            table.add_column(heading, overflow="fold", justify="right" if n in numbers else "left")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        if table.row_count:
            console.print("", table)

    labelled = f", {evaluation.documents:,} with labels" if evaluation.documents else ""
    print(printable(f"{evaluation.run}: {evaluation.records:,} records{labelled}"))
    show(
        ("metric", "value", "95% interval", "of", ""),
        (
            (
                name,
                _number(name, found.value),
                _interval(name, found),
                f"{found.n:,}",
                METRICS[name],
            )
            for name, found in evaluation.overall.items()
        ),
        range(1, 4),
    )
    for columns in (_VALUES, _AUDIT):
        if shown := [name for name in columns if name in evaluation.overall]:
            headings = ["field", *(columns[name] for name in shown)]
            rows = (
                [at or "/", *(_cell(name, own) for name in shown)]
                for at, own in evaluation.fields.items()
            )
            show(headings, rows, range(1, len(headings)))
    show(
        ("first mistakes", "field", "value", "gold", "flagged"),
        (
            (
                m.id[-_VALUE_LENGTH:],
                m.pointer,
                short_json(m.value, _VALUE_LENGTH),
                short_json(m.gold, _VALUE_LENGTH),
                "yes" if m.flagged else "no",
            )
            for m in evaluation.mistakes[:_MISTAKES]
        ),
        range(0),
    )
    notes = list(evaluation.warnings)
    for name, listed in evaluation.gaps.items():
        if listed.count:
            names = ", ".join(listed.examples[:5]) + (", ..." if listed.count > 5 else "")
            notes.append(f"{GAPS[name]}: {listed.count:,} ({names}).")
    if notes:
        print("", *map(printable, notes), sep="\n")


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
