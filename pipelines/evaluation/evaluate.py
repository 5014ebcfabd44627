"""Evaluates a run folder."""

from collections import Counter
from dataclasses import asdict, dataclass

from goodform.errors import InputError
from goodform.pipelines.evaluation.gold import Gold
from goodform.pipelines.evaluation.metrics import FIELD_METRICS, METRICS
from goodform.pipelines.evaluation.scoring import CountWithExamples, Mistake, RunScores, as_gold
from goodform.pipelines.evaluation.statistics import Estimate, RiskBand
from goodform.records.run_folder import Json, RunFolder, caveats
from goodform.storage import storage_path

_PATIENCE_SECONDS = 60

GAPS = {
    "records_without_gold": "Records with no gold row, which are not counted",
    "gold_without_record": "Gold rows with no record, which are not counted",
    "repeated_in_run": "Ids that several records share, each of which is counted",
    "repeated_in_gold": "Ids that several gold rows share, where the text or else the last decides",
    "not_in_schema": "Fields in gold that the schema lacks, which are not counted",
    "left_out_of_gold": "Fields that gold rows leave out, and so don't label (absent is null)",
    "respelt": "Fields that gold seems only to spell otherwise, which counts as wrong",
    "forgotten": "Records that were forgotten, which are not counted",
    "only_in_first_run": "Records that the second run lacks",
    "only_in_second_run": "Records that only the second run has",
}


@dataclass(frozen=True)
class Evaluation:
    run: str
    manifest: Json
    records: int
    documents: int
    """Records that were compared with gold."""
    overall: dict[str, Estimate]
    fields: dict[str, dict[str, Estimate]]
    counts: dict[str, int]
    calibration: list[RiskBand]
    gaps: dict[str, CountWithExamples]
    """By the keys of GAPS."""
    mistakes: list[Mistake]
    warnings: list[str]

    @property
    def accuracy(self) -> float | None:
        """None where there was no gold."""
        return self.overall["accuracy"].value if "accuracy" in self.overall else None

    def to_json(self) -> Json:
        report = asdict(self)
        manifest = report.pop("manifest")
        contract = manifest.get("contract") or {}
        contract_id = {key: contract.get(key) for key in ("name", "version")}
        # A metric that could not be measured is listed as null.
        report["overall"] = dict.fromkeys(METRICS) | report["overall"]
        report["fields"] = {
            name: dict.fromkeys(FIELD_METRICS) | estimates
            for name, estimates in report["fields"].items()
        }
        return {"run": self.run, "contract": contract_id, "model": manifest.get("model"), **report}


def evaluate_run(run: str, gold: str | None, against: str | None = None) -> Evaluation:
    """Raises InputError. `against` is a second run, for the agreement between the two."""
    warnings: list[str] = []
    folder, manifest = _open(run, warnings)
    schema = folder.schema()
    labels = Gold.of([]) if gold is None else Gold.read(gold)
    labels.refuse_stray_text(schema)
    second = Gold.of([])
    if against is not None:
        second_folder, _ = _open(against, warnings)
        second = as_gold(second_folder.records())
    for rows in (labels, second):
        rows.pin(folder.records())

    scores = RunScores(schema)
    gaps = {name: CountWithExamples() for name in GAPS}
    used: set[int] = set()
    # Has the id of every record with a gold row, and counts those not matched by their source.
    ids: Counter[str] = Counter()
    of_forgotten: set[int] = set()
    records = 0
    for record in folder.records():
        records += 1
        row, other = labels.row_for(record), second.row_for(record)
        used.update(id(each) for each in (row, other) if each)
        if record.status == "forgotten":
            gaps["forgotten"].add(record.id)
            if row:
                of_forgotten.add(id(row))
            continue
        if row:
            ids[record.id] += 0 if row.get("source") == record.source else 1
            scores.add_labelled(record, row)
        elif gold:
            gaps["records_without_gold"].add(record.id)
        if other and other["gold"].status == "forgotten":
            gaps["forgotten"].add(record.id)
        elif other:
            scores.add_second_answer(record, other["gold"])
        elif against:
            gaps["only_in_first_run"].add(record.id)

    # A row that a later one replaces is reported as repeated, and not also as missing.
    replaced = {name for name in labels.repeated_ids() if name in ids}
    unmatched = [row["id"] for row in labels.rows if id(row) not in used]
    missing = [name for name in unmatched if name not in replaced]
    gaps |= {
        "gold_without_record": CountWithExamples.of(missing),
        "repeated_in_run": CountWithExamples.of(name for name, count in ids.items() if count > 1),
        "repeated_in_gold": CountWithExamples.of(labels.repeated_ids()),
        "not_in_schema": CountWithExamples.of(scores.undeclared),
        "left_out_of_gold": CountWithExamples.of(scores.unlabelled()),
        "respelt": CountWithExamples.of(scores.respelt),
        "only_in_second_run": CountWithExamples.of(
            row["id"] for row in second.rows if id(row) not in used
        ),
    }
    if not records:
        raise InputError(f"{folder} has no records")
    if gold and of_forgotten and not ids:
        raise InputError(f"the only records of {folder} that {gold} labels were forgotten")
    if gold and not scores.documents:
        raise InputError(_nothing_in_common(gold, gaps, matched=bool(ids)))
    if against and gaps["only_in_first_run"].count == records:
        raise InputError(f"{run} and {against} have no id in common")
    if labels.unlabelled:
        warnings.append(f"Gold rows whose 'gold' is empty are left out: {labels.unlabelled:,}.")

    overall = scores.overall.estimates()
    if total := len(labels.rows) - len(of_forgotten):
        overall["coverage"] = Estimate(1 - len(missing) / total, None, None, total)
    counts = {name: scores.overall.hits(name) for name in ("invented", "missed", "silently_wrong")}
    return Evaluation(
        run=run,
        manifest=manifest,
        records=records,
        documents=scores.documents,
        overall=overall,
        fields={name: totals.estimates() for name, totals in scores.fields.items()},
        counts=counts,
        calibration=scores.overall.bands(),
        gaps=gaps,
        mistakes=sorted(scores.mistakes, key=lambda mistake: mistake.flagged),
        warnings=warnings,
    )


def _nothing_in_common(gold: str, gaps: dict[str, CountWithExamples], *, matched: bool) -> str:
    if matched:
        names = ", ".join(gaps["not_in_schema"].examples[:5]) or "none"
        return f"{gold} labels none of the run's fields (it labels: {names})"
    in_run = [*gaps["records_without_gold"].examples, *gaps["forgotten"].examples][0]
    in_gold = gaps["gold_without_record"].examples[0]
    return (
        f"{gold} has no id in common with the run: its first is {in_gold!r}, the run's {in_run!r}"
    )


def _open(run: str, warnings: list[str]) -> tuple[RunFolder, Json]:
    folder = RunFolder(storage_path(run, _PATIENCE_SECONDS))
    manifest = folder.required_manifest()
    if manifest.get("kind") == "openai-batch":
        raise InputError(f"{folder} is an openai-batch run, which has no fields to evaluate")
    warnings += (f"{run}: its {caveat}." for caveat in caveats(manifest))
    return folder, manifest
