"""Checks the mask on a GPU's logits, and times it against plain xgrammar. It needs no vLLM.

    python benchmarks/gpu_mask.py [--model NAME] [--only check|time]

The check masks a changing batch on the GPU and on the CPU, and fails unless every bit agrees and
every finished text is valid. The timing covers a whole step: taking the last tokens, filling the
masks, copying them, and applying them. Both are repeated with a vocabulary grown to Qwen3's size.
"""

import argparse
import json
import logging
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import xgrammar

from goodform.grammar import Choice, Gbnf, JsonObject, JsonSchema, Lark, Regex
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.checking import Checker
from goodform.grammar.constraints import Constraint
from goodform.grammar.masks.batch import BatchMask
from goodform.grammar.masks.mask import MaskMaker
from goodform.grammar.masks.packing import compile_and_pack
from goodform.grammar.masks.registry import GrammarRegistry
from goodform.model_files import ModelFiles

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE_VOCABULARY = 151_936
BATCHES = (1, 16, 64, 256)
DTYPES = (torch.float32, torch.bfloat16, torch.float16)
CHECKED_ROWS = 12
UNWAITED_STEPS = 10
TIMED_STEPS = 50
NEVER_LOADED = "never loaded"

ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["name", "count"],
    "additionalProperties": False,
}
RECEIPT = {
    "type": "object",
    "properties": {
        "shop": {"type": "string"},
        "currency": {"enum": ["EUR", "USD", "GBP"]},
        "items": {"type": "array", "items": ITEM},
        "paid": {"type": "boolean"},
    },
    "required": ["shop", "currency", "items", "paid"],
    "additionalProperties": False,
}
CONSTRAINTS: dict[str, Constraint] = {
    "receipt": JsonSchema(RECEIPT),
    "object": JsonObject(),
    "lookahead": JsonSchema({"type": "string", "pattern": "^(?=.*[0-9])[a-z0-9]{4,12}$"}),
    "regex": Regex(r"[A-Z]{2}\d{2}( \d{4}){2,4}"),
    "choice": Choice(["red", "green", "snow ☃ man"]),
    "gbnf": Gbnf('root ::= "[" [0-9] ("," [0-9])* "]"'),
    "lark": Lark('start: "(" start ")" | /[a-z]{1,8}/'),
}

Step = Callable[[torch.Tensor], None]
"""Masks the logits of a batch whose lists of tokens have grown by one since the last call."""


@dataclass
class Request:
    key: str | None
    tokens: list[int] = field(default_factory=list)


def grown(vocabulary: Vocabulary, size: int) -> Vocabulary:
    """Each new token joins two of the model's, as further merges would."""
    rng, known = random.Random(0), set(vocabulary.tokens)
    common = [written for written in vocabulary.tokens[:8000] if written]
    tokens = list(vocabulary.tokens)
    while len(tokens) < size:
        joined = rng.choice(common) + rng.choice(common).lstrip()
        if joined not in known:
            known.add(joined)
            tokens.append(joined)
    return Vocabulary(tuple(tokens), vocabulary.stop_tokens)


def loaded_registry(vocabulary: Vocabulary) -> GrammarRegistry:
    registry, maker = GrammarRegistry(vocabulary), MaskMaker(vocabulary)
    for key, constraint in CONSTRAINTS.items():
        registry.load(key, compile_and_pack(constraint, maker).payload)
        registry.is_ready(key, patience=60)
    return registry


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def keep_busy(device: torch.device) -> None:
    """Queues work, as a model's forward pass does, behind which the masks' copies must wait."""
    if device.type == "cuda":
        matrix = torch.randn(8192, 8192, device=device)
        for _ in range(8):
            torch.mm(matrix, matrix)


