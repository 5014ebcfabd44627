import json
import random

import pytest

from goodform import ConstraintError
from goodform.grammar import Choice, Gbnf, Lark, Regex, StructuralTag
from tests.support.schemas import record
from tests.support.walks import Walker

ARITHMETIC = r"""
# Comments, dashes in names, and rules that run over several lines.
root ::= (expr "=" ws)+
expr ::= expr [-+*/] one-term |
         one-term
one-term ::= [0-9]{1,3} | "(" ws expr ")" | "\x41\u00e9"
ws ::= | " " | "\n" [ \t]{0,2}
"""
CALL = {"begin": "<call=add>", "schema": record(n={"type": "integer"}), "end": "</call>"}
PRIMES = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def json_of(schema):
    return {"type": "json_schema", "json_schema": schema}


def formatted(kind, **fields):
    return StructuralTag({"type": "structural_tag", "format": {"type": kind, **fields}})


TAGS = [tag("<a>", json_of({"type": "integer"}), "</a>"), tag("<b>", json_of({"const": 1}), ">")]
CASES = {
    "regex": (Regex(r"(?i)\d{2}|[a-c]+é?"), ["12", "aBÉ"], ["123", "x12", "12\n", ""]),
    "regex that may be empty": (Regex("a*"), ["", "aa"], ["b"]),
    "choice": (Choice(["a", "ab", 'q"\n', "", "a|b"]), ["a", "ab", 'q"\n', "", "a|b"], ["b"]),
    "gbnf": (Gbnf(ARITHMETIC), ["1+( 22*Aé)=", "1=\n\t2="], ["1234=", "(1=", "1"]),
    "gbnf with no lexer": (
        Gbnf('root ::= word "s" .\nword ::= [^ ]+'),
        ["cats!", "ssss"],
        ["cat!", "s!"],
    ),
    "recursive gbnf with no lexer": (
        Gbnf('root ::= [a-z]+ "a" | "[" root "]" | never\nnever ::= "x" never'),
        ["[[banana]]"],
        ["[b]", "x"],
    ),
    "lark": (
        Lark('start: NUMBER ("," NUMBER)*\n%import common.NUMBER\n%ignore " "'),
        ["1, 2.5"],
        ["1,", "a"],
    ),
    "structures and triggers": (
        StructuralTag(json.dumps({"structures": [CALL], "triggers": ["<call="]})),
        ["", "just <text", 'a <call=add>{"n": 1}</call> b <call=add>{"n": 2}</call>'],
        ["<call=sub>", '<call=add>{"n": "1"}</call>', '<call=add>{"n": 1}'],
    ),
    "reasoning and then an answer": (
        formatted(
            "sequence",
            elements=[tag("<think>", {"type": "any_text"}, "</think>"), json_of(record())],
        ),
        ["<think>a </b>\n</think>{}"],
        ["{}", "<think></think></think>{}"],
    ),
    "JSON or free text inside a tag": (
        formatted(
            "tag",
            begin="<t>",
            end="</t>",
            content={"type": "or", "elements": [json_of(record()), {"type": "any_text"}]},
        ),
        ["<t>hi</t>", "<t>{}</t>"],
        ["<t>hi"],
    ),
    "at least one tag": (
        formatted("triggered_tags", triggers=["<"], tags=TAGS, at_least_one=True),
        ["<a>1</a> and <b>1>"],
        ["", "so <a>1</a>", "<b>2>"],
    ),
    "tags with a separator": (
        formatted("tags_with_separator", tags=TAGS, separator=","),
        ["", "<a>1</a>,<b>1>"],
        ["<a>1</a>,", "<a>1</a><b>1>"],
    ),
    "a regex and then its own letters": (
        formatted(
            "sequence",
            elements=[
                {"type": "regex", "pattern": "[a-z]+"},
                {"type": "const_string", "value": "end"},
            ],
        ),
        ["weekend"],
        ["end"],
    ),
}


@pytest.mark.parametrize(("constraint", "good", "bad"), CASES.values(), ids=CASES)
def test_the_mask_and_the_validation_agree(compiler, vocabulary, constraint, good, bad):
    grammar = compiler.compile(constraint)
    assert grammar.deferred == ()
    for text in good:
        assert (grammar.accepts(text), grammar.errors(text)) == (True, []), text
    for text in bad:
        assert not grammar.accepts(text), text
        assert grammar.errors(text), text
    rng = random.Random(0)
    walker = Walker(vocabulary)
    for _ in range(10):
        text, ended = walker.walk(grammar, rng, most_tokens=60)
        assert not (ended and grammar.errors(text)), text


@pytest.mark.parametrize(
    ("constraint", "deferred", "good", "bad"),
    [
        (Regex(r"(\w)-\1"), "regex", "a-a", "a-b"),
        (
            formatted(**tag("<", json_of(PRIMES), ">"), kind="tag"),
            "uniqueItems",
            "<[2]>",
            "<[2, 2]>",
        ),
    ],
)
def test_what_is_deferred_is_validated(compiler, constraint, deferred, good, bad):
    grammar = compiler.compile(constraint)
    assert grammar.deferred == (deferred,)
    assert grammar.accepts(bad)
    assert (grammar.errors(good), bool(grammar.errors(bad))) == ([], True)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (Regex("ab(c"), r"never closed \(line 1, column 3\)"),
        (Regex("a\n[z-a]"), r"out of order \(line 2, column 3\)"),
        (Regex("a^b"), "no text can satisfy"),
        (Regex(7), "is a string"),
        (Choice([]), "1 to 25,000"),
        (Choice("yes"), "a list"),
        (Gbnf('root ::= "a"\n  missing'), r"missing is not defined \(line 2, column 3\)"),
        (Gbnf('root ::= "a'), r"never closed \(line 1, column 10\)"),
        (Gbnf('root ::= "a" )'), r"\(line 1, column 14\)"),
        (Gbnf('start ::= "a"'), "no rule named root"),
        (Gbnf('root ::= "a" root'), "no text can satisfy"),
        (Lark('start: "a"\nother: nothing ]'), r"\(line 2, column \d+\)"),
        (Lark("start: /(a/"), r"unclosed group \(line 1, column 8\)"),
        (Lark('start: "<[" /<\\[/ <[5]>'), r"single tokens .*\(line 1, column 19\)"),
        (formatted("regex", pattern="(?=ab)ac"), "no text can satisfy"),
        (StructuralTag("{"), "not JSON"),
        (formatted("token", token=1), "'type' at /format/type: 'token' is not supported"),
        (formatted("any_text", max_tokens=3), "'max_tokens' at /format/max_tokens"),
        (formatted("json_schema", json_schema={"type": "text"}), "/format/json_schema/type"),
        (StructuralTag({"structures": [CALL], "triggers": ["<f"]}), "/structures/0/begin"),
        ({"type": "object"}, "expected one of JsonSchema"),
    ],
)
def test_refusals_say_what_and_where(compiler, constraint, message):
    with pytest.raises(ConstraintError, match=message):
        compiler.compile(constraint)
