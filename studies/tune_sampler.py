"""Search for better constants for `auto`, and judge them on campaigns that the search did not see.

Each pair plays one random campaign twice, with every constant moved up or down at random and then the other way.
That shows the slope of the cost along all of them at once. Those whose slope stands out from the noise take a step.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache

import click
import numpy as np

from acquire.benchmarks import compare
from acquire.benchmarks.sampling.play import MOST_COST, play
from acquire.benchmarks.sampling.streams import Streams
from acquire.benchmarks.sampling.tables import FAMILIES, load, synthetic
from acquire.benchmarks.sampling.worlds import make_world
from acquire.core.terminal import table
from acquire.strategies.samplers import Auto, cover
from acquire.strategies.samplers.constants import DEFAULTS, SamplerConstants

# These say what days and the risk of ending short are worth, which no simulation can tell.
PREFERENCES = ("slow_margin", "slow_pilot", "haste", "lone_growth", "short_penalty")
TUNED = tuple(name for name in asdict(DEFAULTS) if name not in PREFERENCES)
SITUATIONS = (
    *[("plain", "unknown")] * 4,
    *[("plain", shares) for shares in ("known", "known", "mixed", "claimed")],
    *[("drift", "known"), ("drift", "unknown"), ("sold-out", "unknown"), ("sorted", "unknown")],
)
BATCH = 1e-4  # of a campaign's cost: what the time of one more batch is taken to be worth
STEP = 1.4  # the factor by which a constant is moved
CLEAR = 2.5  # standard errors, at which a slope is believed

_load = cache(load)


def losses(candidates: Sequence[SamplerConstants], names: Sequence[str], seed: int, number: int) -> list[float]:
    """The log of what each candidate pays for one random campaign, on the same draws, with its batches counted in."""
    rng = np.random.default_rng([seed, number])
    name, (condition, shares) = names[int(rng.integers(len(names)))], SITUATIONS[rng.integers(len(SITUATIONS))]
    shape = int(rng.integers(3, 13)), int(rng.integers(3, 21))
    counts = synthetic(name, *shape, seed + number) if name in FAMILIES else _load(name, None, ())
    count, prices = int(rng.choice([10, 50, 300])), float(rng.choice([1, 3, 8]))
    world = make_world(counts, condition=condition, count=count, prices=prices, min_share=0.02, seed=number)
    problem, (plan, worth) = world.problem(shares), cover(world.costs, world.needs, world.shares)
    found = []
    for constants in candidates:
        sampler = Auto(constants=constants, **problem, seed=number)
        run = play(sampler, Streams(world, seed, number), problem, MOST_COST * plan @ world.costs)
        # Luck has mean zero, so adding back its worth keeps the mean cost and removes much of the noise.
        luck = (sampler.hits.sum(axis=0) - sampler.queries @ world.shares) @ worth * (condition == "plain")
        found.append(float(np.log(max(run.cost + luck, run.cost / 10)) + BATCH * run.batches))
    return found


def moved(constants: SamplerConstants, names: Sequence[str], steps: np.ndarray) -> SamplerConstants:
    values = (float(f"{getattr(constants, name) * STEP**step:.3g}") for name, step in zip(names, steps, strict=True))
    return replace(constants, **dict(zip(names, values, strict=True)))


def search(
    start: SamplerConstants, names: Sequence[str], tables: Sequence[str], pairs: int, seed: int, jobs: int
) -> SamplerConstants:
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (pairs, len(names)))
    tasks = [([moved(start, names, way * row) for way in (1, -1)], tables, seed, n) for n, row in enumerate(signs)]
    up, down = np.array(compare.run_all(losses, tasks, jobs)).T
    slopes = signs * (up - down)[:, None]
    clear = np.abs(slopes.mean(axis=0)) > CLEAR * slopes.std(axis=0) / np.sqrt(pairs)
    return moved(start, names, -np.sign(slopes.mean(axis=0)) * clear)


@click.command(help=__doc__)
@click.option("--table", "tables", multiple=True, help="As for `acquire bench sampling`. Default: five built in.")
@click.option("--pairs", type=click.IntRange(2), default=400, help="Campaigns in each round, and in the last check.")
@click.option("--rounds", type=click.IntRange(1), default=1, help="Each moves a constant by a factor of 1.4 at most.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Fixes the campaigns.")
@click.option("--jobs", default=-1, help="Cores to use; -1 is all.")
@click.argument("names", nargs=-1, type=click.Choice(TUNED))
def main(tables: tuple[str, ...], pairs: int, rounds: int, seed: int, jobs: int, names: tuple[str, ...]) -> None:
    tables, found = tables or ("flights", *FAMILIES), DEFAULTS
    for number in range(rounds):
        found = search(found, names or TUNED, tables, pairs, seed + number, jobs)
    changes = [
        [name, f"{old:g}", f"{new:g}"] for name, old in asdict(DEFAULTS).items() if (new := getattr(found, name)) != old
    ]
    if not changes:
        click.echo("No constant has a slope that stands out from the noise. Keep them, or try more --pairs.")
        return
    tasks = [([DEFAULTS, found], tables, seed + rounds, number) for number in range(pairs)]
    gain = compare.interval(np.array(compare.run_all(losses, tasks, jobs)) @ [1, -1])
    click.echo(table(["constant", "now", "found"], changes))
    click.echo(f"\nOn {pairs} new campaigns they save {gain.mean:.2%} (95%: {gain.low:.2%} to {gain.high:.2%}).")
    click.echo("Put them in strategies/samplers/constants.py." if gain.low > 0 else "That may be luck: keep the old.")


if __name__ == "__main__":
    main()