class ChangingBatch:
    """Requests that come, go, move and are preempted, under several masks at once."""

    def __init__(self, masks: list[BatchMask], vocabulary: Vocabulary) -> None:
        self.counts: Counter[str] = Counter()
        self._masks, self._vocabulary = masks, vocabulary
        self._rows: list[Request | None] = [None] * CHECKED_ROWS
        self._preempted: list[Request] = []
        self._rng = random.Random(0)

    def shuffle(self) -> None:
        rng, rows = self._rng, self._rows
        a, b = rng.sample(range(CHECKED_ROWS), 2)
        action = rng.choice(["preempt", "move", "swap", "stay"])
        if action == "preempt" and (request := rows[a]):
            self._preempted.append(request)
            self._remove(a)
        elif action == "swap" or (action == "move" and not rows[b]):
            rows[a], rows[b] = rows[b], rows[a]
            for mask in self._masks:
                mask.move(a, b, swap=action == "swap")
        for slot in range(CHECKED_ROWS):
            if not rows[slot] and rng.random() < 0.5:
                key = rng.choice([*CONSTRAINTS, None, NEVER_LOADED])
                request = rows[slot] = self._preempted.pop() if self._preempted else Request(key)
                for mask in self._masks:
                    mask.add(slot, request.key, request.tokens)

    def sample(self, logits: torch.Tensor) -> None:
        tokens = torch.multinomial(logits.float().softmax(1), 1).flatten().tolist()
        for slot, (request, token) in enumerate(zip(self._rows, tokens, strict=True)):
            if not request:
                continue
            if request.key is None:
                if self._rng.random() < 0.1:
                    self._remove(slot)
            elif request.key == NEVER_LOADED:
                self.counts["wrong"] += token != self._vocabulary.fault_token
                self._remove(slot)
            elif token in (*self._vocabulary.stop_tokens, self._vocabulary.fault_token):
                text = b"".join(self._vocabulary.tokens[each] for each in request.tokens).decode()
                errors = Checker(CONSTRAINTS[request.key]).errors(text)
                self.counts["texts"] += 1
                self.counts["wrong"] += bool(errors) or token not in self._vocabulary.stop_tokens
                self._remove(slot)
            else:
                request.tokens.append(token)

    def _remove(self, slot: int) -> None:
        self._rows[slot] = None
        for mask in self._masks:
            mask.remove(slot)


def model_logits(vocabulary: Vocabulary, width: int, dtype: torch.dtype) -> torch.Tensor:
    """Random, with a liking for the tokens that bring a text to its end."""
    logits = torch.randn(UNWAITED_STEPS, CHECKED_ROWS, width)
    closing = [n for n, written in enumerate(vocabulary.tokens) if written in (b'"', b"}", b"]")]
    logits[..., [*closing, *vocabulary.stop_tokens]] += 9
    return logits.to(dtype)


