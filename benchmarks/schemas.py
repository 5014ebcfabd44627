"""Scores goodform, plain xgrammar and plain llguidance on schemas with labelled instances.

    python benchmarks/schemas.py FILE.jsonl...

A schema passes if it compiles, every valid instance can be generated, and no invalid one can
succeed. Each engine runs on one thread, in a process of its own that is replaced if it hangs.
"""

import argparse
import functools
import itertools
import json
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import xgrammar

from goodform import ConstraintError
from goodform.grammar import Compiler, JsonSchema
from goodform.grammar.backends.llguidance import LlguidanceCompiled
from goodform.grammar.backends.vocabulary import Vocabulary, new_bits
from goodform.grammar.backends.xgrammar import XgrammarCompiled
from goodform.grammar.masks.mask import MaskState
from goodform.model_files import ModelFiles
from goodform.schema.conjunction import branches
from goodform.schema.document import SchemaDocument

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

GrammarEngine = Callable[[Any], tuple[Callable[[], Any], Callable[[str], list[str]]]]
"""From a schema to a maker of matchers and a final validation."""


@dataclass
class SchemaScore:
    compiled: bool = False
    seconds: float = 0.0
    faults: Counter[str] = field(default_factory=Counter)
    mask_seconds: list[float] = field(default_factory=list)


def engines(tokenizer: Any, vocabulary: Vocabulary) -> dict[str, GrammarEngine]:
    ours = Compiler.for_model(MODEL)
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=len(vocabulary.tokens))
    theirs = xgrammar.GrammarCompiler(info, max_threads=1, cache_limit_bytes=512 << 20)
    guided = llguidance.hf.from_tokenizer(tokenizer)

    def goodform(schema: Any) -> Any:
        grammar = ours.compile(JsonSchema(schema, extra_keys="allow"))
        return lambda: MaskState(grammar._mask), grammar.errors

    def plain_xgrammar(schema: Any) -> Any:
        # Its strict mode, which vLLM leaves on, would cost it a tenth of the schemas.
        grammar = theirs.compile_json_schema(json.dumps(schema), strict_mode=False)
        return XgrammarCompiled(grammar).matcher, lambda _: []

    def plain_llguidance(schema: Any) -> Any:
        source = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(schema))
        if (start := llguidance.LLMatcher(guided, source, log_level=0)).is_error():
            raise ValueError(start.get_error())
        return LlguidanceCompiled(start, 0).matcher, lambda _: []

    return {"xgrammar": plain_xgrammar, "llguidance": plain_llguidance, "goodform": goodform}


def in_schema_order(document: SchemaDocument, schemas: list[Any], value: Any) -> list[Any]:
    """The value with its keys ordered as each branch of the schema declares them."""
    if not isinstance(value, dict | list):
        return [value]
    found = {}
    for branch in branches(document, schemas)[:16]:
        if isinstance(value, list):
            items = (
                in_schema_order(document, branch.item_schemas(n), x) for n, x in enumerate(value)
            )
            ordered: Any = [options[0] for options in items]
            unknown = 0
        else:
            names = branch.property_names()
            keys = [key for key in dict.fromkeys([*names, *value]) if key in value]
            ordered = {
                key: in_schema_order(document, branch.property_schemas(key), value[key])[0]
                for key in keys
            }
            unknown = len(value.keys() - names) + len(branch.required - value.keys())
        found.setdefault(json.dumps(ordered), (unknown, ordered))
    return [ordered for _, ordered in sorted(found.values(), key=lambda item: item[0])] or [value]


def score(engine: GrammarEngine, case: Any, tokenizer: Any, vocabulary: Vocabulary) -> SchemaScore:
    result, bits = SchemaScore(), new_bits(vocabulary)
    started = time.perf_counter()
    try:
        new_matcher, errors = engine(case["schema"])
    except (ConstraintError, RuntimeError, ValueError):
        return result
    result.compiled, result.seconds = True, time.perf_counter() - started

    def allowed(value: Any, times: list[float]) -> bool:
        matcher, text = new_matcher(), json.dumps(value, ensure_ascii=False)
        for token in [
            *tokenizer.encode(text, add_special_tokens=False, verbose=False),
            *vocabulary.stop_tokens,
        ]:
            started = time.perf_counter()
            try:
                matcher.fill(bits)
            except Exception:
                return False
            times.append(time.perf_counter() - started)
            if not bits[token >> 5] >> (token & 31) & 1:
                return False
            matcher.accept(token)
        return True

    for test in case["tests"]:
        value = test["data"]
        passes_mask = allowed(value, result.mask_seconds if test["valid"] else [])
        passes_check = passes_mask and not errors(json.dumps(value, ensure_ascii=False))
        if not test["valid"]:
            if passes_mask:
                result.faults["leak"] += 1
            if passes_check:
                result.faults["invalid"] += 1
        elif not passes_check:
            result.faults["rejected"] += 1
            try:
                document = SchemaDocument(case["schema"])
                orders = in_schema_order(document, [document.root], value)
            except ConstraintError:
                orders = []
            if not any(allowed(o, []) and not errors(json.dumps(o)) for o in orders):
                result.faults["rejected in any order"] += 1
    return result


