"""How much of which worlds each of the two networks is fitted to."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from acquire.benchmarks.planning.fitting.episodes import draw_batch
from acquire.benchmarks.planning.worlds import World
from acquire.strategies.forecasters.network import Weights

CHUNKS = 32


@dataclass(frozen=True)
class Recipe:
    episodes: dict[int, int]  # for each number of pools
    batch: int
    measured: float  # the share of episodes from the table of curves
    trained: (
        float  # and from models trained on random tables; formulas give the rest, half of surfaces on a measured curve
    )
    steps: int
    members: int
    width: int
    blocks: int


RECIPES = {
    "curve": Recipe({1: 240_000}, 160, 0.72, 0.15, steps=5000, members=4, width=32, blocks=2),
    "surface": Recipe(
        {2: 84_000, 3: 21_000, 5: 9000, 8: 6000}, 80, 0.04, 0.4, steps=8000, members=1, width=48, blocks=2
    ),
}


def draw_episodes(
    recipe: Recipe, measured: list[World], trained: list[World], effort: float = 1
) -> list[dict[str, np.ndarray]]:
    sets: list[dict[str, np.ndarray]] = []
    for pools, count in recipe.episodes.items():
        sources = _by_suite(measured, pools, recipe.measured) + _by_suite(trained, pools, recipe.trained, even=True)
        if pools > 1:
            sources += _by_suite(measured, 1, (1 - sum(share for share, _ in sources)) / 2)
        size = max(round(count * effort / CHUNKS), 1)
        chunks = Parallel(-1 if size > 100 else 1)(
            delayed(draw_batch)(size, pools, sources, seed) for seed in range(CHUNKS)
        )
        drawn = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
        sets += _by_length(drawn) if pools <= 3 else [drawn]
    return sets


def _by_length(episodes: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """The shorter episodes apart and without their padding, which would take half of the work."""
    lengths = episodes["present"].sum(axis=1)
    most = int(np.quantile(lengths, 0.75 if episodes["mix"].shape[1] == 1 else 0.6))
    short, long = (
        {name: values[rows] for name, values in episodes.items()} for rows in (lengths <= most, lengths > most)
    )
    short |= {name: short[name][:, :most].copy() for name in ("features", "present")}
    return [each for each in (short, long) if len(each["gain"])]


def fit(
    recipe: Recipe,
    episodes: list[dict[str, np.ndarray]],
    report: Callable[[str], None],
    effort: float = 1,
) -> Weights:
    from acquire.benchmarks.planning.fitting.training import train

    shape = {"batch": recipe.batch, "members": recipe.members, "width": recipe.width, "blocks": recipe.blocks}
    weights = train(episodes, steps=max(round(recipe.steps * effort), 1), report=report, **shape)
    return {layer: values.astype(np.float16) for layer, values in weights.items()}


def _by_suite(worlds: list[World], pools: int, share: float, even: bool = False) -> list[tuple[float, list[World]]]:
    """A suite's share grows more slowly than its size, so that a large one does not drown the others."""
    suites: dict[str, list[World]] = {}
    for world in worlds:
        if len(world.axes) == pools and min(map(len, world.axes)) >= 5:
            suites.setdefault(world.suite, []).append(world)
    sizes = np.array([1 if even else len(suite) ** 0.6 for suite in suites.values()])
    return list(zip(share * sizes / sizes.sum(), suites.values(), strict=True))
