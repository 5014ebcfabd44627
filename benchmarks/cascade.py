"""Compares a small model, a larger one, and the larger reading only what the small one flagged.

    python -m benchmarks.cascade DATA RECORDS [SET...] [--limit N]

DATA holds a folder for each set. The records go to the folder RECORDS.
"""

import argparse
import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from benchmarks.labelled_sets import SETS, is_right
from goodform.engine.engine import Engine
from goodform.engine.vllm.spec import DEFAULT_MODELS, SMALL_CPU_MODEL, plan_extraction_engine
from goodform.extraction.escalation import Escalator, marked_for_escalation
from goodform.extraction.extractor import DocumentExtractor
from goodform.records.record import Record
from goodform.records.run_folder import records_to_lines
from goodform.schema import json_pointer
from goodform.settings import Settings

DOCUMENTS_AT_ONCE = 16

Result = tuple[list[Record], float]


@contextlib.asynccontextmanager
async def engine_of(model: str) -> AsyncIterator[Engine]:
    """A new one for each side, so that no side finds another's prompts and drafts."""
    engine = await Engine.start(plan_extraction_engine(Settings(model=model))[0])
    try:
        yield engine
    finally:
        engine.shutdown()


async def timed(work: Callable[[Any], Awaitable[Record]], items: list[Any]) -> Result:
    slots = asyncio.Semaphore(DOCUMENTS_AT_ONCE)

    async def do(item: Any) -> Record:
        async with slots:
            return await work(item)

    started = time.monotonic()
    records = await asyncio.gather(*map(do, items))
    return records, time.monotonic() - started


async def alone(model: str, options: argparse.Namespace) -> dict[str, Result]:
    results = {}
    async with engine_of(model) as engine:
        for name in options.sets:
            extractor = DocumentExtractor(engine, SETS[name].contract(options.data), Settings())
            documents = SETS[name].documents(options.data, options.limit)
            results[name] = await timed(extractor.extract, documents)
    return results


async def cascade(first: dict[str, Result], options: argparse.Namespace) -> dict[str, Result]:
    results = {}
    async with engine_of(options.large) as engine:
        for name, (records, first_seconds) in first.items():
            escalator = Escalator(engine, SETS[name].contract(options.data), Settings())
            marked = [marked_for_escalation(record, options.large) for record in records]
            escalated, seconds = await timed(
                escalator.escalate, [each for each in marked if each.escalation]
            )
            results[name] = (
                [*escalated, *(each for each in marked if not each.escalation)],
                first_seconds + seconds,
            )
    return results


def row(result: Result, golds: dict[str, Any]) -> str:
    records, seconds = result
    fields = []
    for record in records:
        flagged = {json_pointer.steps(pointer)[0] for pointer in record.flagged}
        for name, gold in golds[record.id].items():
            right = not record.error and is_right(record.data.get(name), gold)
            fields.append((right, bool(record.error) or name in flagged))
    shares = (
        sum(right for right, _ in fields),
        sum(flagged for _, flagged in fields),
        sum(not (right or flagged) for right, flagged in fields),
    )
    cells = [f"{count / len(fields):.1%}" for count in shares]
    with_a_flag = sum(record.status != "ok" for record in records) / len(records)
    return " | ".join([*cells, f"{with_a_flag:.0%}", f"{seconds:.0f}"])


async def compare(options: argparse.Namespace) -> None:
    small = await alone(options.small, options)
    sides = {"small": small, "cascade": await cascade(small, options)}
    sides["large"] = await alone(options.large, options)
    print("| set | side | right | flagged | wrong and not flagged | documents flagged | seconds |")
    for name in options.sets:
        for side, results in sides.items():
            print(f"| {name} | {side} | {row(results[name], SETS[name].golds(options.data))} |")
            path = options.records / f"{name}-{side}.jsonl"
            path.write_bytes(records_to_lines(results[name][0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("sets", nargs="*", default=["e2e", "cord"], help=f"of {', '.join(SETS)}")
    parser.add_argument("--small", default=SMALL_CPU_MODEL)
    parser.add_argument("--large", default=DEFAULT_MODELS["cpu"])
    parser.add_argument("--limit", type=int, default=30, help="the most rows of each set")
    options = parser.parse_args()
    options.records.mkdir(parents=True, exist_ok=True)
    asyncio.run(compare(options))


if __name__ == "__main__":
    main()
