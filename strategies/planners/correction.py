"""The margin that `corrected` adds to the target, fitted on another curve as in Mahmood et al. (2022)."""

import numpy as np
from numpy.typing import ArrayLike

from acquire.core.errors import InputError
from acquire.strategies.forecasters.bootstrap import BootstrapForecast
from acquire.strategies.forecasters.points import LEAST_POINTS, as_points, count_distinct


def fit_correction(sizes: ArrayLike, scores: ArrayLike, *, metric: str = "accuracy", family: str = "power") -> float:
    """The least margin with which one fit to a tenth of this curve's data would have met every later score."""
    at, values = as_points(sizes, scores, metric)
    totals = np.unique(at.sum(axis=1))
    if len(totals) <= LEAST_POINTS or values.ndim > 1:
        raise InputError(f"A correction is fitted on one curve of over {LEAST_POINTS} sizes, not {count_distinct(at)}.")
    early = at.sum(axis=1) <= max(totals[-1] / 10, totals[LEAST_POINTS - 1])
    forecast = BootstrapForecast(at[early], values[early], metric, family, seed=0, resamples=1)
    said = forecast.curves(at[~early])[0]
    too_hopeful = forecast.merit(said) > forecast.merit(values[~early])
    return float(np.abs(said - values[~early])[too_hopeful].max(initial=0))
