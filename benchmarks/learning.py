"""Runs `goodform learn` on the first rows of a set, and scores the result on rows it never saw.

    python -m benchmarks.learning DATA WORK SET LABELS... [--minutes N] [--model NAME]
    python -m benchmarks.learning DATA WORK --plot FILE

0 labels stands for the schema alone. WORK keeps each contract and its scores, for the plot.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchmarks.accuracy import extract_all
from benchmarks.labelled_sets import SETS, LabelledSet
from goodform.audit.grounding.words import bare
from goodform.contracts.contract import Contract, load_contract
from goodform.documents.document import Document
from goodform.engine.engine import Engine
from goodform.engine.vllm.spec import plan_engine
from goodform.extraction.extractor import DocumentExtractor
from goodform.pipelines.evaluation.scoring import RunScores
from goodform.records.record import Record
from goodform.records.run_folder import records_to_lines, to_lines
from goodform.settings import Settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TESTED = {
    "sroie": LabelledSet("sroie", range(200, 292)),
    "forms": SETS["forms"],
    "cord": replace(SETS["cord"], examples=0),
}
ROWS_OF_THE_LARGE_MODEL = 8
METRICS = ("accuracy", "flagged", "silently_wrong")


def learnt_rows(tested: LabelledSet, count: int) -> LabelledSet:
    rows = [row for row in range(count + len(tested.rows)) if row not in tested.rows]
    return replace(tested, rows=rows[:count])


def learn(labelled: LabelledSet, folder: Path, options: argparse.Namespace) -> float:
    """Returns the minutes that the command took."""
    golds = labelled.golds(options.data)
    rows = (
        {"id": document.id, "text": document.text, "gold": golds[document.id]}
        for document in labelled.documents(options.data)
    )
    labels = folder / "labels.jsonl"
    labels.write_bytes(to_lines(rows))
    schema = options.data / labelled.name / "schema.json"
    arguments = [labels, "--gold", labels, "--schema", schema, "--output", folder / "learnt"]
    arguments += ["--model", options.model, "--minutes", options.minutes]
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "goodform", "learn", *map(str, arguments)], check=True)
    return (time.monotonic() - started) / 60


async def extract(
    contract: Contract, documents: list[Document], model: str
) -> tuple[list[Record], float]:
    """As a job would. Also returns the seconds a document, without the engine's start."""
    settings = Settings(model=model)
    spec, files = plan_engine(settings)
    engine = await Engine.start(spec.only_for(contract.with_adapter, files))
    try:
        return await extract_all(DocumentExtractor(engine, contract, settings), documents)
    finally:
        engine.shutdown()


def scores_of(contract: Contract, records: list[Record], golds: dict[str, Any]) -> dict[str, Any]:
    scores = RunScores(contract.json_schema)
    for record in records:
        scores.add_labelled(record, {"gold": golds[record.id]})
    estimates = scores.overall.estimates()
    return {"documents": len(records), **{name: asdict(estimates[name]) for name in METRICS}}


def measure(count: int, options: argparse.Namespace) -> None:
    tested = TESTED[options.set]
    folder = options.work / f"{tested.name}-{count}-{Path(options.model).name}"
    folder.mkdir(parents=True, exist_ok=True)
    result: dict[str, Any] = {"set": tested.name, "labels": count, "model": options.model}
    contract, golds = tested.contract(options.data), tested.golds(options.data)
    labelled = learnt_rows(tested, count)
    if count:
        result["minutes"] = learn(labelled, folder, options)
        contract = load_contract(folder / "learnt/contract.yaml")
        result["has_adapter"] = bool(contract.with_adapter)
    documents = tested.documents(options.data, options.limit)
    records, result["seconds"] = asyncio.run(extract(contract, documents, options.model))
    (folder / "records.jsonl").write_bytes(records_to_lines(records))
    result["all"] = scores_of(contract, records, golds)
    if tested.name == "sroie":
        shops = {bare(golds[each.id]["company"]) for each in labelled.documents(options.data)}
        unseen = [each for each in records if bare(golds[each.id]["company"]) not in shops]
        result["new_shops"] = scores_of(contract, unseen, golds)
        result["first_rows"] = scores_of(contract, records[:ROWS_OF_THE_LARGE_MODEL], golds)
    (folder / "result.json").write_text(json.dumps(result))
    print(json.dumps(result), flush=True)


def plot(work: Path, model: str, file: Path) -> None:
    from matplotlib.figure import Figure

    results = [json.loads(path.read_bytes()) for path in work.glob("*/result.json")]
    results.sort(key=lambda result: result["labels"])
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    curves = [(name, name, "all") for name in TESTED] + [("sroie, new shops", "sroie", "new_shops")]
    for title, name, rows in curves:
        points = [each for each in results if (each["set"], each["model"]) == (name, model)]
        counts = [each["labels"] for each in points]
        low, right, high = (
            [100 * each[rows]["accuracy"][key] for each in points]
            for key in ("low", "value", "high")
        )
        [line] = axes.plot(counts, right, "o-" if rows == "all" else "o--", label=title)
        axes.fill_between(counts, low, high, color=line.get_color(), alpha=0.08)
    axes.set(xlabel="labelled documents", ylabel="fields right (%), with 95% intervals")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("set", nargs="?", choices=TESTED)
    parser.add_argument("labels", nargs="*", type=int)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--limit", type=int, help="the most rows to score")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    for count in options.labels:
        measure(count, options)
    if options.plot:
        plot(options.work, options.model, options.plot)


if __name__ == "__main__":
    main()
