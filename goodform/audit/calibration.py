"""Turns a field's signals into the probability that it is wrong."""

import math
from collections.abc import Mapping, Sequence, Set

from goodform.audit.signals.bias import is_field_bias
from goodform.audit.signals.registry import SIGNALS, prior_weight
from goodform.contracts.calibration import Calibration
from goodform.contracts.contract import Contract

Signals = Mapping[str, float]
"""Strengths, by the name of a signal or of a field's bias."""

# How far a weight is expected to lie from its prior. It keeps a few labels from misleading.
_SPREAD = 1.0
_FIELD_SPREAD = 0.7
_HELD_PRECISION = 1e9
_MOST_STEPS = 50
_MOST_LOG_ODDS = 30


def risk_of(signals: Signals, calibration: Calibration) -> float:
    """A calibration may hold weights for signals that this version lacks. They go unused."""
    weights = calibration.weights or {}
    log_odds = sum(
        weights.get(name, prior_weight(name)) * strength for name, strength in signals.items()
    )
    return 1 / (1 + math.exp(-max(min(log_odds, _MOST_LOG_ODDS), -_MOST_LOG_ODDS)))


def weights_of(calibration: Calibration) -> dict[str, float]:
    if calibration.weights is None:
        return {name: signal.weight for name, signal in SIGNALS.items()}
    return calibration.weights


def with_weights(contract: Contract) -> Contract:
    """The contract with its weights spelt out, so that its risks stay if the priors change."""
    calibration = contract.calibration
    spelt_out = calibration.model_copy(update={"weights": weights_of(calibration)})
    return contract.model_copy(update={"calibration": spelt_out})


def fit(
    cases: Sequence[tuple[Signals, bool]],
    priors: Mapping[str, float] | None = None,
    held: Set[str] = frozenset(),
) -> dict[str, float]:
    """The likeliest weights, given whether each case was wrong and a normal prior.

    That is centred on the default weights, unless `priors` gives others. The `held` stay there.
    """
    import numpy as np

    names = sorted({name for signals, _ in cases for name in signals} | SIGNALS.keys())
    x = np.array([[signals.get(name, 0.0) for name in names] for signals, _ in cases])
    y = np.array([is_wrong for _, is_wrong in cases], dtype=float)
    prior = np.array([(priors or {}).get(name, prior_weight(name)) for name in names])
    spreads = [_FIELD_SPREAD if is_field_bias(name) else _SPREAD for name in names]
    precision = np.array([spread**-2 for spread in spreads])
    precision[[name in held for name in names]] = _HELD_PRECISION

    def loss(weights: np.ndarray) -> float:
        log_odds = x @ weights
        misfit = (np.logaddexp(0, log_odds) - y * log_odds).sum()
        return float(misfit + (precision * (weights - prior) ** 2).sum() / 2)

    weights = prior
    for _ in range(_MOST_STEPS):
        risks = 1 / (1 + np.exp(-np.clip(x @ weights, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)))
        gradient = x.T @ (risks - y) + precision * (weights - prior)
        hessian = (x.T * (risks * (1 - risks))) @ x + np.diag(precision)
        step = np.linalg.solve(hessian, gradient)
        # Newton's step overshoots where the labels all but separate.
        while loss(weights - step) > loss(weights) and abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
        if abs(step).max() < 1e-6:
            break
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}
