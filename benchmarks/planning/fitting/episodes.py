"""The network's exercises: some points of a curve or surface to read, and others to forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acquire.benchmarks.planning.fitting.formulas import random_surface, run_noise
from acquire.benchmarks.planning.worlds import World, lattice
from acquire.strategies.forecasters.evidence import FEATURES, MOST_POINTS, read_points, to_skill
from acquire.strategies.metrics import higher_is_better, to_error
from acquire.strategies.planners import design

QUERIES = (12, 32)  # for one pool and for several


@dataclass
class Episode:
    sizes: np.ndarray  # the points to read, then the queries
    errors: np.ndarray
    bounded: bool  # a score's error, not a loss
    noise: float | None


def draw_batch(
    count: int, pools: int, sources: Sequence[tuple[float, list[World]]], seed: int
) -> dict[str, np.ndarray]:
    """`sources` are lists of worlds, each with its share of the episodes. Formulas fill the rest."""
    rng, several = np.random.default_rng(seed), pools > 1
    points, queries = {1: MOST_POINTS[0], 2: 30, 5: 36, 8: 48}.get(pools, MOST_POINTS[1]), QUERIES[several]
    shapes = {"features": (points, pools, FEATURES), "present": (points,), "growth": (queries, pools), "mix": (pools,)}
    shapes |= {"gain": (queries,), "scale": (1,), "jitter": (1,), "stake": (1,)}
    batch = {
        name: np.zeros((count, *shape), np.float16 if name == "features" else np.float32)
        for name, shape in shapes.items()
    }
    shares, row = np.cumsum([share for share, _ in sources]), 0
    while row < count:
        if (source := int(np.searchsorted(shares, rng.random()))) < len(sources):
            worlds = sources[source][1]
            world = worlds[rng.integers(len(worlds))]
            episode = _from_world(world, rng) if len(world.axes) == pools else _from_formula(pools, rng, world)
        else:
            episode = _from_formula(pools, rng)
        sizes, metric = episode.sizes, "score" if episode.bounded else "loss"
        scores = to_error(episode.errors, metric)
        if len(np.unique(sizes[:-queries], axis=0)) < 3 or not sizes[:-queries].any(axis=0).all():
            continue
        evidence = read_points(sizes[:-queries], scores[:-queries], metric, episode.noise)
        seen = evidence.features[:points]
        batch["features"][row, : len(seen)], batch["present"][row, : len(seen)] = seen, 1
        batch["growth"][row], batch["mix"][row] = (
            sizes[-queries:] / evidence.largest,
            evidence.largest / evidence.largest.sum(),
        )
        batch["gain"][row] = to_skill(scores[-queries:], metric, evidence.cushion) - evidence.skill
        batch["scale"][row], batch["jitter"][row] = evidence.scale, evidence.jitter
        batch["stake"][row] = min(np.exp(-evidence.skill) + 0.1, 0.7) if episode.bounded else 0.5
        row += 1
    return batch


def _from_world(world: World, rng: np.random.Generator) -> Episode:
    """Points of the grid, bent a little so that a few curves stand for many like them."""
    axes, pools = world.axes, len(world.axes)
    depth = rng.random()
    shares = np.clip(depth + rng.normal(0, 0.2, pools) * (pools > 1), 0, 1)
    last = [
        round(2 + share * (len(axis) - 4) + 0.8 * (pools > 1) * rng.random())
        for axis, share in zip(axes, shares, strict=True)
    ]
    owned = np.array([axis[min(at, len(axis) - 1)] for axis, at in zip(axes, last, strict=True)], dtype=float)
    if rng.random() < 0.5:
        most = {1: rng.choice([4, 5, 6, 7, 9, 9, 9, 9, 12, 16]), 2: rng.choice([3, 4, 5, 5, 5, 6])}.get(
            pools, rng.choice([3, 4])
        )
        seen = lattice([axis[axis <= have][-most:] for axis, have in zip(axes, owned, strict=True)])
    else:
        seen = _sparse_design(owned, rng)
    asked = _queries(owned, np.array([axis[0] for axis in axes]), world.limits, rng)
    between = asked if world.noise is None and rng.random() < 0.5 else _snap(asked, axes)
    sizes = np.vstack([np.unique(_snap(seen, axes), axis=0), between])
    errors, bounded = to_error(world.score(sizes), world.metric).clip(0), higher_is_better(world.metric)
    stretch = rng.lognormal(0, 0.18)
    errors = errors**stretch * (np.exp(-abs(rng.normal(0, 0.1))) if rng.random() < 0.5 else 1)
    noise = None if world.noise is None else world.noise * stretch
    sizes = sizes ** rng.lognormal(0, 0.12)
    if world.noise is None and rng.random() < 0.25:
        errors, noise = _add_noise(sizes, errors, rng)
    return Episode(sizes, errors, bounded and rng.random() > 0.06, noise if rng.random() < 0.7 else None)


def _from_formula(pools: int, rng: np.random.Generator, basis: World | None = None) -> Episode:
    """`basis` is a measured curve that lends the surface its shape."""
    curve, reach = None, 2.0 ** rng.choice([3, 5, 7, 10])
    if basis:
        (axis,) = basis.axes
        multiples = axis / axis[rng.integers(len(axis) // 3, len(axis) - 2)]
        errors = to_error(basis.scores, basis.metric).clip(1e-3)
        curve, reach = (multiples, (errors / max(errors.max(), 1)) ** rng.lognormal(0, 0.2)), multiples[-1]
    owned = 1e4 * 2 ** rng.normal(0, rng.choice([0.2, 1, 2.5]), pools).clip(-6, 6)
    if pools <= 3 and rng.random() < 0.4:
        steps = rng.integers(*{1: (3, 14), 2: (3, 7), 3: (3, 5)}[pools])
        fractions = 2 ** -(np.arange(steps) * rng.uniform(0.4, 1.7 if steps < 8 else 0.9))
        seen = owned * lattice([fractions] * pools)
    else:
        seen = _sparse_design(owned, rng)
    if pools > 1 and rng.random() < 0.15:  # a pool that some runs leave out, or that none varies
        pool = rng.integers(pools)
        seen[:, pool] = owned[pool] if rng.random() < 0.5 else seen[:, pool] * (seen[:, pool] > owned[pool] / 3)
    sizes = np.vstack([seen, _queries(owned, owned / 64, owned * reach, rng)])
    errors, noise = random_surface(owned, rng, curve)(sizes), None
    if rng.random() < 0.9:
        errors, noise = _add_noise(sizes, errors, rng)
    return Episode(sizes, errors, rng.random() < 0.65, noise if rng.random() < 0.6 else None)


def _sparse_design(owned: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a campaign has measured after its first round or a later one, or what someone measured by hand."""
    pools, kind = len(owned), rng.random()
    if kind < 0.15:
        return np.vstack([owned, owned * 2 ** -rng.exponential(2, (rng.integers(2, 8) * pools, pools))])
    if kind < 0.25:
        return design(owned, method="loc").astype(float)
    rounds = [owned]
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15])):
        rounds.append(
            np.ceil(rounds[-1] * 2 ** -(rng.exponential(1.3, pools) * (rng.random(pools) < 0.8 + (pools == 1))))
        )
    seen = design(rounds.pop(), runs=int(rng.integers(2 + pools, 5 + 3 * pools)) if rng.random() < 0.25 else None)
    while rounds:
        seen = np.vstack([seen, design(rounds.pop(), done=seen)])
    return np.unique(seen, axis=0).astype(float)


