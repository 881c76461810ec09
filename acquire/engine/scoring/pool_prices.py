"""What a record of each pool really costs, and how many can be had: the sampler's answer to the planner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from acquire.engine.buying.market import Market
from acquire.engine.scoring.pools import Pool
from acquire.strategies.samplers import cover

USUAL_ORDER = 100  # records over which a price is averaged, at the least


@dataclass(frozen=True)
class Offer:
    """What one source sells, if its records are taken as they come."""

    price: float  # of a usable record
    records: float
    mix: np.ndarray  # the share of them in each pool
    slow: bool


@dataclass(frozen=True)
class PoolPrices:
    costs: np.ndarray  # beyond any free allowance
    setup: np.ndarray
    supply: np.ndarray  # more records
    free: np.ndarray  # more records that cost nothing
    slow: np.ndarray
    queries: np.ndarray  # pools x options: what one more record takes
    counted: np.ndarray  # the records that one more adds to the count at the pool's `index`
    floors: np.ndarray  # more records, which the required counts will bring anyway
    counts_beyond_floors: float  # what the counts cost beyond the price of those
    offers: dict[str, Offer]  # of the sources that have more to sell

    def price(self, more: np.ndarray) -> float:
        return float((more - self.free).clip(0) @ self.costs + (more > 0) @ self.setup)

    def sources(self, more: np.ndarray, market: Market) -> list[dict[str, Any]]:
        return [
            {"source": option.source.name, "group": option.group_name, "queries": round(queries)}
            for option, queries in zip(market.options, more @ self.queries, strict=True)
            if queries >= 0.5
        ]


def price_pools(market: Market, pools: list[Pool], owned: np.ndarray, with_counts: bool) -> PoolPrices:
    shares, in_files = market.likely_shares(), market.most_in_files()
    costs, setup, supply, free, slow, floors = np.zeros((6, len(pools)))
    queries, counted, beyond = np.zeros((len(pools), len(market.options))), np.ones(len(pools)), 0.0
    hits, offers = _hits(market, pools, shares), dict[str, Offer]()
    for at, pool in enumerate(pools if market.options else ()):
        problem = market.problem((np.arange(shares.shape[1]) == pool.index).astype(np.int64), shares)
        useful = (hits[:, at] > 0) & (problem["supply"] > 0)
        share, left = hits[useful, at], problem["supply"][useful]
        supply[at] = np.floor(min(left @ share, in_files[pool.index]) + 1e-6)
        if not supply[at]:
            continue
        # The mean price over a doubling of the pool: the cheapest source may run out before that.
        count = min(max(owned[at], USUAL_ORDER), supply[at])
        prices = market.mean_prices(problem, count, after_free=True)
        queries[at, useful] = mix = (
            np.array([count / share[0]]) if len(share) == 1 else cover(prices[useful], [count], share[:, None], left)[0]
        ) / count
        costs[at], setup[at] = mix @ prices[useful], problem["setup"][useful] @ (mix > 0)
        counted[at] = mix @ shares[useful, pool.index] / (mix @ share)
        slow[at] = any(market.is_slow(market.options[each]) for each in np.flatnonzero(queries[at]))
        for each, tiers in enumerate(problem.get("tiers", ())):
            if tiers and useful[each] and not problem["costs"][each]:
                free[at] += np.floor(min(tiers[0][0], problem["supply"][each]) * hits[each, at])
        for each in np.flatnonzero(useful).tolist():
            option, usable = market.options[each], hits[each].sum()
            offer = Offer(
                prices[each] / usable, problem["supply"][each] * usable, hits[each] / usable, market.is_slow(option)
            )
            if not option.group and offer.price <= offers.get(option.source.name, offer).price:
                offers[option.source.name] = offer
    if market.options and (needs := market.in_records(market.missing({}, with_counts))).any():
        closed = [option for option in market.options if not any(pool.takes(option.source.name) for pool in pools)]
        found, _ = market.estimate(needs, shares, closed)
        floors = np.minimum(np.floor(np.nan_to_num(found.queries) @ hits), supply)
        beyond = np.nan_to_num(found.cost) - floors @ costs
    return PoolPrices(costs, setup, supply, free, slow > 0, queries, counted, floors, beyond, offers)


def _hits(market: Market, pools: list[Pool], shares: np.ndarray) -> np.ndarray:
    """Options x pools: the chance that a query brings a record. One in a group's pool is not in its source's too."""
    allowed = [[pool.takes(option.source.name) for pool in pools] for option in market.options]
    hits = shares[:, [pool.index for pool in pools]] * np.array(allowed, bool).reshape(-1, len(pools))
    is_group = np.array([pool.index < market.counts.groups for pool in pools])
    rest = hits[:, ~is_group].sum(axis=1, keepdims=True)
    hits[:, ~is_group] *= (1 - hits[:, is_group].sum(axis=1, keepdims=True) / rest.clip(1e-12)).clip(0)
    return hits * (hits > 1e-9)
