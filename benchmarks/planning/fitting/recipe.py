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
    batches: tuple[int, ...]
    measured: float  # the share of episodes from the table of curves
    trained: (
        float  # and from models trained on random tables; formulas give the rest, half of surfaces on a measured curve
    )
    steps: int
    members: int
    width: int
    blocks: int


RECIPES = {
    "curve": Recipe({1: 600_000}, (512,), 0.65, 0.2, steps=8000, members=3, width=48, blocks=2),
    "surface": Recipe(
        {2: 200_000, 3: 80_000, 5: 50_000, 8: 40_000},
        (160, 48, 24, 16),
        0.05,
        0.5,
        steps=8000,
        members=1,
        width=64,
        blocks=3,
    ),
}


def draw_episodes(
    recipe: Recipe, measured: list[World], trained: list[World], effort: float = 1
) -> list[dict[str, np.ndarray]]:
    sets = []
    for pools, count in recipe.episodes.items():
        sources = _by_suite(measured, pools, recipe.measured) + _by_suite(trained, pools, recipe.trained, even=True)
        if pools > 1:
            sources += _by_suite(measured, 1, (1 - sum(share for share, _ in sources)) / 2)
        size = max(round(count * effort / CHUNKS), 1)
        chunks = Parallel(-1 if size > 100 else 1)(
            delayed(draw_batch)(size, pools, sources, seed) for seed in range(CHUNKS)
        )
        sets.append({name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]})
    return sets


def fit(
    recipe: Recipe,
    episodes: list[dict[str, np.ndarray]],
    report: Callable[[str], None],
    effort: float = 1,
) -> Weights:
    from acquire.benchmarks.planning.fitting.training import train

    shape = {"members": recipe.members, "width": recipe.width, "blocks": recipe.blocks}
    weights = train(episodes, list(recipe.batches), steps=max(round(recipe.steps * effort), 1), report=report, **shape)
    return {layer: values.astype(np.float16) for layer, values in weights.items()}


def _by_suite(worlds: list[World], pools: int, share: float, even: bool = False) -> list[tuple[float, list[World]]]:
    """A suite's share grows as the root of its size, so that a large one does not drown the others."""
    suites: dict[str, list[World]] = {}
    for world in worlds:
        if len(world.axes) == pools and min(map(len, world.axes)) >= 5:
            suites.setdefault(world.suite, []).append(world)
    sizes = np.array([1 if even else len(suite) ** 0.5 for suite in suites.values()])
    return list(zip(share * sizes / sizes.sum(), suites.values(), strict=True))
