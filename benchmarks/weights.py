"""Fits the audit's default weights, and scores each set with weights that were fitted without it.

    python -m benchmarks.weights DATA RECORDS

RECORDS is the folder that `benchmarks.accuracy` wrote. No model runs.
"""

import argparse
import json
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.labelled_sets import SETS, LabelledSet, is_right
from goodform.audit.auditor import Auditor
from goodform.audit.calibration import Signals, fit, risk_of
from goodform.audit.signals.registry import SIGNALS
from goodform.audit.signals.signal import Outright
from goodform.contracts.calibration import Calibration
from goodform.extraction.synthetic_examples import prompt_examples
from goodform.pipelines.evaluation.statistics import auroc
from goodform.records import record_json
from goodform.records.record import Record
from goodform.schema import json_pointer

# These hold the same receipts, so they are left out together.
TWINS = [{"sroie", "scans"}, {"cord", "items"}]
# A weight starts from this size and its sign, so that no earlier fit reaches a left-out set.
PRIOR_SIZE = 1.5
# With fewer cases than this, a signal keeps the weight that judgement gave it.
FEWEST_CASES = 20
# These are set by judgement and never fitted: those that flag outright, and those on which it
# rests that a plain value passes, and that a misread or doubly labelled one does not.
HELD = {name for name, signal in SIGNALS.items() if signal.outright is not Outright.NEVER}
HELD -= {"partly_read"}
HELD |= {"base", "boolean", "low_ocr_confidence", "own_label", "several_labelled"}


@dataclass(frozen=True)
class Case:
    """A top-level field of one document. A list is one field, as risky as its riskiest part."""

    document: int
    is_wrong: bool
    is_flagged_outright: bool
    parts: list[tuple[Signals, bool]]
    """For each pointer in it, the signals and whether that value is wrong."""

    def risk(self, weights: dict[str, float]) -> float:
        calibration = Calibration(weights=weights)
        return max(risk_of(signals, calibration) for signals, _ in self.parts)


def cases_of(labelled: LabelledSet, data: Path, records: Path) -> Iterator[Case]:
    contract, golds = labelled.contract(data), labelled.golds(data)
    # No risk reaches this threshold, which leaves the flags that don't depend on weights.
    auditor = Auditor(
        contract, "allow", Calibration(threshold=2), prompt_examples(contract, "auto")
    )
    lines = (records / f"{labelled.name}.jsonl").read_bytes().splitlines()
    for number, record in enumerate(map(record_json.from_json, map(json.loads, lines))):
        if record.error:
            continue
        audit = auditor.judge(
            record.document,
            record.data,
            record.fields,
            audited=True,
            spans_are_known=bool(record.chunks),
        )
        gold = golds[record.id]
        for name in gold:
            pointers = [p for p in audit.fields if json_pointer.steps(p)[0] == name]
            parts = [
                (_without_field_bias(audit.signals[p]), _is_wrong(record, gold, p))
                for p in pointers
            ]
            is_flagged = any(audit.fields[pointer].flagged for pointer in pointers)
            yield Case(number, not is_right(record.data[name], gold[name]), is_flagged, parts)


def _without_field_bias(signals: Signals) -> Signals:
    return {name: strength for name, strength in signals.items() if name in SIGNALS}


def _is_wrong(record: Record, gold: Any, pointer: str) -> bool:
    """An item may stand anywhere in its list. The list itself is wrong if its length is."""
    value = json_pointer.find(record.data, pointer)
    name, *steps = json_pointer.steps(pointer)
    if isinstance(value, list):
        return len(value) != len(gold[name] or ())
    if not steps:
        return not is_right(value, gold[name])
    member = json_pointer.join(steps[1:])
    return not any(is_right(value, json_pointer.find(item, member)) for item in gold[name] or ())


def fitted(cases: Sequence[Case], dropped: Set[str] = frozenset()) -> dict[str, float]:
    parts = [
        ({name: strength for name, strength in signals.items() if name not in dropped}, is_wrong)
        for case in cases
        for signals, is_wrong in case.parts
    ]
    priors = {name: _prior(name, dropped) for name in SIGNALS}
    return fit(parts, priors, HELD)


def _prior(name: str, dropped: Set[str]) -> float:
    if name in dropped:
        return 0.0
    weight = SIGNALS[name].weight
    return weight if name in HELD else math.copysign(PRIOR_SIZE, weight)


def left_out_risks(
    by_set: Mapping[str, list[Case]], dropped: Set[str] = frozenset()
) -> dict[str, list[float]]:
    risks = {}
    for name, cases in by_set.items():
        unseen = next((twins for twins in TWINS if name in twins), {name})
        seen = [case for other in by_set.keys() - unseen for case in by_set[other]]
        weights = fitted(seen, dropped)
        risks[name] = [case.risk(weights) for case in cases]
    return risks


def log_loss(by_set: Mapping[str, list[Case]], dropped: Set[str]) -> float:
    """On the left-out sets, each of which counts alike."""
    return statistics.mean(
        statistics.mean(
            -math.log(risk if case.is_wrong else 1 - risk)
            for case, risk in zip(by_set[name], risks, strict=True)
        )
        for name, risks in left_out_risks(by_set, dropped).items()
    )


def report(name: str, cases: Sequence[Case], risks: Sequence[float]) -> None:
    threshold = Calibration().threshold
    wrong = [case.is_wrong for case in cases]
    flagged = [
        c.is_flagged_outright or risk >= threshold for c, risk in zip(cases, risks, strict=True)
    ]
    outcomes = Counter(zip(wrong, flagged, strict=True))
    area = auroc(risks, wrong, [case.document for case in cases])
    ranking = f"{area.value:.2f} ({area.low or 0:.2f} to {area.high or 1:.2f})" if area else "none"
    print(
        f"{name}: {wrong.count(False) / len(cases):.1%} of {len(cases)} right, AUROC {ranking}, "
        f"{outcomes[True, False] / len(cases):.1%} wrong and unflagged, "
        f"{outcomes[False, True] / max(wrong.count(False), 1):.1%} of the right ones flagged"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("records", type=Path)
    options = parser.parse_args()
    by_set = {
        name: list(cases_of(labelled, options.data, options.records))
        for name, labelled in SETS.items()
        if (options.records / f"{name}.jsonl").exists()
    }
    everything = [case for cases in by_set.values() for case in cases]
    counts = Counter(name for case in everything for signals, _ in case.parts for name in signals)
    dropped = {name for name, signal in SIGNALS.items() if not signal.weight}
    for name, risks in left_out_risks(by_set, dropped).items():
        report(name, by_set[name], risks)
    print("\nsignal, cases, weight, and how much worse the left-out log loss is without it")
    weights, loss = fitted(everything, dropped), log_loss(by_set, dropped)
    for name, count in counts.most_common():
        if count >= FEWEST_CASES and name not in HELD:
            change = log_loss(by_set, dropped ^ {name}) - loss
            gain = -change if name in dropped else change
            print(f"{name}: {count}, {weights[name]:.1f}, {gain:+.4f}")


if __name__ == "__main__":
    main()
