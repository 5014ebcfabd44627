import itertools
import math

import pytest

from goodform.learning.error_bound import ErrorSample, checks_needed, most_errors_left


@pytest.mark.parametrize("wrong", range(1, 9))
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_over_every_order_of_drawing_and_every_look_the_bound_holds(wrong, confidence):
    size, failed = 10, 0
    for places in itertools.combinations(range(size), wrong):
        errors = [int(place in places) for place in range(size)]
        looks = (ErrorSample(size, errors[:checked]) for checked in range(size + 1))
        failed += any(most_errors_left(sample, confidence) < wrong for sample in looks)
    assert failed / math.comb(size, wrong) <= 1 - confidence


def test_it_holds_where_one_document_has_all_the_wrong_fields():
    size, failed = 40, 0
    for place in range(size):
        errors = [8 * (index == place) for index in range(size)]
        looks = (ErrorSample(size, errors[:checked], 8) for checked in range(size + 1))
        failed += any(most_errors_left(sample, 0.9) < 8 for sample in looks)
    assert failed / size <= 0.1


def test_with_no_checks_anything_may_be_wrong_and_with_all_only_what_was_left_so():
    assert most_errors_left(ErrorSample(50, []), 0.95) == 50
    assert most_errors_left(ErrorSample(3, [0, 1, 0]), 0.95) == 1
    assert most_errors_left(ErrorSample(3, [0, 1, 0], is_corrected=True), 0.95) == 0


def test_the_checks_needed_are_just_enough():
    needed = checks_needed(ErrorSample(100_000, []), 2000, 0.95, 0)
    # A sample whose size is fixed beforehand takes 149.
    assert 149 < needed < 200
    bounds = [most_errors_left(ErrorSample(100_000, [0] * n), 0.95) for n in (needed, needed - 1)]
    assert bounds[0] <= 2000 < bounds[1]


def test_too_many_errors_pass_only_by_being_corrected():
    errors = [1, 0, 0, 0] * 5
    assert checks_needed(ErrorSample(200, errors), 4, 0.95, 0.25) is None
    assert 150 < checks_needed(ErrorSample(200, errors, is_corrected=True), 4, 0.95, 0.25) <= 180