def _queries(owned: np.ndarray, least: np.ndarray, most: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pools = len(owned)
    shape = QUERIES[pools > 1], pools
    reach = np.minimum(most / owned, 2.0 ** rng.choice([5, 5, 6, 10]))
    shares = (
        rng.random(shape)
        if pools == 1
        else (rng.uniform(-0.3, 1.2, shape) * rng.uniform(0.1, 2, (shape[0], 1)).clip(max=1))
    )
    asked = owned * reach ** shares.clip(0.02 * (pools == 1), 1)
    asked[(asked == owned).all(axis=1)] = owned * reach ** rng.random()
    inside = shape[0] // 10
    asked[:inside] = owned * np.maximum(least / owned, 1 / 64) ** rng.random((inside, pools))
    return asked


def _snap(sizes: np.ndarray, axes: list[np.ndarray]) -> np.ndarray:
    nearest = [
        axis[np.abs(np.log((pool[:, None] + 1) / (axis + 1))).argmin(axis=1)]
        for pool, axis in zip(sizes.T, axes, strict=True)
    ]
    return np.stack(nearest, axis=1).astype(float)


def _add_noise(sizes: np.ndarray, errors: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The errors as single runs would measure them, and the standard error that would come with them."""
    seen = sizes[: -QUERIES[sizes.shape[1] > 1]]
    error, relative = errors[seen.sum(axis=1).argmax()], np.exp(rng.uniform(np.log(0.002), np.log(0.12)))
    strays = relative * run_noise(sizes, seen.max(axis=0) + 1e-9, rng) * (error / (errors + 1e-4)).clip(0.05, 9) ** 0.4
    noisy = errors * np.exp(strays * (1 - errors).clip(0.05) ** 0.5)
    return noisy, float(relative * error * rng.lognormal(0.3, 0.4))