def check(
    registry: GrammarRegistry, device: torch.device, dtype: torch.dtype, padding: int, steps: int
) -> Counter[str]:
    vocabulary = registry.vocabulary
    width = len(vocabulary.tokens) + padding
    on_cpu = BatchMask(registry)
    on_device = BatchMask(registry, pin_memory=device.type == "cuda")
    batch = ChangingBatch([on_cpu, on_device], vocabulary)
    for _ in range(steps // UNWAITED_STEPS):
        # vLLM's logits can be a slice of wider ones, whose remainder must stay as it is.
        expected = model_logits(vocabulary, width + 64, dtype)
        actual = expected.to(device, copy=True)
        keep_busy(device)
        for step in range(UNWAITED_STEPS):
            batch.shuffle()
            on_device.apply(actual[step, :, :width])
            on_cpu.apply(expected[step, :, :width])
            batch.sample(expected[step, :, :width])
        differs = (actual.cpu().view(torch.uint8) != expected.view(torch.uint8)).any(2)
        batch.counts["rows"] += differs.numel()
        batch.counts["differing"] += int(differs.sum())
    return batch.counts


def print_checks(registries: list[GrammarRegistry], device: torch.device, steps: int) -> bool:
    """Returns whether all passed."""
    print("| vocabulary | logits | rows | that differ from the CPU's | texts | wrong |")
    print("|---" * 6 + "|")
    has_passed = True
    for registry in registries:
        for dtype in DTYPES:
            counts = check(registry, device, dtype, 0, steps)
            counts.update(check(registry, device, dtype, 101, steps))
            cells = " | ".join(f"{counts[n]:,}" for n in ("rows", "differing", "texts", "wrong"))
            print(f"| {len(registry.vocabulary.tokens):,} | {dtype} | {cells} |", flush=True)
            has_passed &= counts["texts"] > 0 and counts["differing"] + counts["wrong"] == 0
    return has_passed


def receipt_tokens(vocabulary: Vocabulary, rng: random.Random) -> list[int]:
    words = ["fresh", "bread", "harbour", "green", "tea", "olive", "oil", "market", "large", "box"]
    items = [
        {"name": " ".join(rng.sample(words, 4)), "count": rng.randrange(100)} for _ in range(12)
    ]
    receipt = {"shop": rng.choice(words), "currency": "EUR", "items": items, "paid": True}
    return vocabulary.spell(json.dumps(receipt).encode())


def goodform_step(registry: GrammarRegistry, rows: list[list[int]], *, pinned: bool) -> Step:
    mask = BatchMask(registry, pin_memory=pinned)
    for slot, tokens in enumerate(rows):
        mask.add(slot, "receipt", tokens)
    return mask.apply


def xgrammar_step(
    grammar: xgrammar.CompiledGrammar, rows: list[list[int]], *, pinned: bool
) -> Step:
    """The loop of xgrammar's own guide, with a pinned buffer."""
    matchers = [xgrammar.GrammarMatcher(grammar) for _ in rows]
    for matcher, tokens in zip(matchers, rows, strict=True):
        for token in tokens:
            matcher.accept_token(token)
    shape = xgrammar.get_bitmask_shape(len(rows), grammar.tokenizer_info.vocab_size)
    bitmask = torch.zeros(shape, dtype=torch.int32, pin_memory=pinned)

    def step(logits: torch.Tensor) -> None:
        for slot, matcher in enumerate(matchers):
            matcher.accept_token(rows[slot][-1])
            matcher.fill_next_token_bitmask(bitmask, slot)
        xgrammar.apply_token_bitmask_inplace(logits, bitmask.to(logits.device, non_blocking=True))

    return step


def step_seconds(
    registry: GrammarRegistry, grammar: xgrammar.CompiledGrammar, device: torch.device, size: int
) -> tuple[float, float]:
    """The mean of goodform and of xgrammar. They take turns to go first, on the same tokens."""
    vocabulary, rng = registry.vocabulary, random.Random(size)
    texts = [receipt_tokens(vocabulary, rng) for _ in range(size)]
    rows = [text[: rng.randrange(len(text) - TIMED_STEPS - 1)] for text in texts]
    pinned = device.type == "cuda"
    steps = [
        goodform_step(registry, rows, pinned=pinned),
        xgrammar_step(grammar, rows, pinned=pinned),
    ]
    times: list[list[float]] = [[], []]
    for number in range(TIMED_STEPS + 1):
        for tokens, text in zip(rows, texts, strict=True):
            tokens.append(text[len(tokens)])
        for turn in (number % 2, 1 - number % 2):
            logits = torch.randn(size, len(vocabulary.tokens), device=device)
            wait_for(device)
            started = time.perf_counter()
            steps[turn](logits)
            wait_for(device)
            times[turn].append(time.perf_counter() - started)
            following = [text[len(tokens)] for tokens, text in zip(rows, texts, strict=True)]
            if logits[range(size), following].isinf().any():
                sys.exit("A mask forbade a valid receipt, so its time would mean nothing.")
    # In its first step, goodform catches up with the tokens so far.
    return statistics.mean(times[0][1:]), statistics.mean(times[1][1:])


def print_times(registries: list[GrammarRegistry], device: torch.device, repeats: int) -> None:
    print("| vocabulary | batch | goodform, ms | xgrammar, ms | ratio of times (range) |")
    print("|---" * 5 + "|")
    for registry in registries:
        tokens, stops = registry.vocabulary.tokens, registry.vocabulary.stop_tokens
        info = xgrammar.TokenizerInfo(list(tokens), stop_token_ids=list(stops))
        grammar = xgrammar.GrammarCompiler(info).compile_json_schema(json.dumps(RECEIPT))
        for size in BATCHES:
            # The first run compiles the kernels.
            _, *runs = (step_seconds(registry, grammar, device, size) for _ in range(repeats + 1))
            ours, theirs = (1e3 * statistics.median(each) for each in zip(*runs, strict=True))
            ratios = sorted(a / b for a, b in runs)
            ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"| {len(tokens):,} | {size} | {ours:.3f} | {theirs:.3f} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="only its tokenizer is used")
    parser.add_argument("--only", choices=["check", "time"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=200, help="of each checked batch")
    parser.add_argument("--repeats", type=int, default=5, help="of each timing")
    arguments = parser.parse_args()
    device = torch.device(arguments.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no GPU. `--device cpu` runs the same steps without one.")
    torch.manual_seed(0)
    # As in a GPU's engine.
    torch.set_num_threads(1)
    files = ModelFiles.find(arguments.model)
    vocabularies = [Vocabulary.of(files, files.load_tokenizer())]
    if len(vocabularies[0].tokens) < LARGE_VOCABULARY:
        vocabularies.append(grown(vocabularies[0], LARGE_VOCABULARY))
    registries = [loaded_registry(vocabulary) for vocabulary in vocabularies]
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, torch {torch.__version__}\n")
    # The rows that fail on purpose would each log a warning.
    logging.getLogger(BatchMask.__module__).setLevel(logging.ERROR)
    with torch.inference_mode():
        if arguments.only != "time" and not print_checks(registries, device, arguments.steps):
            sys.exit("The check failed.")
        if arguments.only != "check":
            print()
            print_times(registries, device, arguments.repeats)


if __name__ == "__main__":
    main()
