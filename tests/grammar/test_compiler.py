import subprocess
import sys

import pytest

from goodform.grammar import Gbnf, JsonSchema, Lark, Regex
from goodform.grammar.backends.vocabulary import Vocabulary
from goodform.grammar.masks.packing import grammar_key
from tests.support.models import SMALL_MODEL
from tests.support.schemas import record, text

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def test_simple_schemas_go_to_xgrammar_and_the_rest_to_llguidance(compiler):
    simple = record(a=STRING, b=INTEGER, c={"enum": ["x", None]}, d=STRING | {"format": "date"})
    words = STRING | {"pattern": "^[a-z ]*$"}
    schemas = simple, text(255), words
    backends = [compiler.compile(JsonSchema(schema)).backend for schema in schemas]
    assert backends == ["xgrammar", "llguidance", "llguidance"]


@pytest.mark.parametrize("schema", [STRING, text(99)])
def test_no_grammar_allows_a_control_token(compiler, vocabulary, schema):
    mask, quote = compiler.compile(JsonSchema(schema))._mask, vocabulary.spell(b'"')
    assert [mask.allowed_tokens([*quote, t]) for t in (1, 2, vocabulary.fault_token)] == [1] * 3


def test_the_key_covers_order_options_and_vocabulary(vocabulary):
    swapped = Vocabulary(vocabulary.tokens[::-1], vocabulary.stop_tokens)
    other_stop = Vocabulary(vocabulary.tokens, (0,))
    ab, ba = ({"properties": dict.fromkeys(order, STRING)} for order in ("ab", "ba"))
    keys = [
        *(grammar_key(JsonSchema(ab), v) for v in (vocabulary, swapped, other_stop)),
        grammar_key(JsonSchema(ba), vocabulary),
        grammar_key(JsonSchema(ab, extra_keys="allow"), vocabulary),
        *(grammar_key(kind("a"), vocabulary) for kind in (Regex, Gbnf, Lark)),
    ]
    assert len(set(keys)) == 8
    assert grammar_key(JsonSchema(dict(ab)), vocabulary) == keys[0]


def test_compiling_needs_neither_ray_nor_vllm():
    program = (
        "import sys; from goodform.grammar import Compiler, JsonObject;"
        f"assert Compiler.for_model('{SMALL_MODEL}').compile(JsonObject()).accepts('{{}}');"
        "print(sorted({'ray', 'vllm'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
