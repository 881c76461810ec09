"""What finishing a quota problem with `auto` would cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acquire.strategies.samplers.auto import GRAIN, gamma_quantile
from acquire.strategies.samplers.beliefs import Beliefs, Yields
from acquire.strategies.samplers.problem import Counts, Flags, Floats, Problem, counts
from acquire.strategies.samplers.purchase import Purchase
from acquire.strategies.samplers.tally import Tally

WORK = 4_000_000  # futures times shares
HINDSIGHT = 0.1  # standard deviations of cost that knowing the luck beforehand would save
LEARNING = 0.6  # the most that is lost, of what keeping to today's plan would lose, before better sources are found
IN_FEW_ORDERS = 0.7  # standard deviations overbought from a slow source


@dataclass(frozen=True)
class Estimate:
    """Where a needed group has never been seen, only `low`, `bound` and `short` are known, and `high` is inf."""

    cost: float  # expected
    low: float  # with `high`, a 90% range
    high: float
    queries: Floats  # expected, of each source
    spend: Floats
    prices: Floats  # of one more record of each requirement; inf if there are no more
    bound: float  # the covering programme's cost, without fees
    short: Counts  # records that no purchase can supply; the cost is for the rest


def estimate(
    *, history: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None, seed: int = 0, **keywords: Any
) -> Estimate:
    """Takes the keywords of `Problem`, but ignores the budget. `history` is the queries, hits and duplicates so far.

    >>> found = estimate(costs=[1, 3], needs=[900, 600], shares=[[0.9, 0.1], [0, 1]])
    >>> round(found.bound), bool(found.low < found.bound < found.high), found.prices.round(1)
    (2500, True, array([0.8, 3. ]))
    """
    problem, rng = Problem(**keywords | {"budget": None}), np.random.default_rng(seed)
    beliefs = _recall(problem, history)
    tally, may_hold = beliefs.tally, beliefs.tally.may_hold() & (problem.supply > 0)[:, None]
    yields, unknown = beliefs.yields(may_hold), ~beliefs.trusted & may_hold
    most = np.where(unknown, 1, yields.mean) * np.minimum(np.minimum(problem.supply, problem.population), 1e18)[:, None]
    most = np.minimum(most, tally.stock).sum(axis=0)
    needs = np.minimum(problem.needs, np.floor(most + 1e-6))
    short = (problem.needs - needs).astype(np.int64)

    # A source that has never been tried gets no credit in the cost, since nothing is known of it.
    untried = unknown & ~beliefs.claims & (beliefs.records == 0)[:, None]
    shown = (yields.mean > 0) & ~untried & (~unknown | beliefs.claims & (beliefs.stated > 0) | (tally.hits > 0))
    yields = Yields(yields.mean * ~untried, yields.variance * ~untried, yields.promise)
    purchase = Purchase(problem)
    purchase.load(yields.mean, problem.supply > 0, needs, tally.counted)
    blind = (needs > 0) & (~shown.any(axis=0) | untried.any(axis=0) & (purchase.programme.reach < needs))
    floor = _floor(problem, beliefs, yields, unknown, needs) if untried[:, needs > 0].any() or blind.any() else np.inf
    if blind.any():
        nothing = np.full(len(problem.costs), np.nan)
        return Estimate(np.nan, floor, np.inf, nothing, nothing.copy(), np.full(len(needs), np.nan), floor, short)

    plan = purchase.solve(needs)[0]
    amounts, prices, extra = _futures(purchase, yields, needs, plan, tally.counted, rng)
    spends = _spends(purchase, yields, needs, plan, amounts, prices, extra)
    costs = spends.sum(axis=1)
    low, high = np.quantile(costs, [0.05, 0.95], method="median_unbiased")
    price = prices.mean(axis=0) * bool(costs.any())
    bound = float(plan @ problem.costs)
    queries, spend = amounts.mean(axis=0), spends.mean(axis=0)
    return Estimate(
        float(costs.mean()), min(low, floor), high, queries, spend, np.where(short > 0, np.inf, price), bound, short
    )


def _recall(problem: Problem, history: tuple[ArrayLike, ArrayLike, ArrayLike] | None) -> Beliefs:
    beliefs, sources = Beliefs(problem, Tally(problem)), problem.shape[:1]
    if history is not None:
        queries, hits = counts("history's queries", history[0], sources), counts("its hits", history[1], problem.shape)
        duplicates = np.minimum(counts("its duplicates", history[2], sources), queries)
        for source in np.flatnonzero(queries).tolist():
            beliefs.tally.add(source, queries[source], hits[source], duplicates[source])
            beliefs.observe(source, queries[source], hits[source], duplicates[source], recalled=True)
    return beliefs


def _floor(problem: Problem, beliefs: Beliefs, yields: Yields, unknown: Flags, needs: Floats) -> float:
    """The cost with good luck, if every unknown share is as high as its records allow."""
    hits = beliefs.hits
    shares = np.where(
        unknown, np.minimum((hits + 3 + 2 * np.sqrt(hits)) / (beliefs.records[:, None] + 1), 1), yields.mean
    )
    lucky = needs * gamma_quantile(np.full(len(needs), -1.645), (1 - shares.max(axis=0)) / np.maximum(needs, 1))
    if not problem.overlapping:  # then all the groups together are one more group
        shares, lucky = np.column_stack([shares, np.minimum(shares.sum(axis=1), 1)]), np.append(lucky, lucky.sum())
    plain = Purchase(problem).programme.load(problem.positive_costs(), shares, problem.supply)
    return float(plain.solve(lucky)[0] @ problem.costs)


def _futures(
    purchase: Purchase, yields: Yields, needs: Floats, plan: Floats, counted: Flags, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """For each way that luck and the true shares may fall: amounts, prices, and the part lost while learning."""
    problem, learning = purchase.problem, yields.variance[:, needs > 0].any()
    count = int(np.clip(WORK / yields.mean.size / (4 if learning else 1), 24, 160 if learning else 400)) // 2 * 2
    scenarios = _luck(problem, yields.mean, needs, plan, counted, count, rng)
    if not learning:
        return *purchase.solve_each(scenarios), np.zeros(count)
    futures, costs = [], purchase.costs
    scale = yields.variance / np.maximum(yields.mean, 1e-300)
    for wanted in scenarios:
        drawn = rng.gamma(yields.mean / np.where(scale > 0, scale, 1), scale)
        shares = np.where(scale > 0, np.clip(drawn, 1e-3 * yields.mean, 1), yields.mean)
        purchase.load(shares, problem.supply > 0, wanted, counted)
        amounts, prices = purchase.solve(wanted)
        lost = plan @ np.maximum(costs - shares @ prices, 0) / max(plan @ costs, 1e-300)
        futures.append((amounts, prices, LEARNING * rng.random() * lost))
    purchase.load(yields.mean, problem.supply > 0, needs, counted)
    amounts, prices, extra = map(np.array, zip(*futures, strict=True))
    return amounts, prices, extra


def _luck(
    problem: Problem, shares: Floats, needs: Floats, plan: Floats, counted: Flags, count: int, rng: np.random.Generator
) -> Floats:
    """Needs that stand for the luck of the draw. A record that is of one group is not of another."""
    replacing = np.isfinite(problem.population)
    taken = np.where(replacing, -np.expm1(-plan / problem.population), counted * plan / np.maximum(problem.supply, 1))
    noise, variance = np.zeros((count // 2, len(needs))), np.zeros(len(needs))
    for source in np.flatnonzero(plan):
        share = shares[source]
        records = taken[source] * problem.population[source] if replacing[source] else plan[source]
        # Luck evens out as a counted source nears its end, and the number of repeats is itself a matter of luck.
        spread = records * share * (1 - taken[source]) + taken[source] * (0.15 if replacing[source] else 1) * (
            share > 0
        )
        tied = 1 - taken[source] / 2 if replacing[source] else 1
        draws = rng.standard_normal(noise.shape) * np.sqrt(spread)
        if problem.overlapping or share.sum() > 1 + 1e-6:
            draws *= np.sqrt(1 - tied * share)
        else:
            others = rng.standard_normal(len(draws)) * np.sqrt(max(1 - share.sum(), 0) * records * (1 - taken[source]))
            draws -= (1 - np.sqrt(1 - tied)) * np.outer(draws.sum(axis=1) + others, share)
        noise += draws
        variance += spread * (1 - tied * share)
    z = noise / np.maximum(np.sqrt((noise**2).mean(axis=0)), 1e-150)
    expected = np.maximum(np.minimum(plan, problem.population * np.where(replacing, taken, 1)) @ shares, 1e-150)
    return needs * gamma_quantile(np.vstack([z, -z]), np.minimum(variance / expected, 1) / np.maximum(needs, 1))


def _spends(
    purchase: Purchase, yields: Yields, needs: Floats, plan: Floats, amounts: Floats, prices: Floats, extra: Floats
) -> Floats:
    """[future, source]: the programme's spend, with what a real campaign pays beyond it."""
    problem, learnt = purchase.problem, yields.variance.any(axis=1)
    costs = amounts @ problem.costs
    if problem.parallel and plan.any():
        worth = yields.mean @ purchase.solve(needs)[1] / purchase.costs
        spread = purchase.spread(needs, plan, worth, np.zeros(len(plan)))
        amounts[:] = np.maximum(amounts + spread - plan, 0)
    # Luck costs something only so far as it changes which groups are the dear ones.
    surprise = np.sqrt(prices.var(axis=0) @ needs) * ~learnt.any()
    certain = (yields.mean[plan > 0] % 1 == 0).all()
    more = 1 + extra + (HINDSIGHT * surprise / max(costs.mean(), 1e-300) + GRAIN / 4) * (not certain)
    in_bulk = problem.slow + np.minimum(problem.fees / np.maximum(problem.costs * amounts.std(axis=0), 1e-300), 1)
    bulk = np.maximum(plan - amounts, 0) + IN_FEW_ORDERS * amounts.std(axis=0)
    amounts[:] = np.minimum(amounts * more[:, None] + np.minimum(in_bulk, 1) * bulk * (plan > 0), problem.supply)
    return purchase.bill(amounts, orders=1 if certain else np.where(learnt, 6, 2))
