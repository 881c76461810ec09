"""What the score is likely to be with more rows."""

import numpy as np
from scipy.special import stdtrit

from acquire.appraisal.curve import Curve
from acquire.appraisal.gain import Smooth
from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.metrics import higher_is_better, span, to_error

LEVELS = (np.arange(100) + 0.5) / 100
MIDDLE_90 = (0.05, 0.5, 0.95)
FARTHEST = 100  # times the rows; a point of score that takes more is out of reach
TAILS = 8  # degrees of freedom: a standard error is itself a guess, and too low when the worst rows were not drawn
OWN_TREND = 0.4


class Outlook:
    """A weighted mean, quantile by quantile, of two forecasts.

    The campaigns' forecaster knows how other curves went on, but takes each point for a single noisy run. The smooth
    curve knows how exact these points are, but alone is too sure that their trend will last.
    """

    def __init__(self, curve: Curve, smooth: Smooth, rows: int, metric: str) -> None:
        self.curve, self.smooth, self.rows, self.metric = curve, smooth, rows, metric
        self.sign = 1 if higher_is_better(metric) else -1
        self.forecast = fit_forecast(curve.sizes, curve.scores, metric=metric, noise=float(curve.errors[-1]))

    def score(self, size: int) -> np.ndarray:
        """The 5%, 50% and 95% points, with the error that comes of scoring on these rows and no others."""
        shared, today = float(self.curve.errors[-1]), float(to_error(self.curve.scores, self.metric)[-1])
        errors = to_error(self.sign * self._merits(np.array([size]))[0], self.metric).clip(max(0, shared - today) / 2)
        # An error is skewed like a count, and its square root is not.
        shift = shared * stdtrit(TAILS, LEVELS) / (2 * np.sqrt(max(today, shared, 1e-300)))
        errors = (np.sqrt(errors)[:, None] + shift).clip(0) ** 2
        return np.quantile(to_error(errors, self.metric), MIDDLE_90).clip(*span(self.metric))

    def gains(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes x equally likely improvements on the score with today's rows."""
        merits = self._merits(np.append(self.rows, sizes))
        middle, variance = np.median(merits, axis=1, keepdims=True), merits.var(axis=1, keepdims=True) + 1e-300
        # Doubt about today's score is in every later one too, and is no doubt about the gain.
        new_doubt = np.sqrt(1 - variance[0] / np.maximum(variance, variance[0]))
        return (middle - middle[0] + (merits - middle) * new_doubt)[1:]

    def rows_for(self, gain: float) -> list[int | None]:
        """The further rows that `gain` takes with luck, most likely, and without luck; None if out of reach."""
        more = np.unique(np.geomspace(1, FARTHEST * self.rows, 150).round())
        reached = np.quantile(self.gains(self.rows + more), MIDDLE_90[::-1], axis=1) >= gain
        return [int(float(f"{more[each.argmax()]:.2g}")) if each.any() else None for each in reached]

    def _merits(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes x levels: the score on these validation rows, with its sign set so that more is better."""
        learnt = np.sort(self.sign * self.forecast.quantiles(sizes, LEVELS))
        rises = np.quantile(self.smooth.between(self.curve.sizes[-1:], sizes), LEVELS, axis=0).T
        trend = self.sign * (self.curve.scores[-1] + self.sign * rises).clip(*span(self.metric))
        return OWN_TREND * trend + (1 - OWN_TREND) * learnt
