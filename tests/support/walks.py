"""Random schemas, random values, and random walks through a grammar's masks."""

import json

import numpy as np

from goodform.grammar.backends.vocabulary import new_bits
from goodform.grammar.masks.mask import MaskState

KEYS = ["a", "b", "c", "é/~", "x1"]
STRINGS = ["", "a", "ab", "b", "abc", "12", 'q"\\\n', "雪"]
NUMBERS = [0, 1, 2, 3, -1, -7, 6, 10, 100, 0.5, -2.25, 1.5, 99.75]
PATTERNS = [
    "^a",
    "b$",
    "^[a-c]+$",
    "[0-9]{2}",
    "^(?!a)[a-z]*$",
    "^x[0-9]$|^b",
    '["\\\\]',
    "^[^a]*$",
]
FORMATS = ["date", "date-time", "time", "uuid", "ipv4", "ipv6", "email", "hostname", "uri"]
TYPES = ["string", "number", "integer", "boolean", "null", "array", "object"]


def random_value(rng, depth=2):
    kind = rng.randrange(6 if depth else 4)
    if kind == 4:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 5:
        return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(4))}
    return rng.choice([STRINGS, NUMBERS, NUMBERS, [True, False, None]][kind])


def random_schema(rng, depth=3, kind=None):
    """Keywords of one type mostly come together, so that many schemas allow some value."""
    kind = kind or rng.choice([*TYPES, "object", "object", "array"] if depth else TYPES[:5])

    def inner():
        """A schema for an item, or for the value of a key."""
        if rng.random() < 0.12:
            return rng.choice([True, False, {"$ref": "#"}])
        return random_schema(rng, max(depth - 1, 0))

    def beside():
        """A schema for the same value, mostly of the same type."""
        return random_schema(rng, max(depth - 1, 0), kind if rng.random() < 0.8 else None)

    def some(items, most=3):
        return rng.sample(items, rng.randint(1, most))

    def counts(of):
        return {f"min{of}": lambda: rng.randrange(3), f"max{of}": lambda: rng.randrange(5)}

    bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
    numeric = dict.fromkeys(bounds, lambda: rng.choice(NUMBERS))
    numeric["multipleOf"] = lambda: rng.choice([1, 2, 3, 7, 0.5, 0.25, 1.5])
    makers = {
        "string": {
            **counts("Length"),
            "pattern": lambda: rng.choice(PATTERNS),
            "format": lambda: rng.choice(FORMATS),
        },
        "number": numeric,
        "integer": numeric,
        "array": {
            **counts("Items"),
            "items": inner,
            "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
            "uniqueItems": lambda: True,
            "unevaluatedItems": inner,
        },
        "object": {
            **counts("Properties"),
            "required": lambda: some(KEYS, 2),
            "additionalProperties": inner,
            "patternProperties": lambda: {p: inner() for p in some(PATTERNS, 2)},
            "propertyNames": lambda: random_schema(rng, 0, "string"),
            "dependentRequired": lambda: {rng.choice(KEYS): some(KEYS, 2)},
            "unevaluatedProperties": inner,
        },
    }.get(kind, {})
    schema = {"type": kind} if rng.random() < 0.8 else {}
    if kind == "object" and rng.random() < 0.8:
        schema["properties"] = {key: inner() for key in some(KEYS)}
    for keyword in rng.sample(list(makers), min(len(makers), rng.randrange(3))):
        schema[keyword] = makers[keyword]()
    if rng.random() < 0.15:
        schema["enum"] = [random_value(rng, 1) for _ in range(rng.randint(3, 8))]
    if depth and rng.random() < 0.5:
        keyword = rng.choice(["anyOf", "oneOf", "allOf", "not", "if"])
        if keyword == "if":
            schema |= {name: beside() for name in ("if", *some(["then", "else"], 2))}
        else:
            schema[keyword] = beside() if keyword == "not" else [beside(), beside()]
    return schema


class Walker:
    """Writes text as a model might, by drawing each token from those that the mask allows."""

    def __init__(self, vocabulary):
        self._vocabulary = vocabulary
        self._short = np.array([len(token) == 1 for token in vocabulary.tokens])
        self._closing = np.array([token[-1:] in b'"]}' for token in vocabulary.tokens])

    def walk(self, grammar, rng, most_tokens=400):
        """The text, and whether it came to its end. Fails at a dead end."""
        state = MaskState(grammar._mask)
        bits = new_bits(self._vocabulary)
        text = b""
        for step in range(most_tokens):
            state.fill(bits)
            allowed = np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool)
            allowed = allowed[: len(self._short)]
            assert allowed.any(), f"a dead end after {text!r}"
            # The longer the walk, the more it leans to tokens that close something, so it ends.
            leanings = [self._closing] * (1 + step // 10) + [self._short, self._short, allowed]
            options = np.flatnonzero(allowed & rng.choice(leanings))
            token = int(rng.choice(options if len(options) else np.flatnonzero(allowed)))
            if token in self._vocabulary.stop_tokens:
                return text.decode(), True
            state.accept(token)
            text += self._vocabulary.tokens[token]
        return text.decode(errors="ignore"), False


def written(value):
    """The value as JSON, spelt as the masks spell it."""
    return json.dumps(value, ensure_ascii=False)
