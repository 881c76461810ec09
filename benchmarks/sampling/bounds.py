"""The least that any sampler could pay on average, if it were told how the sources drift, overlap or are sorted."""

import warnings
from typing import Any

import numpy as np

from acquire.benchmarks.sampling.streams import STAGES, Streams

MOST_CELLS = 5_000  # sources times kinds of record
MOST_NODES = 200  # of branch and bound, after which the bound proved so far is taken


def informed_bound(streams: Streams, plain: float) -> float:
    """`plain` is the covering programme's cost for the starting shares, which knows every other condition already.

    It is NaN for a table too large to solve in a few seconds.
    """
    bounds = {"duplicates": _with_overlap, "drift": _with_drift, "sorted": _with_order}
    if streams.world.condition not in bounds:
        return plain
    return bounds[streams.world.condition](streams) if streams.world.counts.size <= MOST_CELLS else np.nan


def _with_overlap(streams: Streams) -> float:
    """A record is still unseen if every source either lacks it or has not drawn it. The log of that is convex."""
    import cvxpy as cp

    world, populations = streams.world, streams.world.counts.sum(axis=1)
    distinct = streams.distinct @ world.fits
    held = world.counts @ world.fits / distinct
    passes = cp.Variable(len(populations), nonneg=True)
    lacking, undrawn = np.log(np.maximum(1 - held, 1e-12)), np.log(np.maximum(held, 1e-12)) - passes[:, None]
    unseen = cp.sum(cp.logistic(undrawn - lacking) + lacking, axis=0)
    # Stopping at a lucky moment is worth up to one more record: H(k) - H(k - m) > ln((k + 1) / (k + 1 - m)).
    return _least(world.costs * populations, passes, [unseen <= np.log1p(-world.needs / (distinct + 1))])


def _with_drift(streams: Streams) -> float:
    """By Wald's identity, the expected hits are the shares of each stage times the queries expected in it."""
    import cvxpy as cp

    world = streams.world
    needs, shares = world.needs / streams.stage, [streams.shares_at(stage) @ world.fits for stage in range(STAGES + 1)]
    bought = cp.Variable((len(world.costs), STAGES), nonneg=True)  # the part of each stage
    beyond = cp.Variable((len(world.costs), 1), nonneg=True)  # stages' worth, once the drift has ended
    # The last shares help only with what the stages before them left missing, which bad luck adds to.
    reached, before = bought[:, -1:], sum(shares[:-1])
    left = cp.multiply(reached, np.maximum(needs - before, 0)) + np.sqrt(before / streams.stage) / 2
    hits = cp.sum(cp.minimum(cp.multiply(beyond, shares[-1]), left, reached @ needs[None]), axis=0)
    hits += sum(bought[:, stage] @ shares[stage] for stage in range(STAGES))
    in_order = [bought <= 1, cp.diff(bought, axis=1) <= 0]
    return _least(world.costs * streams.stage, cp.sum(bought, axis=1) + beyond[:, 0], [hits >= needs, *in_order])


def _with_order(streams: Streams) -> float:
    """Nothing is left to luck, so the question is only how far to read each source, run by run."""
    import cvxpy as cp

    world = streams.world
    sizes = np.take_along_axis(world.counts, streams.order, axis=1)
    read, begun = cp.Variable(sizes.shape, nonneg=True), cp.Variable(sizes.shape, boolean=True)
    records = cp.multiply(sizes, read)
    hits = cp.vec(records, order="C") @ world.fits[streams.order.ravel()]
    in_order = [read <= begun, begun[:, 1:] <= read[:, :-1]]
    return _least(world.costs, cp.sum(records, axis=1), [hits >= world.needs, *in_order])


def _least(costs: np.ndarray, amounts: Any, constraints: list[Any]) -> float:
    import cvxpy as cp

    problem = cp.Problem(cp.Minimize(costs / costs.max() @ amounts), constraints)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # to 1e-4 rather than 1e-8, or out of nodes
        if problem.is_mixed_integer():
            problem.solve("HIGHS", mip_max_nodes=MOST_NODES)
            return float(problem.solver_stats.extra_stats.mip_dual_bound * costs.max())
        return float(problem.solve("HIGHS" if problem.is_qp() else "CLARABEL") * costs.max())
