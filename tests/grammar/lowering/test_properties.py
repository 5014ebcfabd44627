"""Seeded properties of the masks, judged by stock jsonschema, which shares no code with them."""

import itertools
import json
import random

import jsonschema
import pytest

from goodform import ConstraintError
from goodform.grammar import JsonSchema
from goodform.grammar.backends.notation import to_lark
from goodform.grammar.backends.vocabulary import new_bits
from goodform.grammar.checking import Checker
from goodform.grammar.masks.mask import MaskState
from goodform.jsontext import unique_keys
from goodform.schema.formats import FORMATS
from goodform.schema.json_pointer import walk
from tests.support.walks import Walker, random_schema, random_value, written

SEEDS = range(12)
SCHEMAS_A_SEED = 40


def independent(schema):
    draft = jsonschema.Draft202012Validator
    return draft(schema, format_checker=draft.FORMAT_CHECKER)


def compiled_schemas(compiler, rng, **options):
    """Random schemas, each with its grammar, or with None if it allows no value."""
    for _ in range(SCHEMAS_A_SEED):
        schema = random_schema(rng)
        try:
            yield schema, compiler.compile(JsonSchema(schema, **options))
        except ConstraintError as refusal:
            assert "no value" in str(refusal), schema  # noqa: PT017
            yield schema, None


def orderings(value):
    """The value with its keys in every order, since a mask allows only one."""
    if isinstance(value, list):
        return map(list, itertools.product(*map(orderings, value)))
    if not isinstance(value, dict):
        return [value]
    orders = itertools.permutations(value)
    return (
        dict(zip(keys, items, strict=True))
        for keys in orders
        for items in itertools.product(*(orderings(value[key]) for key in keys))
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_walks_meet_no_dead_end_and_are_valid_unless_something_is_deferred(
    compiler, vocabulary, seed
):
    rng = random.Random(seed)
    walker = Walker(vocabulary)
    extra_keys = "allow" if seed % 2 else "forbid"
    judged = 0
    for schema, grammar in compiled_schemas(compiler, rng, extra_keys=extra_keys):
        if not grammar:
            continue
        for _ in range(6):
            text, ended = walker.walk(grammar, rng)
            if ended and not grammar.deferred:
                judged += 1
                value = json.loads(text, object_pairs_hook=unique_keys)
                assert independent(schema).is_valid(value), (schema, text)
                assert grammar.errors(text) == [], (schema, text)
    assert judged > 2 * SCHEMAS_A_SEED


@pytest.mark.parametrize("seed", SEEDS)
def test_the_mask_and_the_validation_agree_with_stock_jsonschema(compiler, seed):
    rng = random.Random(1000 + seed)
    valid = 0
    for schema, grammar in compiled_schemas(compiler, rng, extra_keys="allow"):
        stock = independent(schema)
        for value in (random_value(rng) for _ in range(40)):
            if stock.is_valid(value):
                valid += 1
                assert grammar, (schema, value)
                assert grammar.errors(written(value)) == [], (schema, value)
                assert any(map(grammar.accepts, map(written, orderings(value)))), (schema, value)
            elif grammar:
                assert grammar.errors(written(value)), (schema, value)
                assert grammar.deferred or not grammar.accepts(written(value)), (schema, value)
    assert valid > 2 * SCHEMAS_A_SEED


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_every_start_of_an_answer_can_be_closed(compiler, vocabulary, seed):
    rng = random.Random(2000 + seed)
    walker = Walker(vocabulary)
    extra_keys = "allow" if seed % 2 else "forbid"
    closed = 0
    for schema, grammar in compiled_schemas(compiler, rng, extra_keys=extra_keys):
        if grammar and not grammar.deferred:
            checker = Checker(JsonSchema(schema, extra_keys=extra_keys))
            text, _ = walker.walk(grammar, rng, most_tokens=40)
            for start in (text[:size] for size in range(0, len(text), 1 + len(text) // 30)):
                ending = checker.close(start)
                assert ending, (schema, start)
                value = json.loads(start + ending.text, object_pairs_hook=unique_keys)
                assert independent(schema).is_valid(value), (schema, start, ending)
                assert set(ending.fields) <= dict(walk(value)).keys(), (schema, start, ending)
                closed += 1
    assert closed > SCHEMAS_A_SEED


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_what_is_routed_to_xgrammar_has_llguidances_masks(compiler, vocabulary, seed, monkeypatch):
    rng = random.Random(3000 + seed)
    walker = Walker(vocabulary)
    routed = [(s, g) for s, g in compiled_schemas(compiler, rng) if g and g.backend == "xgrammar"]
    assert routed
    monkeypatch.setattr("goodform.grammar.planning._routed", lambda r: ("llguidance", to_lark(r)))
    for schema, grammar in routed:
        states = [MaskState(g._mask) for g in (grammar, compiler.compile(JsonSchema(schema)))]
        masks = [new_bits(vocabulary) for _ in states]
        text, _ = walker.walk(grammar, rng, most_tokens=40)
        for token in vocabulary.spell(text.encode()):
            for state, bits in zip(states, masks, strict=True):
                state.fill(bits)
                state.accept(token)
            assert (masks[0] == masks[1]).all(), (schema, text)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "regex"])
def test_walks_through_a_format_pass_the_stock_check(compiler, vocabulary, name):
    schema = {"type": "string", "format": name}
    grammar = compiler.compile(JsonSchema(schema))
    rng = random.Random(0)
    walker = Walker(vocabulary)
    walks = [walker.walk(grammar, rng) for _ in range(60)]
    texts = [text for text, ended in walks if ended]
    assert texts
    for text in texts:
        assert grammar.errors(text) == []
        # Stock jsonschema adds IDNA's rules to the one, and refuses 10 and 100 in the other.
        if name not in ("idn-hostname", "relative-json-pointer"):
            assert independent(schema).is_valid(json.loads(text)), text
