import math

import pytest

from goodform.engine.requests import Candidate, Token
from goodform.extraction.token_probabilities import likelihoods


def probabilities(*steps, of="value", span=None):
    """A step is a certain piece of text, or a mapping whose first piece was chosen."""
    tokens = []
    for step in steps:
        options = step.items() if isinstance(step, dict) else [(step, 1)]
        found = [Candidate(n, text.encode(), math.log(p)) for n, (text, p) in enumerate(options)]
        tokens.append(Token(0, found[0].piece, found[0].logprob, tuple(found)))
    return pytest.approx(
        {at: getattr(found, of) for at, found in likelihoods(tokens, span).items()}
    )


def test_only_the_tokens_of_a_value_count():
    steps = [{'{"': 0.01}, {"é/": 0.1}, '":', {' "': 0.5, " null": 0.5}, {"x": 0.8}, '"}', ""]
    assert probabilities(*steps) == {"/é~1": 0.4}


def test_a_wish_for_another_layout_is_no_doubt():
    steps = ['{"a":', ' "', "x", {'",': 0.1, '",\n': 0.8, "yz": 0.1}, ' "b":', " null", "}"]
    assert probabilities(*steps) == {"/a": 0.9, "/b": 1}


def test_a_number_that_the_model_wanted_as_null_or_longer_is_unlikely():
    first = ['{"a":', {" ": 0.2, " null": 0.8}, "1", ","]
    second = [' "b":', " ", "1", "5", {"}": 0.1, "\n": 0.2, ".": 0.7}]
    assert probabilities(*first, *second) == {"/a": 0.2, "/b": 0.3}


def test_a_null_is_unlikely_where_the_model_wanted_a_number():
    assert probabilities('{"a":', {" null": 0.3, " ": 0.7}, "}") == {"/a": 0.3}


def test_values_inside_an_object_that_the_model_wanted_null_are_unlikely():
    steps = ['{"a":', {' {"': 0.1, " {": 0.1, " null": 0.8}, 'b": true, "c": true}', ', "d": true}']
    assert probabilities(*steps) == {"/a/b": 0.2, "/a/c": 0.2, "/d": 1}


def test_a_value_after_the_model_wanted_to_stop_is_unlikely():
    steps = ['{"a": "x', {'",': 0.3, '"}': 0.7}, ' "b": true}']
    assert probabilities(*steps) == {"/a": 1, "/b": 0.3}


def test_a_list_has_the_chance_of_ending_where_it_did():
    steps = ['{"a": [', '{"b": []}', ', "]"', {"]": 0.25, ",": 0.75}, "}"]
    assert probabilities(*steps) == {"/a": 0.25, "/a/0/b": 1, "/a/1": 1}


def test_null_and_a_refusal_in_words_count_as_the_wish_for_nothing():
    steps = ['{"a":', {' "': 0.5, " null": 0.4}, {"Oak": 0.3, "Unknown": 0.6, "Elm": 0.1}, '"}']
    assert probabilities(*steps, of="null") == {"/a": 0.7}


def test_talk_around_the_json_is_left_out():
    assert probabilities("Here [1]: ", '{"a":', {" true": 0.6}, "}", " [2]", span=(10, 21)) == {
        "/a": 0.6
    }
