"""Turns a field's signals into the probability that it is wrong."""

import math
from collections.abc import Mapping, Sequence

from goodform.audit.default_weights import WEIGHTS
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract

Signals = Mapping[str, float]

# How far a weight is expected to lie from its default. It keeps a few labels from misleading.
_SPREAD = 1.0
_FIELD_SPREAD = 0.7
_STEPS = 50


def risk_of(signals: Signals, calibration: Calibration) -> float:
    weights = calibration.weights or {}
    odds = sum(weights.get(name, WEIGHTS.get(name, 0)) * x for name, x in signals.items())
    return 1 / (1 + math.exp(-max(min(odds, 30), -30)))


def weights_of(calibration: Calibration) -> dict[str, float]:
    return dict(WEIGHTS) if calibration.weights is None else calibration.weights


def with_weights(contract: Contract) -> Contract:
    """For a contract that is stored, whose risks must not move when the priors do."""
    calibration = contract.calibration
    spelt_out = calibration.model_copy(update={"weights": weights_of(calibration)})
    return contract.model_copy(update={"calibration": spelt_out})


def fit(
    cases: Sequence[tuple[Signals, bool]],
    prior: Mapping[str, float] = WEIGHTS,
    spread: float = _SPREAD,
) -> dict[str, float]:
    """The likeliest weights, given whether each case was wrong and a normal prior."""
    import numpy as np

    names = sorted({name for signals, _ in cases for name in signals} | prior.keys())
    x = np.array([[signals.get(name, 0.0) for name in names] for signals, _ in cases])
    y = np.array([is_wrong for _, is_wrong in cases], dtype=float)
    start = np.array([prior.get(name, 0.0) for name in names])
    pull = np.array([(_FIELD_SPREAD if n.startswith("/") else spread) ** -2 for n in names])

    def loss(w: np.ndarray) -> float:
        return float(
            (np.logaddexp(0, x @ w) - y * (x @ w)).sum() + (pull * (w - start) ** 2).sum() / 2
        )

    weights = start
    for _ in range(_STEPS):
        p = 1 / (1 + np.exp(-np.clip(x @ weights, -30, 30)))
        slope = x.T @ (p - y) + pull * (weights - start)
        step = np.linalg.solve((x.T * (p * (1 - p))) @ x + np.diag(pull), slope)
        # Newton's step overshoots where the labels all but separate.
        while loss(weights - step) > loss(weights) and abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
        if abs(step).max() < 1e-6:
            break
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}
