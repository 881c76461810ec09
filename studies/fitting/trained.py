"""Curves and surfaces measured by training small models on random tables, at every point of a grid."""

import warnings
from typing import Any

import numpy as np

from acquire.benchmarks.planning.worlds import World
from studies.fitting.learners import naive_bayes, neighbours, ridge, trees
from studies.fitting.problems import random_pools, random_table, random_texts

VALIDATION = 2500
VIEWS = 3  # of each run: a metric and some of the validation rows
GRIDS = {1: (21, 0.5), 2: (9, 1.0), 3: (6, 1.35)}  # sizes in a pool, and the doublings between them
# Each learner's most features and most rows in a pool, and its share of the problems with one, two and three pools.
LEARNERS: list[tuple[Any, int, int, tuple[float, ...]]] = [
    (ridge, 90, 26_000, (0.24, 0.28, 0.32)),
    (trees, 12, 12_000, (0.40, 0.32, 0.20)),
    (neighbours, 30, 14_000, (0.24, 0.26, 0.30)),
    (naive_bayes, 0, 14_000, (0.12, 0.14, 0.18)),
]


def trained_worlds(count: int, seed: int) -> list[World]:
    """One problem with `count` pools, as single runs on small validation sets, and at times as a mean of shuffles."""
    rng = np.random.default_rng([count, seed])
    learner, features, top, _ = LEARNERS[rng.choice(len(LEARNERS), p=[row[3][count - 1] for row in LEARNERS])]
    top = int(top * rng.uniform(0.35, 1) / (count if learner is trees else 1) ** 0.5)
    total = VALIDATION + top * count
    x, y = random_table(total, features, rng) if features else random_texts(total, rng)
    pools = random_pools((x[VALIDATION:], y[VALIDATION:]), count, rng)
    if min(len(rows) for rows, _ in pools) < 700:
        return []
    axes = [_axis(len(rows), count, pool > 0, rng) for pool, (rows, _) in enumerate(pools)]
    shape, truth, setting = [len(axis) for axis in axes], y[:VALIDATION], rng.random(2)
    shuffles, runs, worlds = 3 if rng.random() < 0.15 else 1, [], []
    for _ in range(shuffles):
        orders = [rng.permutation(len(rows))[: axis[-1]] for (rows, _), axis in zip(pools, axes, strict=True)]
        shuffled = [(rows[order], labels[order]) for (rows, labels), order in zip(pools, orders, strict=True)]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # few rows of many classes
            runs.append(np.array([_outcomes(said, truth) for said in learner(shuffled, axes, x[:VALIDATION], setting)]))
    usual, others = ("accuracy", ["f1", "recall", "log_loss"]) if y.shape[1] > 1 else ("rmse", ["mae", "mse", "r2"])
    if shuffles > 1:
        mean = np.mean([_score(usual, run, truth)[0] for run in runs], axis=0)
        worlds.append(World(str(seed), usual, axes, mean.reshape(shape), "averaged"))
    for view in range(VIEWS):
        metric = str(rng.choice(others)) if view == 1 else usual
        rows = rng.permutation(VALIDATION)[: int(VALIDATION * 16 ** -rng.random()) if view else VALIDATION]
        scores, noise = _score(metric, runs[view % shuffles][..., rows], truth[rows])
        worlds.append(World(str(seed), metric, axes, scores.reshape(shape), "single", noise))
    return worlds


def _axis(rows: int, count: int, from_zero: bool, rng: np.random.Generator) -> np.ndarray:
    steps, step = GRIDS[count]
    halvings = (np.arange(steps) + rng.uniform(0, 0.3, steps)) * step
    sizes = (rows * 2**-halvings).astype(int).clip(8)
    return np.unique([*sizes, 0] if from_zero else sizes)


def _outcomes(said: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row, the class guessed and the chance given to the true one; for a number, the miss."""
    if truth.shape[1] == 1:
        return (said - truth).T.astype(np.float32)
    chances = said.clip(0.01 / truth.shape[1], 1)
    return np.stack([said.argmax(1), np.einsum("rc,rc->r", chances, truth) / chances.sum(1)], dtype=np.float32)


def _score(metric: str, outcomes: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """The metric at each grid point, and its standard error at the middle one."""
    if metric in ("rmse", "mae", "mse", "r2"):
        each = np.abs(outcomes[:, 0]) ** (1 if metric == "mae" else 2) / truth.var()
    elif metric == "log_loss":
        each = -np.log(outcomes[:, 1])
    else:
        guess, label = outcomes[:, 0], truth.argmax(1)
        each, own = guess == label, label == label[0]
        if metric != "accuracy":
            each = each[:, own] * (
                2 * own.sum() / (own.sum() + (guess == label[0]).sum(1, keepdims=True)) if metric == "f1" else 1
            )
    scores, noise = each.mean(1, dtype=float), each[len(each) // 2].std() / np.sqrt(each.shape[1])
    if metric == "rmse":
        return np.sqrt(scores), float(noise / 2 / np.sqrt(scores[len(scores) // 2]))
    return 1 - scores if metric == "r2" else scores, float(noise)
