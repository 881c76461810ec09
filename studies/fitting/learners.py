"""Small models, each trained at every point of a grid. Each yields its predictions for the rows `at`, point by point.

`setting` is two numbers from 0 to 1 that choose the model's options. All but the trees share work between points.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from studies.fitting.problems import Rows


def ridge(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """Ridge regression, often on random features."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(at.shape[1], int(max(setting[0] - 0.4, 0) * 170))) / np.sqrt(at.shape[1])
    shift = rng.normal(0, 0.5, mixing.shape[1])

    def expand(x: np.ndarray) -> np.ndarray:
        return np.hstack([np.full((len(x), 1), 10), x, np.maximum(x @ mixing + shift, 0)])

    at = expand(at).astype(np.float32)
    width = at.shape[1]
    penalty = 10 ** (2.5 * setting[1] - 0.5) * np.eye(width)
    for total in _products([(rows := expand(x), np.hstack([rows, y])) for x, y in pools], axes):
        yield at @ np.linalg.solve(total[:, :width] + penalty, total[:, width:]).astype(np.float32)


def naive_bayes(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """Multinomial naive Bayes on counts of words, with its odds tempered."""
    from scipy.sparse import csr_array
    from scipy.special import softmax

    texts = csr_array(at)
    for counts in _products(pools, axes):
        counts = counts + 0.03 * 30 ** setting[0]
        totals = np.log(counts.sum(axis=0))
        yield softmax(0.6 * (texts @ (np.log(counts) - totals).astype(np.float32) + setting[1] * totals), axis=1)


def _products(pools: list[Rows], axes: list[np.ndarray]) -> Iterator[np.ndarray]:
    """x.T @ y at each point of the grid: it adds up over rows, and so over pools."""
    sums = [
        np.cumsum([a.T @ b for a, b in zip(np.split(x, axis[:-1]), np.split(y, axis[:-1]), strict=True)], axis=0)
        for (x, y), axis in zip(pools, axes, strict=True)
    ]
    return (np.sum(parts, axis=0) for parts in product(*sums))


def trees(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """One tree, or a few with random cuts."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    classes, count = pools[0][1].shape[1], 1 if setting[1] < 0.6 else 5
    leaf, depth = int(20 ** setting[0] ** 2 + 0.5), 7 if setting[1] < 0.12 else None
    options: dict[str, object] = {"min_samples_leaf": leaf, "max_depth": depth}
    if count > 1:
        options |= {"splitter": "random", "max_features": 0.5}
    for sizes in product(*axes):
        x, y = (np.concatenate([pool[part][:size] for pool, size in zip(pools, sizes, strict=True)]) for part in (0, 1))
        said, labels = np.zeros((len(at), classes), np.float32), y.argmax(1)
        for seed in range(count):
            if classes == 1:
                said[:, 0] += DecisionTreeRegressor(random_state=seed, **options).fit(x, y).predict(at)
            else:
                tree = DecisionTreeClassifier(random_state=seed, **options).fit(x, labels)
                said[:, tree.classes_] += tree.predict_proba(at)
        yield said / count


def neighbours(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """The nearest neighbours among all pools are among the nearest within each piece of each."""
    wanted, rows = int(10 ** setting[0] + 0.5), np.arange(len(at))[:, None]
    labels, first, nearest = np.concatenate([y for _, y in pools]), 0, []

    def closest(*parts: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        distance, index = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        if distance.shape[1] <= wanted:
            return distance, index
        near = np.argpartition(distance, wanted - 1, axis=1)[:, :wanted]
        return distance[rows, near], index[rows, near]

    for (x, _), axis in zip(pools, axes, strict=True):
        found: list[tuple[np.ndarray, np.ndarray]] = []
        for piece in np.split(np.arange(len(x), dtype=np.int32), axis[:-1]):
            distance = (x[piece] ** 2).sum(1) - 2 * at @ x[piece].T
            found.append(closest(*found[-1:], (distance, np.broadcast_to(first + piece, distance.shape))))
        nearest.append(found)
        first += len(x)
    for parts in product(*nearest):
        distance, index = closest(*parts)
        votes = (np.abs(distance + (at**2).sum(1, keepdims=True)) + 1e-6) ** (-0.5 * (setting[1] > 0.4))
        yield ((votes / votes.sum(1, keepdims=True)).astype(np.float32)[:, None] @ labels[index])[:, 0]
