"""How often the belief is really wrong at each level of doubt, and so how many labels are right."""

import numpy as np
from scipy.special import expit, logit

from acquire.strategies.labels import constants
from acquire.strategies.labels.job import Share

LEVELS = np.linspace(-8, 6, 57)  # log odds of an error
BENDS = np.arange(-6.0, 4.0, 1.5)  # where the correction may bend
DRAWS = 1000
NEWTON_STEPS = 12
ENDS = (0.05, 0.95)

# Each column is one way in which the belief may be off, at the size that the prior gives it.
_SHAPES = np.column_stack([
    np.full(len(LEVELS), constants.SHIFT_SPREAD),
    constants.SLOPE_SPREAD * (LEVELS + 1),
    constants.BEND_SPREAD * np.exp(-(((LEVELS[:, None] - BENDS) / 1.5) ** 2)),
])  # fmt: skip


def _log_odds(doubt: np.ndarray) -> np.ndarray:
    return logit(doubt.clip(expit(LEVELS[0]), expit(LEVELS[-1])))


def _counts(doubt: np.ndarray) -> np.ndarray:
    level = np.rint((_log_odds(doubt) - LEVELS[0]) / (LEVELS[1] - LEVELS[0])).astype(int)
    return np.bincount(level, minlength=len(LEVELS))


class Calibration:
    """A Bayesian logistic regression of being wrong on the doubt, by Laplace's approximation."""

    def __init__(self, doubt: np.ndarray, is_wrong: np.ndarray) -> None:
        seen, wrong = _counts(doubt), _counts(doubt[is_wrong])
        weights = np.zeros(_SHAPES.shape[1])
        for _ in range(NEWTON_STEPS):
            chance = expit(LEVELS + _SHAPES @ weights)
            firmness = (_SHAPES.T * (seen * chance * (1 - chance))) @ _SHAPES + np.eye(len(weights))
            step = np.linalg.solve(firmness, _SHAPES.T @ (wrong - seen * chance) - weights)
            weights += step / max(1, np.abs(_SHAPES @ step).max())
        self.corrected = np.maximum.accumulate(LEVELS + _SHAPES @ weights) + 1e-3 * LEVELS
        self.spread = _SHAPES @ np.linalg.inv(np.linalg.cholesky(firmness)).T

    def correct(self, doubt: np.ndarray) -> np.ndarray:
        return expit(np.interp(_log_odds(doubt), LEVELS, self.corrected))

    def errors(self, doubt: np.ndarray) -> np.ndarray:
        """Draws of the number of errors among records with these corrected doubts."""
        rng = np.random.default_rng(0)
        shifts = rng.standard_normal((DRAWS, self.spread.shape[1])) @ self.spread.T
        before = np.interp(LEVELS, self.corrected, np.arange(len(LEVELS))).round().astype(int)
        counts = _counts(doubt[(doubt > 0) & (doubt < 1)])
        is_used = counts > 0
        chances = expit(LEVELS + shifts[:, before])[:, is_used]
        return rng.binomial(counts[is_used], chances).sum(axis=1) + np.sum(doubt >= 1)

    def share_right(self, doubt: np.ndarray) -> Share:
        if not len(doubt):
            return Share(0.0, 0.0, 1.0)
        low, high = np.quantile(1 - self.errors(doubt) / len(doubt), ENDS)
        value = float(1 - doubt.mean())
        return Share(value, min(float(low), value), max(float(high), value))