def run(work: Callable[[Any], SchemaScore], cases: list[Any], seconds: float) -> list[SchemaScore]:
    def child(pipe: Connection, first: int) -> None:
        for case in cases[first:]:
            pipe.send(work(case))

    outcomes: list[SchemaScore] = []
    while len(outcomes) < len(cases):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(
            target=child, args=(theirs, len(outcomes))
        )
        process.start()
        theirs.close()
        try:
            while len(outcomes) < len(cases):
                if not ours.poll(seconds):
                    raise EOFError
                outcomes.append(ours.recv())
        except EOFError:
            outcomes.append(SchemaScore(seconds=seconds))
        process.kill()
        process.join()
    return outcomes


def summary(outcomes: list[SchemaScore], common: list[bool]) -> dict[str, float]:
    """`common` marks the schemas whose valid instances every engine generates."""

    def share(*faults: str) -> float:
        clean = (o.compiled and not any(o.faults[f] for f in faults) for o in outcomes)
        return 100 * sum(clean) / len(outcomes)

    compiles = [1e3 * o.seconds for o in outcomes if o.seconds]
    masks = [1e6 * seconds for o in outcomes for seconds in o.mask_seconds]
    shared = [1e6 * s for o in itertools.compress(outcomes, common) for s in o.mask_seconds]
    return {
        "compiled, %": share(),
        "passing, %": share("rejected in any order", "invalid"),
        "passing by the mask alone, %": share("rejected in any order", "leak"),
        "passing with keys as in the file, %": share("rejected", "invalid"),
        "the same by the mask alone, %": share("rejected", "leak"),
        "invalid instances that can succeed": sum(o.faults["invalid"] for o in outcomes),
        "compile p50, ms": float(np.percentile(compiles, 50)),
        "compile p99, ms": float(np.percentile(compiles, 99)),
        "mask mean, µs": float(np.mean(masks)),
        "mask mean where all generate the same, µs": float(np.mean(shared)),
        "mask p99, µs": float(np.percentile(masks, 99)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", help="names of engines")
    parser.add_argument("--seconds", type=float, default=5, help="allowed for each schema")
    arguments = parser.parse_args()
    files = ModelFiles.find(MODEL)
    tokenizer = files.load_tokenizer()
    vocabulary = Vocabulary.of(files, tokenizer)
    chosen = engines(tokenizer, vocabulary)
    chosen = {name: chosen[name] for name in arguments.only or chosen}
    for path in arguments.files:
        cases = [json.loads(line) for line in path.read_bytes().splitlines()]
        results = {}
        for name, engine in chosen.items():
            scorer = functools.partial(score, engine, tokenizer=tokenizer, vocabulary=vocabulary)
            results[name] = run(scorer, cases, arguments.seconds)
        common = [
            all(outcome.compiled and not outcome.faults["rejected"] for outcome in outcomes)
            for outcomes in zip(*results.values(), strict=True)
        ]
        columns = {name: summary(outcomes, common) for name, outcomes in results.items()}
        print(f"| {path.name}, {len(cases)} schemas | {' | '.join(columns)} |")
        print("|---" * (len(columns) + 1) + "|")
        for row in next(iter(columns.values())):
            print(f"| {row} | {' | '.join(f'{c[row]:.1f}' for c in columns.values())} |")
        if {"goodform", "xgrammar"} <= columns.keys():
            ratio = columns["goodform"]["compile p99, ms"] / columns["xgrammar"]["compile p99, ms"]
            print(f"\ngoodform's compile p99 is {ratio:.3f} of xgrammar's.\n", flush=True)


if __name__ == "__main__":
    main()
