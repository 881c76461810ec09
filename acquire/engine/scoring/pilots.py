"""How many records a pool needs before its curve can be measured."""

import numpy as np

from acquire.engine.scoring.pools import price_pools
from acquire.engine.scoring.trainset import REAL, TrainingSet
from acquire.engine.sourcing.market import NANO, Market
from acquire.strategies.planners import pilot_size

PILOT_SHARE = 0.2  # the most, of what the budget leaves, for pilots whose size the user has not set


def size_pilots(market: Market, data: TrainingSet, piloted: set[str]) -> np.ndarray:
    """More records for each pool: none where it has enough, has had its pilot, or is not on sale."""
    state, pools = market.state, market.state.intake.pools
    least, is_set = pilot_size(data.sizes), np.zeros(len(pools), bool)
    for name, pool in state.spec.pools.items():
        if pool.pilot is not None:
            least[pools.index(name)] = state.intake.measure.records(pool.pilot, f"[pools.{name}] pilot")
            is_set[pools.index(name)] = True
    more = np.maximum(least - data.sizes, 0) * [name not in piloted for name in pools]
    if not len(data.real_rows):  # nothing can be generated or labelled by a model yet
        real = {origin.pool for origin in state.origins.values() if origin.kind in REAL}
        more *= [name in real or name in state.intake.pool_rules or not real for name in pools]
    if not more.any():
        return more
    terms = price_pools(market, data.sizes, with_counts=False)
    share = PILOT_SHARE * state.left * NANO / np.count_nonzero(more)
    affordable = np.where(is_set, np.inf, np.floor(share / np.maximum(terms.costs, 1e-12)).clip(1))
    return np.minimum(more, np.minimum(terms.supply, affordable)).astype(np.int64)
