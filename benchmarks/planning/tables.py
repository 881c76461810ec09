"""Worlds from a user's table of curves or surfaces, and built-in ones."""

import re
from pathlib import Path

import numpy as np

from acquire.benchmarks.planning.formulas import random_surface, run_noise
from acquire.benchmarks.planning.worlds import World, lattice
from acquire.core.errors import InputError
from acquire.core.tables import read_table
from acquire.core.values import as_text, find_column, fold
from acquire.curves.exports import as_runs, holds_numbers, numbers
from acquire.curves.headers import is_bookkeeping, is_repeat, is_run_name, metric_named
from acquire.strategies.forecasters.points import as_scores, as_sizes


def read_worlds(path: Path, metric: str | None = None, only: str = "", leave_out: str | None = None) -> list[World]:
    """A world for each value of the column `curve` (or `surface`), whose name fits the two regular expressions.

    `suite` and `metric` columns are optional. A curve's size columns are those it fills, and form a full grid.
    """
    table = read_table(path)
    labels = {name: find_column(table.column_names, name) for name in ("curve", "surface", "suite", "metric")}
    labels["suite"] = labels["suite"] or find_column(table.column_names, "origin")
    texts = {name: as_text(table[column]).to_pylist() for name, column in labels.items() if column}
    table = table.drop_columns([column for column in labels.values() if column])
    numeric = {
        name: numbers(cells)
        for name, cells in as_runs(table).items()
        if holds_numbers(cells) and not (is_bookkeeping(name) or is_repeat(name) or is_run_name(name))
    }
    groups: dict[tuple[str, str], list[int]] = {}
    for row, name in enumerate(texts.get("curve") or texts.get("surface") or [path.stem] * len(table)):
        groups.setdefault((str(texts["suite"][row]) if "suite" in texts else path.stem, str(name)), []).append(row)
    worlds = []
    for (suite, name), rows in groups.items():
        try:
            if re.search(only, name) and not (leave_out and re.search(leave_out, name)):
                named = metric or (fold(texts["metric"][rows[0]]) if "metric" in texts else None)
                worlds.append(_world(name, suite, named, {column: cells[rows] for column, cells in numeric.items()}))
        except re.error as error:
            raise InputError(f'"{error.pattern!s}" is not a regular expression: {error}.') from error
        except InputError as error:
            raise InputError(f'{path}, curve "{name}": {error}') from error
    return worlds


def _world(name: str, suite: str, metric: str | None, columns: dict[str, np.ndarray]) -> World:
    """The score is the last column that is named like one, or else the last of all. The others are pools."""
    filled = [column for column, cells in columns.items() if not np.isnan(cells).all()]
    *_, score = [column for column in filled if metric_named(column)] or filled or [""]
    if not (pools := [column for column in filled if column != score and not metric_named(column)]):
        raise InputError("Give a column of sizes for each pool, and a column of scores.")
    if not (metric := metric or metric_named(score)):
        raise InputError(f'Is "{score}" better when higher or when lower? Give --metric.')
    sizes = as_sizes(np.column_stack([columns[pool] for pool in pools]))
    return World(name, metric, *_grid(sizes, as_scores(columns[score], metric, score)), suite)


def _grid(sizes: np.ndarray, scores: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Repeated points are averaged."""
    axes = [np.unique(pool) for pool in sizes.T]
    points, cell, counts = np.unique(sizes, axis=0, return_inverse=True, return_counts=True)
    shape = [len(axis) for axis in axes]
    if len(points) < np.prod(shape, dtype=float) or min(shape) < 2:
        raise InputError(
            f"It has {len(points)} points on a grid of {shape}. Give 2 or more sizes a pool, in every combination."
        )
    return axes, (np.bincount(cell, scores) / counts).reshape(shape)


def synthetic_worlds(count: int, pools: int, seed: int) -> list[World]:
    """Power laws with slow starts, plateaus and noise. `auto` was fitted partly to this family, which favours it."""
    rng, worlds = np.random.default_rng([seed, 1]), []
    axes = [np.geomspace(100, 51_200, {1: 19, 2: 10}.get(pools, 7)).round()] * pools
    sizes, owned = lattice(axes), np.full(pools, 5120.0)
    for number in range(count):
        errors = random_surface(owned, rng)(sizes) * np.exp(0.005 * run_noise(sizes, owned, rng))
        worlds.append(
            World(str(number), "accuracy", axes, 1 - errors.clip(0, 1).reshape([len(axes[0])] * pools), "synthetic")
        )
    return worlds
