"""Each source of drafts, with the scheduler's own masks and a real tokenizer."""

import pytest

from goodform.grammar import JsonSchema
from goodform.grammar.drafts.sequences import GuidedSequence
from goodform.grammar.masks.packing import compile_and_pack
from goodform.model_files import ModelFiles
from tests.support.models import SMALL_MODEL
from tests.support.schemas import record

DOCUMENT = "We ate at Copper Kettle Bistro, and paid too much."
SCHEMA = record(
    restaurant_name={"type": "string"},
    price_range={"enum": ["moderate for the area", "high"]},
    open_late={"type": "boolean"},
)
NAMED = '{"restaurant_name": "Copper Kettle Bistro'


@pytest.fixture(scope="module")
def tokenizer():
    return ModelFiles.find(SMALL_MODEL).load_tokenizer()


@pytest.fixture
def after(compiler, vocabulary, tokenizer):
    """Gives a new sequence that has written this text. All share what they learn."""
    from goodform.engine.vllm.scheduler import SchedulerMasks

    masks = SchedulerMasks(tokenizer, rows=1)
    masks.attach(vocabulary.tokens, vocabulary.stop_tokens)
    masks.registry.load("key", compile_and_pack(JsonSchema(SCHEMA), compiler._masks).payload)
    assert masks.registry.is_ready("key", patience=30)

    def after(written, document=DOCUMENT, *, learn=False):
        sequence = GuidedSequence(masks.sequences, "key", tokenizer.encode(document))
        sequence.follow(tokenizer.encode(written), learn=learn)
        return sequence

    return after


@pytest.mark.parametrize(
    ("written", "drafted"),
    [
        pytest.param("", '{"restaurant_name": "', id="forced text"),
        pytest.param(f'{NAMED}", "price_range": "moderate', ' for the area", "open', id="enum"),
        pytest.param('{"restaurant_name": "Copper', " Kettle Bistro", id="copied span"),
        pytest.param(NAMED, '", "price_range": "', id="close and next key"),
    ],
)
def test_a_draft_goes_on_as_the_tokenizer_would_split_it(after, tokenizer, written, drafted):
    wanted = tokenizer.encode(written + drafted)[len(tokenizer.encode(written)) :]
    assert tokenizer.decode(wanted) == drafted
    assert after(written).draft(len(wanted), least_chance=0.05) == wanted


def test_a_draft_is_shorter_where_it_must_be_surer(after):
    long, short, none = (after("").draft(20, least) for least in (0.05, 0.7, 0.95))
    assert len(long) > len(short) > len(none) == 0


def test_copying_stops_once_the_model_has_not_been_copying(after, tokenizer):
    def drafted():
        return tokenizer.decode(after('{"restaurant_name": "Red', "At Red Lion.").draft(1, 0.5))

    assert drafted() == " Lion"
    for name in ("Blue", "Green", "White", "Black"):
        after(f'{{"restaurant_name": "{name} door', f"At {name} Lion.", learn=True)
    assert drafted() == ""
