"""How much of which worlds each of the two networks is fitted to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.benchmarks.planning.tables import read_worlds
from acquire.benchmarks.planning.worlds import World
from acquire.core.errors import InputError
from acquire.strategies.metrics import to_error
from studies.fitting.episodes import NO_FOLD, Episodes, WorldGroup, draw_episodes

FOLDS = 3
LEAST_SIZES = 5  # of a measured curve
LENGTHS = 4  # sets of episodes for each number of pools, so that little of the work is on padding


@dataclass(frozen=True)
class Recipe:
    problems: dict[int, int]  # random tables to train models on, for each number of pools
    episodes: dict[int, int]  # for each number of pools
    measured: float  # the share of the episodes that comes from the public curves
    trained: float  # and from the random tables; formulas give the rest
    batch: int
    steps: int
    members: int
    width: int
    blocks: int


RECIPES = {
    "curve": Recipe({1: 700}, {1: 140_000}, 0.62, 0.2, batch=112, steps=5000, members=2 * FOLDS, width=32, blocks=2),
    "surface": Recipe(
        {2: 220, 3: 70},
        {2: 27_000, 3: 11_000, 4: 3500, 5: 1500, 8: 1000},
        0.25,
        0.55,
        batch=64,
        steps=3200,
        members=1,
        width=48,
        blocks=2,
    ),
}


def read_curves(tables: Sequence[Path], leave_out: str | None = None) -> list[World]:
    curves = [world for path in tables for world in read_worlds(path, leave_out=leave_out)]
    if surface := next((world for world in curves if len(world.axes) > 1), None):
        raise InputError(f'"{surface.name}" has {len(surface.axes)} pools. Give only curves over one pool.')
    return curves


def deal_origins(curves: list[World]) -> dict[str, int]:
    """Each origin's fold, dealt in order of size. The largest origin is in every member's fit."""
    origins = [origin for origin, _ in Counter(curve.suite for curve in curves).most_common()]
    return {origin: (rank - 1) % FOLDS if rank else NO_FOLD for rank, origin in enumerate(origins)}


def episode_sets(recipe: Recipe, curves: list[World], trained: list[World], effort: float) -> list[Episodes]:
    sets = []
    for pools, count in recipe.episodes.items():
        groups = _by_origin(curves, pools, recipe.measured) + _by_progress(trained, pools, recipe.trained)
        sets += _by_length(draw_episodes(max(round(count * effort), 4 * LENGTHS), pools, groups, seed=0))
    return sets


def _by_origin(curves: list[World], pools: int, share: float) -> list[WorldGroup]:
    """An origin's share grows more slowly than its size, so that a large one does not outweigh all the others."""
    usable = [curve for curve in curves if len(curve.axes[0]) >= LEAST_SIZES]
    folds = deal_origins(curves)
    members = {origin: [curve for curve in usable if curve.suite == origin] for origin in folds}
    total = sum(len(own) ** 0.6 for own in members.values())
    return [
        WorldGroup(share * len(own) ** 0.6 / total, own, folds[origin] if pools == 1 else NO_FOLD, as_shape=pools > 1)
        for origin, own in members.items()
        if own
    ]


def _by_progress(trained: list[World], pools: int, share: float) -> list[WorldGroup]:
    """Random tables are learnt sooner than real ones, so those that go on improving get more of the episodes."""
    groups = []
    for suite, part in (("single", 0.85), ("averaged", 0.15)):
        worlds = [world for world in trained if world.suite == suite and min(pools, 3) - 1 <= len(world.axes) <= pools]
        worlds = [world for world in worlds if min(map(len, world.axes)) >= LEAST_SIZES]
        worlds += [world for world in worlds if pools == 3 == len(world.axes)] * 2  # before split pairs of pools
        worlds.sort(key=_late_gain)
        for third, weight in enumerate((0.15, 0.3, 0.55)):
            if own := worlds[third * len(worlds) // 3 : (third + 1) * len(worlds) // 3]:
                groups.append(WorldGroup(share * part * weight, own))
    return groups


def _late_gain(world: World) -> float:
    """How far the error falls over the last 16-fold growth of the first pool."""
    sizes = np.outer([1 / 16, 1], world.limits * (np.arange(len(world.axes)) == 0))
    before, after = to_error(world.score(sizes), world.metric).clip(0) + 0.05
    return float(before / after)


def _by_length(episodes: Episodes) -> list[Episodes]:
    lengths, sets = episodes["present"].sum(axis=1).astype(int), []
    for rows in np.array_split(np.argsort(lengths, kind="stable"), LENGTHS):
        padded = {name: episodes[name][rows, : lengths[rows].max()] for name in ("features", "present")}
        sets.append({name: padded[name] if name in padded else values[rows] for name, values in episodes.items()})
    return sets
