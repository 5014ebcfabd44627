import random

import pytest
import torch
import xgrammar

from goodform.grammar import JsonSchema
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.masks.batch import BatchMask
from goodform.grammar.masks.mask import MaskMaker
from goodform.grammar.masks.packing import compile_and_pack
from goodform.grammar.masks.registry import GrammarRegistry

WORDS = ["alpha beta gamma", "one two three", "red green blue", "snow ☃ man"]


@pytest.fixture(scope="module")
def registry(compiler, vocabulary):
    registry = GrammarRegistry(vocabulary)
    for number, words in enumerate(WORDS):
        # Lookahead sends every other grammar to llguidance.
        if number % 2:
            exactly, backend = {"const": words}, "xgrammar"
        else:
            exactly, backend = {"pattern": f"^(?={words}$).+"}, "llguidance"
        constraint = JsonSchema({"type": "string"} | exactly)
        assert compiler.compile(constraint).backend == backend
        registry.load(words, compile_and_pack(constraint, compiler._masks).payload)
        assert registry.is_ready(words, patience=30)
    return registry


def allowed(mask, rows, width, dtype=torch.float32):
    logits = torch.zeros(rows, width, dtype=dtype)
    mask.apply(logits)
    return [set(row.isfinite().nonzero().flatten().tolist()) for row in logits]


def continuations(vocabulary, words, tokens):
    rest = f'"{words}"'.encode()[sum(len(vocabulary.tokens[t]) for t in tokens) :]
    tokens_by_id = enumerate(vocabulary.tokens)
    fitting = {token for token, written in tokens_by_id if written and rest.startswith(written)}
    return fitting or set(vocabulary.stop_tokens)


def test_masks_follow_rows_through_any_batch_changes(registry, vocabulary):
    rng, width, size = random.Random(3), len(vocabulary.tokens), 4
    mask = BatchMask(registry)
    rows, preempted = [None] * size, []
    for _ in range(150):
        a, b = rng.sample(range(size), 2)
        action = rng.choice(["add", "resume", "remove", "move", "swap", "step", "step", "rewind"])
        if action == "add" or (action == "resume" and preempted):
            rows[a] = preempted.pop() if action == "resume" else (rng.choice([*WORDS, None]), [])
            mask.add(a, *rows[a])
        elif action == "remove" and rows[a]:
            preempted.append(rows[a])
            rows[a] = None
            mask.remove(a)
        elif action in ("move", "swap"):
            rows[a], rows[b] = rows[b] if action == "swap" else None, rows[a]
            mask.move(a, b, swap=action == "swap")
        elif action == "rewind" and rows[a]:
            del rows[a][1][-2:]
        for row, tokens in zip(rows, allowed(mask, size, width), strict=True):
            if not (row and row[0]):
                assert len(tokens) == width
                continue
            assert tokens == continuations(vocabulary, *row)
            # On other turns the sample is dropped, as it is after a chunk of a prompt.
            if action == "step" and not tokens & {*vocabulary.stop_tokens}:
                row[1].append(rng.choice(sorted(tokens)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_logits_beyond_the_vocabulary_are_masked(registry, vocabulary, dtype):
    mask, width = BatchMask(registry), len(vocabulary.tokens) + 100
    mask.add(1, WORDS[0], [])
    free, constrained = allowed(mask, 2, width, dtype)
    assert len(free) == width
    assert constrained == continuations(vocabulary, WORDS[0], [])


def test_a_step_leaves_alone_the_bitmask_that_a_gpu_has_yet_to_read(
    registry, vocabulary, monkeypatch
):
    apply, queued = xgrammar.apply_token_bitmask_inplace, []
    monkeypatch.setattr(
        xgrammar, "apply_token_bitmask_inplace", lambda *a, **k: queued.append((a, k))
    )
    mask = BatchMask(registry)
    steps = torch.zeros(2, 1, len(vocabulary.tokens), dtype=torch.bfloat16)
    mask.add(0, WORDS[0], [])
    mask.apply(steps[0])
    mask.add(0, WORDS[1], vocabulary.spell(b'"one'))
    mask.apply(steps[1])
    for arguments, options in queued:
        apply(*arguments, **options)
    first = set(steps[0, 0].isfinite().nonzero().flatten().tolist())
    assert first == continuations(vocabulary, WORDS[0], [])


def test_each_kind_of_fault_ends_only_the_row_that_has_it(registry, vocabulary):
    finished = [*vocabulary.spell(f'"{WORDS[1]}"'.encode()), vocabulary.stop_tokens[0]]
    mask = BatchMask(registry)
    mask.add(0, "never loaded", [])
    mask.add(1, WORDS[0], vocabulary.spell(b"not allowed"))
    mask.add(2, WORDS[0], [10**7])
    mask.add(3, WORDS[1], finished)
    mask.add(4, WORDS[2], [])
    *failed, healthy = allowed(mask, 5, len(vocabulary.tokens))
    assert failed == [{vocabulary.fault_token}] * 4
    assert healthy == continuations(vocabulary, WORDS[2], [])


def test_a_text_that_the_vocabulary_cannot_write_is_a_fault():
    vocabulary = Vocabulary((b"", b"", b'"', b"a"), stop_tokens=(0,))
    registry = GrammarRegistry(vocabulary)
    registry.load("b", compile_and_pack(JsonSchema({"const": "b"}), MaskMaker(vocabulary)).payload)
    assert registry.is_ready("b", patience=30)
    mask = BatchMask(registry)
    mask.add(0, "b", vocabulary.spell(b'"'))
    assert allowed(mask, 1, 4) == [{1}]


def test_a_batch_without_constraints_never_touches_the_logits(registry):
    class Untouchable:
        def __getattribute__(self, name):
            pytest.fail(f"the mask read logits.{name}")

    mask = BatchMask(registry)
    mask.add(0, WORDS[0], [])
    mask.add(0, None, [])
    assert mask.apply(Untouchable()) is None
