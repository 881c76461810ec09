"""How often the estimate's 90% range holds the cost that `auto` then pays."""

from typing import Any

import click
import numpy as np

from acquire.benchmarks import compare
from acquire.benchmarks.sampling.play import play
from acquire.benchmarks.sampling.streams import Streams
from acquire.benchmarks.sampling.tables import FAMILIES, named
from acquire.benchmarks.sampling.worlds import BROAD, SamplingWorld, make_world
from acquire.core.terminal import table
from acquire.strategies.samplers import Auto, estimate

# Each setting is words joined by "+". `mixed` hides the shares of some sources, and `unknown` those of all.
SETTINGS = (
    *("plain", "overlapping", "sold-out", "replace", "fees", "tiers", "slow", "parallel", "claimed", "unknown+learnt"),
    *("mixed", "mixed+learnt", "mixed+overlapping", "mixed+sold-out", "mixed+fees", "mixed+tiers"),
)
PILOT = 0.3  # under `learnt`, the part of the bound that is spent before the estimate is made


def trial(world: SamplingWorld, setting: str, repeat: int) -> tuple[float, float, float, float]:
    """The cost paid, and the estimate's cost, low and high. All are NaN if there is no estimate yet."""
    sources, streams, words = len(world.costs), Streams(world, 0, repeat), setting.split("+")
    rng, usual = np.random.default_rng(repeat), world.needs.sum()
    changes = zip(rng.integers(1, usual + 1, sources), world.costs * rng.choice([0.4, 2.5], sources), strict=True)
    hidden = rng.permutation(sources) < rng.integers(1, sources)
    terms: dict[str, dict[str, Any]] = {
        "fees": {"fees": 20 * world.costs, "setup": 50 * world.costs},
        "tiers": {"tiers": [[change] for change in changes]},
        "slow": {"slow": np.ones(sources)},
        "parallel": {"parallel": True},
        "claimed": {"claimed": np.ones(sources)},
        "unknown": {"shares": None},
        "mixed": {"shares": np.where(hidden[:, None], np.nan, world.shares)},
    }
    problem = world.problem()
    for word in words:
        problem |= terms.get(word, {})
    sampler, history = Auto(**problem, seed=repeat), None
    if "learnt" in words:
        problem["needs"] = play(sampler, streams, problem, PILOT * estimate(**world.problem()).bound).missing
        history = (sampler.queries, sampler.hits, sampler.query_history.duplicates)
    narrow = range(len(world.needs) - BROAD * (world.condition == "overlapping"))
    found = estimate(**problem, history=history, exclusive=[narrow], seed=repeat)
    if np.isnan(found.cost):
        return np.nan, np.nan, np.nan, np.nan
    return play(sampler, streams, problem).cost, found.cost, found.low, found.high


@click.command(help=__doc__)
@click.option(
    "--table", "names", multiple=True, help="A table as for `acquire bench sampling`. Default: five built in."
)
@click.option("--repeats", default=8, help="Campaigns for each table, at each of two sizes.")
@click.option("--seed", default=0, help="Fixes the prices and the synthetic shares.")
@click.option("--jobs", default=-1, help="Cores to use; -1 is all.")
@click.argument("settings", nargs=-1, type=click.Choice(SETTINGS))
def main(names: tuple[str, ...], repeats: int, seed: int, jobs: int, settings: tuple[str, ...]) -> None:
    tables, rows = [named(name, seed) for name in names or ("flights", *FAMILIES)], []
    for setting in settings or SETTINGS:
        condition = next(
            (word for word in setting.split("+") if word in ("overlapping", "sold-out", "replace")), "plain"
        )
        worlds = [
            make_world(each, condition=condition, count=count, prices=3, seed=seed)
            for each in tables
            for count in (10, 300)
        ]
        tasks = [(world, setting, place * repeats + n) for place, world in enumerate(worlds) for n in range(repeats)]
        runs = np.array(compare.run_all(trial, tasks, jobs))
        paid, cost, low, high = runs[~np.isnan(runs[:, 0])].T
        parts = (f"{part.mean():.0%}" for part in ((low <= paid) & (paid <= high), paid < low, paid > high))
        rows.append([setting, len(paid), *parts, *(f"{np.median(ratio):.2f}" for ratio in (paid / cost, high / low))])
    click.echo(table(["setting", "campaigns", "within", "below", "above", "paid / estimate", "high / low"], rows))


if __name__ == "__main__":
    main()
