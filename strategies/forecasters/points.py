"""Checks the measured points, and the sizes that a forecast is asked about."""

import numpy as np
from numpy.typing import ArrayLike

from acquire.core.errors import InputError
from acquire.strategies.metrics import higher_is_better, span

LEAST_POINTS = 3
MOST_POOLS = 32


def as_floats(values: ArrayLike, name: str) -> np.ndarray:
    """A float64 copy, so that the caller's array is never changed."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, in rows of one length: {error}.") from error


def refuse(bad: np.ndarray, values: np.ndarray, name: str, advice: str) -> None:
    """Name the first entry that is `bad`."""
    if np.any(bad):
        at = tuple(np.argwhere(np.atleast_1d(bad))[0])
        place = f"[{', '.join(map(str, at))}]" if np.ndim(values) else ""
        raise InputError(f"{name}{place} is {np.atleast_1d(values)[at]:g}. {advice}")


def as_sizes(sizes: ArrayLike, name: str = "sizes", pools: int | None = None) -> np.ndarray:
    """Sizes with a row for each point and a column for each pool."""
    values = as_floats(sizes, name)
    refuse(~np.isfinite(values) | (values < 0), values, name, "A size is a number, 0 or more.")
    if values.ndim < 2:
        values = values.reshape(1, -1) if pools and pools > 1 else values.reshape(-1, 1)
    if values.ndim > 2 or values.shape[1] != (pools or values.shape[1] or 1):
        raise InputError(f"{name} has shape {np.shape(sizes)}. Give a row for each point and a column for each pool.")
    if values.shape[1] > MOST_POOLS:
        raise InputError(f"{name} has {values.shape[1]} pools, and the limit is {MOST_POOLS}. Merge like pools.")
    return values


def as_scores(scores: ArrayLike, metric: str, name: str = "scores") -> np.ndarray:
    values = as_floats(scores, name)
    least, most = span(metric)
    refuse(~np.isfinite(values), values, name, "It is missing or infinite: give the value, or leave the point out.")
    advice = (
        f'{metric} is at most 1. Give percentages as fractions (0.92 for 92%), or use the metric "loss" for an error.'
    )
    refuse(values > most, values, name, advice)
    advice = (
        'Use the metric "score" for a score that can be negative.' if higher_is_better(metric) else "Drop its sign."
    )
    refuse(values < least, values, name, f"{metric} is never negative. {advice}")
    return values


def as_points(sizes: ArrayLike, scores: ArrayLike, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Checked sizes and scores, without the points that have no data at all."""
    at, values = as_sizes(sizes), np.atleast_1d(as_scores(scores, metric))
    if len(values) != len(at):
        raise InputError(f"There are {len(at)} rows of sizes and {len(values)} of scores. Give a score for each.")
    return at[at.any(axis=1)], values[at.any(axis=1)]


def count_distinct(sizes: np.ndarray) -> int:
    return len(np.unique(sizes, axis=0))


def check_enough(sizes: np.ndarray) -> None:
    if (count := count_distinct(sizes)) < LEAST_POINTS:
        raise InputError(
            f"A forecast needs scores at {LEAST_POINTS} or more different sizes, and there are {count}."
            " Train on a half, a quarter and an eighth of the data too."
        )
