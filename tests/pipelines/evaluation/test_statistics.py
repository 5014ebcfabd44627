import itertools
from statistics import NormalDist

import numpy as np
import pytest

from goodform.pipelines.evaluation.statistics import Ratio, auroc, calibration_error, reliability


def share(documents):
    ratio = Ratio()
    for hits, total in documents:
        ratio.add(hits, total)
    return ratio.estimate()


def test_independent_fields_get_wilsons_interval():
    # Newcombe (1998) gives these for 81 of 263 and for 0 of 20.
    found = share([(1, 1)] * 81 + [(0, 1)] * 182)
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=3e-4)
    assert share([(0, 1)] * 20).high == pytest.approx(0.1611, abs=1e-4)
    assert share([(0, 0)]) is None


def test_copies_of_a_field_add_no_certainty():
    once, tenfold = (share([(n, n)] * 30 + [(0, n)] * 10) for n in (1, 10))
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_the_truth_when_fields_are_correlated():
    random = np.random.default_rng(0)
    truth = NormalDist().cdf(1.5 / 2)
    shares, areas = [], []
    for _ in range(400):
        wrong = random.random((60, 8)) < random.beta(0.5, 2, (60, 1))
        found = share((row.sum(), 8) for row in wrong)
        shares.append(found.low <= 0.2 <= found.high)
        scores = np.where(wrong, 1.5, 0) + random.normal(size=(60, 1)) + random.normal(size=(60, 8))
        found = auroc(scores.ravel(), wrong.ravel(), np.repeat(range(60), 8))
        areas.append(found.low <= truth <= found.high)
    assert 0.91 < shares.count(True) / 400 < 0.99
    assert 0.91 < areas.count(True) / 400 < 0.99


def test_auroc_counts_pairs_and_halves_ties():
    random = np.random.default_rng(1)
    scores, wrong = random.integers(0, 5, 80), random.random(80) < 0.3
    pairs = itertools.product(scores[wrong], scores[~wrong])
    expected = np.mean([(np.sign(a - b) + 1) / 2 for a, b in pairs])
    assert auroc(scores, wrong, range(80)).value == pytest.approx(expected)
    assert auroc([1, 2], [False, False], [0, 1]) is None
    assert auroc([0, 1], [False, True], [0, 1]).low < 0.5


def test_calibration_error():
    bands = reliability([0.0, 0.04, 0.9, 1.0], [False, False, True, False])
    assert [band.fields for band in bands] == [2, 2]
    assert calibration_error(bands).value == pytest.approx((0.02 + 0.45) / 2)
