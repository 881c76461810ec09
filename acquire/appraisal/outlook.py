"""What the score is likely to be with more rows."""

import numpy as np
from scipy.special import stdtrit

from acquire.appraisal.curve import Curve
from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.metrics import higher_is_better, span, to_error

LEVELS = (np.arange(200) + 0.5) / 200
MIDDLE_90 = (0.05, 0.5, 0.95)
FARTHEST = 100  # times the rows; a point of score that takes more is out of reach
TAILS = 8  # degrees of freedom: a standard error is itself a guess, and too low when the worst rows were not drawn


class Outlook:
    """The forecaster tells what these validation rows would score. New rows add the error that all points share."""

    def __init__(self, curve: Curve, rows: int, metric: str) -> None:
        self.rows, self.metric, self.sign = rows, metric, 1 if higher_is_better(metric) else -1
        self.shared, self.error = float(curve.errors[-1]), to_error(curve.scores[-1], metric)
        self.forecast = fit_forecast(curve.sizes, curve.scores, metric=metric, noise=self.shared)

    def score(self, size: int) -> np.ndarray:
        """The 5%, 50% and 95% points."""
        errors = to_error(self.forecast.quantiles([size], LEVELS)[0], self.metric)
        shift = self.shared * stdtrit(TAILS, LEVELS)
        # An error is skewed like a count, and its square root is not.
        scale = 2 * np.sqrt(max(self.error, self.shared, 1e-300))
        errors = (np.sqrt(errors.clip(0))[:, None] + shift / scale).clip(0) ** 2
        return np.quantile(to_error(errors, self.metric), MIDDLE_90).clip(*span(self.metric))

    def gains(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes x 3: the 5%, 50% and 95% points of the improvement on today's rows."""
        scores = np.sort(self.sign * self.forecast.quantiles(np.append(self.rows, sizes), MIDDLE_90))
        middle, widths = scores[:, 1:2], np.ptp(scores, axis=1, keepdims=True) + 1e-300
        # Doubt about today's score is in every later one too, and is no doubt about the gain.
        new_doubt = np.sqrt(1 - (widths[0] / np.maximum(widths, widths[0])) ** 2)
        return (middle - middle[0] + (scores - middle) * new_doubt)[1:]

    def rows_for(self, gain: float) -> list[int | None]:
        """The further rows that `gain` takes with luck, most likely, and without luck; None if out of reach."""
        more = np.unique(np.geomspace(1, FARTHEST * self.rows, 300).round())
        reached = self.gains(self.rows + more)[:, ::-1] >= gain
        return [int(float(f"{more[each.argmax()]:.2g}")) if each.any() else None for each in reached.T]
