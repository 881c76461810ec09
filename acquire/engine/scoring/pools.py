"""What a record of each pool really costs, and how many can be had: the sampler's answer to the planner."""

from dataclasses import dataclass

import numpy as np

from acquire.engine.sourcing.market import Market
from acquire.strategies.samplers import cover


@dataclass(frozen=True)
class PoolTerms:
    costs: np.ndarray
    setup: np.ndarray
    supply: np.ndarray  # more records
    floors: np.ndarray  # more records, which the required counts will bring anyway
    counts_cost: float


def price_pools(market: Market, owned: np.ndarray, with_counts: bool) -> PoolTerms:
    groups, shares, survey = market.tally.groups, market.likely_shares(), market.survey
    overlap = survey.overlap(np.ones(len(market.state.vendors)))
    costs, setup, supply = np.zeros((3, len(owned)))
    for pool, place in enumerate(range(groups, shares.shape[1])):
        problem = market.problem((np.arange(shares.shape[1]) == place).astype(np.int64), shares)
        useful = (shares[:, place] > 0) & (problem["supply"] > 0)
        share, left = shares[useful, place], problem["supply"][useful]
        stock = left @ share
        supply[pool] = (
            np.floor(max(stock - min(overlap[place], stock - (left * share).max(initial=0)), 0) + 1e-6)
            if np.isfinite(stock)
            else stock
        )
        if not supply[pool]:
            continue
        # The mean price over a doubling of the pool: the cheapest source may run out before that.
        count = min(max(owned[pool], 100), supply[pool])
        prices = (problem["costs"] + np.array(problem["fees"]) / np.minimum(problem["max_order"], count))[useful]
        queries, _ = cover(prices, [count], share[:, None], left)
        costs[pool], setup[pool] = queries @ prices / count, np.array(problem["setup"])[useful] @ (queries > 0)
    needs = np.append(market.missing()[:groups] * with_counts, np.zeros_like(owned))
    if not needs.any():
        return PoolTerms(costs, setup, supply, np.zeros(len(owned)), 0)
    found, _ = market.estimate(needs, shares)
    return PoolTerms(costs, setup, supply, np.minimum(np.floor(found.queries @ shares[:, groups:]), supply), found.cost)
