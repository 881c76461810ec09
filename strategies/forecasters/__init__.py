"""Forecasters: from the scores measured so far to a distribution over the score at other sizes."""

import numpy as np
from numpy.typing import ArrayLike

from acquire.core.errors import InputError, suggest
from acquire.strategies.forecasters.auto import LearntForecast
from acquire.strategies.forecasters.base import Forecast
from acquire.strategies.forecasters.bootstrap import BootstrapForecast
from acquire.strategies.forecasters.families import FAMILIES
from acquire.strategies.forecasters.points import as_floats, as_points, check_enough, refuse

__all__ = ["FAMILIES", "FORECASTERS", "Forecast", "fit_forecast"]

FORECASTERS = ("auto", "loc")


def fit_forecast(
    sizes: ArrayLike,
    scores: ArrayLike,
    *,
    metric: str = "accuracy",
    method: str = "auto",
    seed: int = 0,
    noise: float | None = None,
    family: str = "power",
) -> Forecast:
    """Forecast from `scores` measured at `sizes` (flat, or points x pools). Sizes may repeat.

    `noise` is a score's standard error from the size of the validation set, and only `auto` reads it.
    `family` and `seed` are for `loc`: `auto` draws nothing at random.

    >>> forecast = fit_forecast([100, 200, 400, 800, 1600], [0.70, 0.76, 0.81, 0.85, 0.88])
    >>> low, high = forecast.quantiles([6400], [0.05, 0.95])[0]
    >>> bool(0.88 < low < 0.92 < high < 0.97)
    True
    """
    if method not in FORECASTERS:
        raise InputError(
            f'The forecaster "{method}" is not one of {", ".join(FORECASTERS)}.{suggest(method, FORECASTERS)}'
        )
    at, values = as_points(sizes, scores, metric)
    if values.shape[1:] not in ((), (1,)):
        raise InputError(f"scores has shape {values.shape}. Forecast one column at a time.")
    check_enough(at)
    if method == "loc":
        return BootstrapForecast(at, values.ravel(), metric, family, seed)
    error = as_floats(noise or 0, "noise")
    refuse(~np.isfinite(error) | (error < 0), error, "noise", "A standard error is a number, 0 or more.")
    return LearntForecast(at, values.ravel(), metric, float(error))
