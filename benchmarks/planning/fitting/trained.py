"""Curves and surfaces measured by training small models on random tables, at every point of a grid."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from acquire.benchmarks.planning.fitting.tables import Rows, random_pools, random_table
from acquire.benchmarks.planning.worlds import World

VALIDATION = 2500
SHUFFLES = 3


def trained_worlds(seed: int) -> list[World]:
    """One problem seen in several ways: averaged over shuffles, and as single runs on small validation sets."""
    rng = np.random.default_rng(seed)
    count = rng.choice([1, 2, 3], p=[0.4, 0.48, 0.12])
    learners: list[tuple[Any, int, float]] = [(_ridge, 90, 26000), (_tree, 12, 9000), (_neighbours, 30, 6000)]
    learner, features, top = learners[rng.choice(3, p=[0.35, 0.45, 0.2] if count == 1 else [0.55, 0.3, 0.15])]
    x, y = random_table(VALIDATION + int(top * (2 * count - 0.5)), features, rng)
    pools = random_pools((x[VALIDATION:], y[VALIDATION:]), count, rng)
    if min(len(rows) for rows, _ in pools) < 1000:
        return []
    steps, step = {1: (19, 0.5), 2: (9, 0.92), 3: (6, 1.1)}[count]
    top *= rng.uniform(0.3, 1)
    axes = [
        np.unique(
            (min(len(rows), top) * 2 ** -(np.arange(steps) * step + rng.uniform(0, 0.3 * step, steps))).astype(int) + 1
        )
        for rows, _ in pools
    ]
    setting, runs = rng.random(2), []
    for _ in range(SHUFFLES):
        orders = [rng.permutation(len(rows))[: axis[-1]] for (rows, _), axis in zip(pools, axes, strict=True)]
        shuffled = [(rows[order], labels[order]) for (rows, labels), order in zip(pools, orders, strict=True)]
        runs.append(np.array(list(learner(shuffled, axes, x[:VALIDATION], setting)), dtype=np.float32))
    shape, truth, worlds = [len(axis) for axis in axes], y[:VALIDATION], []
    metric = "accuracy" if y.shape[1] > 1 else "rmse"
    mean = np.mean([_score(metric, run, truth)[0] for run in runs], axis=0)
    worlds.append(World(str(seed), metric, axes, mean.reshape(shape), "averaged"))
    for run in runs:
        metric = rng.choice(
            ["accuracy"] * 4 + ["f1", "recall", "log_loss"] if y.shape[1] > 1 else ["rmse", "mae", "mse", "r2"]
        )
        rows = rng.permutation(VALIDATION)[: int(np.exp(rng.uniform(np.log(150), np.log(VALIDATION))))]
        scores, noise = _score(metric, run[:, rows], truth[rows])
        worlds.append(World(str(seed), str(metric), axes, scores.reshape(shape), "single", noise))
    return worlds


def _score(metric: str, said: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """The metric at each grid point, and its standard error at the middle one."""
    if metric in ("rmse", "mae", "mse", "r2"):
        each = np.abs(said - truth)[..., 0] ** (1 if metric == "mae" else 2) / truth.var()
    elif metric == "log_loss":
        chances = said.clip(0.005, 1)
        each = -np.log((chances * truth).sum(2) / chances.sum(2))
    else:
        guess, label = said.argmax(2), truth.argmax(1)
        each, own = guess == label, label == label[0]
        if metric != "accuracy":
            each = each[:, own] * (
                2 * own.sum() / (own.sum() + (guess == label[0]).sum(1, keepdims=True)) if metric == "f1" else 1
            )
    scores, noise = each.mean(1), each[len(each) // 2].std() / np.sqrt(each.shape[1])
    if metric == "rmse":
        return np.sqrt(scores), float(noise / 2 / np.sqrt(scores[len(scores) // 2]))
    return 1 - scores if metric == "r2" else scores, float(noise)


def _ridge(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """Ridge regression, often on random features. Its sums over rows add up across pools."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(at.shape[1], int(max(setting[0] - 0.4, 0) * 170))) / np.sqrt(at.shape[1])
    shift = rng.normal(0, 0.5, mixing.shape[1])

    def expand(x: np.ndarray) -> np.ndarray:
        return np.hstack([np.full((len(x), 1), 10), x, np.maximum(x @ mixing + shift, 0)])

    sums = []
    for (x, y), axis in zip(pools, axes, strict=True):
        pieces = zip(np.split(expand(x), axis[:-1]), np.split(y, axis[:-1]), strict=True)
        sums.append(np.cumsum([rows.T @ np.hstack([rows, labels]) for rows, labels in pieces], axis=0))
    at = expand(at)
    width = at.shape[1]
    for parts in product(*sums):
        total = np.sum(parts, axis=0)
        yield at @ np.linalg.solve(total[:, :width] + 10 ** (2.5 * setting[1] - 0.5) * np.eye(width), total[:, width:])


def _tree(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    classes = pools[0][1].shape[1]
    options = {"min_samples_leaf": int(30 ** setting[0]), "max_depth": int(5 * 4 ** setting[1]), "random_state": 0}
    for sizes in product(*axes):
        x, y = (np.concatenate([pool[part][:size] for pool, size in zip(pools, sizes, strict=True)]) for part in (0, 1))
        if classes == 1:
            yield DecisionTreeRegressor(**options).fit(x, y).predict(at)[:, None]
        else:
            tree = DecisionTreeClassifier(**options).fit(x, y.argmax(1))
            yield tree.predict_proba(at) @ np.eye(classes)[tree.classes_]


def _neighbours(pools: list[Rows], axes: list[np.ndarray], at: np.ndarray, setting: np.ndarray) -> Iterator[np.ndarray]:
    """The nearest neighbours among all pools are among the nearest within each."""
    wanted, rows, nearest = int(12 ** setting[0]), np.arange(len(at))[:, None], []
    for (x, y), axis in zip(pools, axes, strict=True):
        distance, found = (x * x).sum(1) - 2 * at @ x.T, []
        for size in axis:
            near = np.argpartition(distance[:, :size], min(wanted, size) - 1, axis=1)[:, :wanted]
            found.append((distance[rows, near], y[near].astype(np.float32)))
        nearest.append(found)
    for parts in product(*nearest):
        distance, labels = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        yield labels[rows, distance.argsort(1)[:, :wanted]].mean(1)
