"""Which subsets of the owned data to train on, and how much data that takes."""

import numpy as np
from numpy.typing import ArrayLike

from acquire.core.errors import InputError
from acquire.strategies.forecasters.points import LEAST_POINTS, as_sizes
from acquire.strategies.planners.constants import LEAST_PILOT, LEAST_SUBSET

EVEN_STEPS = 5  # the paper trains on a fifth of the data, two fifths, and so on


def pilot_size(owned: ArrayLike) -> np.ndarray:
    """How many records each pool must have before a curve can be measured.

    A pool that has too few is brought to a size at which its effect can show beside the largest pool's.
    """
    have = as_sizes(owned, "owned").ravel()
    return np.where(have >= LEAST_PILOT, LEAST_PILOT, max(2 * LEAST_PILOT, have.max() // 20)).astype(np.int64)


def design(
    owned: ArrayLike, runs: int | None = None, method: object = "auto", done: ArrayLike | None = None
) -> np.ndarray:
    """The sizes to train on, a row for each run, from the least data to all of `owned`.

    There are at most `runs` rows. With `done`, the sizes already measured, only rows that add to those are given.

    >>> design([3200]).ravel().tolist()
    [100, 200, 400, 566, 800, 1131, 1600, 2263, 3200]
    """
    have = as_sizes(owned, "owned").ravel()
    if runs is not None and runs < 1:
        raise InputError(f"runs is {runs}. Allow at least one training run; a first forecast needs {LEAST_POINTS}.")
    pools = np.flatnonzero(have)
    even = isinstance(method, str) and method != "auto"
    fractions = _even(len(pools)) if even else 2.0 ** -_halvings(len(pools))
    # A small pool's rows are drawn closer together, so that the least of them can still train a model.
    least = np.minimum(LEAST_SUBSET, have[pools] / 4) / have[pools]
    squeeze = np.minimum(np.log(least) / np.log(fractions.min(initial=0.5)), 1)
    rows = np.zeros((len(fractions), len(have)))
    rows[:, pools] = (have[pools] * fractions**squeeze).round().clip(1)
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    if done is not None and np.size(done):
        rows = _further(rows, as_sizes(done, "done", len(have)), even)
    rows = rows[:runs]
    return rows[np.argsort(rows.sum(axis=1), kind="stable")].astype(np.int64)


def _halvings(pools: int) -> np.ndarray:
    """How many times each pool is halved in each run, the most telling runs first."""
    if pools == 1:
        return np.array([0, 2, 4, 1, 3, 0.5, 1.5, 5, 2.5])[:, None]
    every, one = np.ones((1, pools)), np.eye(pools)
    return np.vstack([0 * every, 2 * every, 2 * one, 4 * every, every, 4 * one, 3 * every, one, 3 - 2 * one])


def _even(pools: int) -> np.ndarray:
    """The paper's fractions of all pools at once, which cannot tell pools apart, and then of each pool alone."""
    every, one = np.ones((1, pools)), np.eye(pools)
    fractions = np.array([1, 3, 2, 4]) / EVEN_STEPS
    return np.vstack([every, *(part for share in fractions for part in (share * every, 1 - (1 - share) * one))])


def _further(rows: np.ndarray, done: np.ndarray, even: bool) -> np.ndarray:
    """All of the data, and the rows that are far from any measured one."""
    gaps = np.abs(np.log2((rows[:, None] + 1) / (done + 1))).max(axis=2).min(axis=1)
    if len(np.unique(done, axis=0)) < LEAST_POINTS + 1 or (rows[0] > 0)[~done.any(axis=0)].any():
        wanted = np.flatnonzero(gaps[1:] > 0.2) + 1
    elif even:  # after the first round the paper adds only the latest score
        wanted = np.arange(0)
    else:
        wanted = np.flatnonzero((gaps > 0.4)[1:] & (rows[1:] > 1.1 * done.max(axis=0)).any(axis=1)) + 1
        wanted = wanted[np.argsort(-np.log1p(rows[wanted]).sum(axis=1), kind="stable")][: 1 + 2 * rows.shape[1]]
    return rows[[0, *wanted]]
