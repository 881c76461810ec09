"""Chooses which unlabelled records are worth a label.

Entropy, least confidence and margin: Settles, "Active Learning Literature Survey". k-centres: Sener and Savarese,
"Active Learning for Convolutional Neural Networks: A Core-Set Approach".
"""

from typing import Any

import numpy as np

from acquire.core.errors import InputError, suggest

METHODS = ("entropy", "least-confidence", "margin", "k-centres", "random")
_BLOCK = 4_000_000  # distances held at once


def select(
    method: str, count: int, *, probabilities: Any = None, features: Any = None, chosen: Any = None, seed: int = 0
) -> np.ndarray:
    """The rows of up to `count` candidates, the best first. Ties fall at random.

    Candidates are the rows of `probabilities` (a column for each class) or of `features`. `chosen` holds the features
    of the records that are already labelled.

    >>> select("entropy", 2, probabilities=[[0.9, 0.1], [0.5, 0.5], [0.7, 0.3]]).tolist()
    [1, 2]
    """
    if method not in METHODS:
        raise InputError(f'"{method}" is not one of {", ".join(METHODS)}.{suggest(method, METHODS)}')
    if count < 0:
        raise InputError(f"count is {count}. It cannot be negative.")
    by_features = method == "k-centres" or (method == "random" and probabilities is None)
    name, given = ("features", features) if by_features else ("probabilities", probabilities)
    if given is None:
        raise InputError(f'"{method}" needs the {name} of the candidates.')
    order = np.random.default_rng(seed).permutation(len(given))
    if method == "random" or not len(order):
        return order[:count]
    rows = _matrix(name, given)[order]
    if method == "k-centres":
        centres = rows[:0] if chosen is None or not len(chosen) else _matrix("chosen", chosen)
        return order[_farthest_first(rows, centres, min(count, len(rows)))]
    if (rows < 0).any():
        raise InputError(f"probabilities has {rows.min():g}. They cannot be negative.")
    return order[np.argsort(_certainty(method, rows), kind="stable")[:count]]


def _certainty(method: str, probabilities: np.ndarray) -> np.ndarray:
    if method == "entropy":
        return (probabilities * np.log(probabilities.clip(1e-300))).sum(axis=1)
    if method == "margin" and probabilities.shape[1] > 1:
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return first - second
    return probabilities.max(axis=1)


def _farthest_first(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """Again and again, take the point that is farthest from all those taken."""
    if centres.shape[1] != points.shape[1]:
        raise InputError(f"chosen has {centres.shape[1]} columns and features has {points.shape[1]}. They must match.")
    middle = points.mean(axis=0)  # squares of large coordinates would swallow the distances between them
    points, centres = points - middle, centres - middle
    squares = (points**2).sum(axis=1)

    def to_nearest(others: np.ndarray) -> np.ndarray:
        return squares + ((others**2).sum(axis=1) - 2 * (points @ others.T)).min(axis=1)

    distance, step = np.full(len(points), np.inf), max(1, _BLOCK // len(points))
    for start in range(0, len(centres), step):
        distance = np.minimum(distance, to_nearest(centres[start : start + step]))
    taken = np.empty(count, dtype=np.int64)
    for place in range(count):
        taken[place] = farthest = np.argmax(distance)
        distance = np.minimum(distance, to_nearest(points[farthest, None]))
        distance[farthest] = -np.inf
    return taken


def _matrix(name: str, values: Any) -> np.ndarray:
    matrix = np.asarray(values, dtype=float)
    if matrix.ndim != 2:
        raise InputError(f"{name} has shape {matrix.shape}. It needs a row for each record.")
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(f"{name}[{row}, {column}] is {matrix[row, column]}. Every entry must be a number.")
    return matrix
