from fractions import Fraction

import pytest

from goodform.grammar.lowering.number_spellings import (
    decimal_multiples,
    unsigned_decimals,
    whole_numbers,
)
from goodform.regular.search import matches


@pytest.mark.parametrize(("low", "high"), [(7, 135), (-120, 99), (-30, -4), (0, 0), (10, 999)])
def test_whole_numbers_are_just_those_in_range(low, high):
    language = whole_numbers(low, high)
    allowed = [n for n in range(-200, 1100) if matches(language, str(n))]
    assert allowed == list(range(low, high + 1))


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.25, 0.3), (0.5, 2.75), (1, 3.07)])
def test_decimals_are_just_those_in_range(low, high):
    language = unsigned_decimals(low, high)
    for number in (cents / 100 for cents in range(400)):
        assert matches(language, str(number)) == (low <= number <= high), number


def test_the_multiples_of_a_quarter_show_in_their_decimals():
    language = decimal_multiples(Fraction(1, 4))
    assert [n for n in range(100) if matches(language, f"3.{n:02}")] == [0, 25, 50, 75]
