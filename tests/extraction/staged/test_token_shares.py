import math

import pytest

from goodform.engine.requests import Candidate, Token
from goodform.extraction.staged.token_shares import spelling_probabilities


def token(chosen, **chances):
    others = [Candidate(hash(k), k.lstrip("_").encode(), math.log(p)) for k, p in chances.items()]
    return Token(hash(chosen[0]), chosen[0].encode(), math.log(chosen[1]), tuple(others))


def test_a_forbidden_token_lowers_a_probability_and_not_a_share():
    tokens = [token(("1", 0.3), x=0.6, _2=0.1), token(("5", 0.5), _7=0.5), token(('"}', 1.0))]
    found = spelling_probabilities(tokens, ["15", "17", "20", "21", "9"])
    shares = {spelling: each.share for spelling, each in found.items()}
    assert shares == pytest.approx({"15": 0.375, "17": 0.375, "20": 0.125, "21": 0.125})
    assert found["15"].probability == pytest.approx(0.15)


def test_a_value_that_begins_another_is_told_from_it_by_its_end():
    tokens = [token(("Oak", 1.0)), token(('"', 0.6), s=0.4)]
    found = spelling_probabilities(tokens, ["Oak", "Oaks"])
    assert (found["Oak"].share, found["Oaks"].share) == pytest.approx((0.6, 0.4))
