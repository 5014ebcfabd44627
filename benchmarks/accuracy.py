"""Extracts the held-back rows of the labelled sets, and prints accuracy and time.

    python -m benchmarks.accuracy DATA RECORDS [SET...] [--model NAME] [--prompting whole]

DATA holds a folder for each set. The records go to the folder RECORDS, for `benchmarks.weights`.
"""

import argparse
import asyncio
import time
from collections import Counter
from pathlib import Path

from benchmarks.labelled_sets import SETS, LabelledSet, is_right
from goodform.documents.document import Document
from goodform.engine.engine import Engine
from goodform.engine.language_model import LanguageModel
from goodform.engine.vllm.spec import SMALL_CPU_MODEL, plan_engine
from goodform.extraction.extractor import DocumentExtractor
from goodform.records.record import Record
from goodform.records.run_folder import records_to_lines
from goodform.settings import Settings, load_settings

DOCUMENTS_AT_ONCE = 12


async def extract_all(
    extractor: DocumentExtractor, documents: list[Document]
) -> tuple[list[Record], float]:
    """Also returns the seconds a document."""
    slots = asyncio.Semaphore(DOCUMENTS_AT_ONCE)

    async def extract(document: Document) -> Record:
        async with slots:
            return await extractor.extract(document)

    started = time.monotonic()
    records = await asyncio.gather(*map(extract, documents))
    return records, (time.monotonic() - started) / len(records)


async def extract_set(
    model: LanguageModel, settings: Settings, labelled: LabelledSet, options: argparse.Namespace
) -> None:
    documents = labelled.documents(options.data, options.limit)
    extractor = DocumentExtractor(model, labelled.contract(options.data), settings)
    records, seconds = await extract_all(extractor, documents)
    (options.records / f"{labelled.name}.jsonl").write_bytes(records_to_lines(records))
    golds = labelled.golds(options.data)
    right: Counter[str] = Counter()
    for record in records:
        for name, gold in golds[record.id].items():
            right[name] += not record.error and is_right(record.data.get(name), gold)
    share = right.total() / len(right) / len(records)
    print(f"{labelled.name}: {share:.1%} right, {seconds:.1f} s a document", flush=True)
    print(f"  of {len(records)}: {dict(right)}", flush=True)


async def extract_sets(options: argparse.Namespace) -> None:
    flags = {"model": options.model, "prompting": options.prompting}
    settings = load_settings(options.config, flags)
    engine = await Engine.start(plan_engine(settings)[0])
    try:
        for name in options.sets or SETS:
            await extract_set(engine, settings, SETS[name], options)
    finally:
        engine.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("sets", nargs="*", help=f"of {', '.join(SETS)}")
    parser.add_argument("--model", default=SMALL_CPU_MODEL)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--prompting")
    parser.add_argument("--limit", type=int, help="the most rows of each set")
    options = parser.parse_args()
    options.records.mkdir(parents=True, exist_ok=True)
    asyncio.run(extract_sets(options))


if __name__ == "__main__":
    main()
