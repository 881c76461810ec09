"""How long the samplers take to decide, and the estimate to quote, beside plain ways of doing the same."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp

from acquire.benchmarks.sampling.play import play
from acquire.benchmarks.sampling.streams import Streams
from acquire.benchmarks.sampling.tables import synthetic
from acquire.benchmarks.sampling.worlds import SamplingWorld, make_world
from acquire.core.terminal import table
from acquire.strategies.samplers import SAMPLERS, estimate

SINGLE_QUERIES = 20_000  # a sampler that asks for one at a time is timed on about so many


def world_of(sources: int, groups: int, queries: float) -> SamplingWorld:
    """A world whose campaign takes about so many queries."""
    make = partial(make_world, synthetic("even", sources, groups, seed=7), prices=3, min_share=0)
    return make(count=round(1000 * queries / estimate(**make(count=1000).problem()).queries.sum()))


def seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def plain_solve(world: SamplingWorld) -> None:
    queries = cp.Variable(len(world.costs), nonneg=True)
    cp.Problem(cp.Minimize(world.costs @ queries), [world.shares.T @ queries >= world.needs]).solve(solver="HIGHS")


def campaign(name: str, shares: str, sources: int, groups: int, queries: float) -> list[object]:
    world = world_of(sources, groups, queries)
    problem, streams = world.problem(shares), Streams(world, 0, 0)
    run = play(SAMPLERS[name](**problem), streams, problem)
    counts = (f"{count:,}" for count in (streams.asked.sum(), run.batches, run.orders))
    each = 1e6 * run.seconds / streams.asked.sum()
    return [name, shares, f"{sources} x {groups}", *counts, f"{run.seconds:.2f}", f"{each:.3f}"]


def main() -> None:
    rows = [
        campaign(name, shares, 16, 50, queries)
        for peer, shares in (("ratiocoll", "known"), ("epsilon-greedy", "unknown"))
        for name, queries in ((peer, SINGLE_QUERIES), ("auto", SINGLE_QUERIES), ("auto", 2e6), ("auto", 2e7))
    ]
    rows += [campaign("auto", shares, 50, 200, 2e6) for shares in ("known", "unknown")]
    print(table(["sampler", "shares", "size", "queries", "batches", "orders", "deciding, s", "µs a query"], rows, 3))
    rows = []
    for sources, groups, queries in ((16, 50, 2e4), (16, 50, 2e7), (200, 1000, 2e6)):
        world = world_of(sources, groups, queries)
        calls = (
            partial(estimate, **world.problem()),
            SAMPLERS["auto"](**world.problem()).ask,
            partial(plain_solve, world),
        )
        rows.append([f"{sources} x {groups}", f"{queries:,.0f}", *(f"{seconds(call):.3f}" for call in calls)])
    print("", table(["size", "queries", "estimate, s", "first ask, s", "one plain cvxpy solve, s"], rows), sep="\n")


if __name__ == "__main__":
    main()
