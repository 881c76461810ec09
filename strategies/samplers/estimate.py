"""What finishing a quota problem would cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from acquire.strategies.samplers.problem import Counts, Floats, Problem
from acquire.strategies.samplers.programme import Programme


@dataclass(frozen=True)
class Estimate:
    cost: float
    low: float
    high: float
    queries: Floats
    spend: Floats
    prices: Floats
    bound: float
    short: Counts


def estimate(*, history: Any = None, seed: int = 0, **keywords: Any) -> Estimate:
    problem = Problem(**keywords)
    shares = problem.shares
    if history is not None:
        queries, hits = np.asarray(history[0])[:, None], np.asarray(history[1])
        shares = np.where(np.isnan(shares) & (queries > 0), hits / np.maximum(queries, 1), shares)
    blind = (np.isnan(shares).any(axis=0) & ~(shares > 0).any(axis=0) & (problem.needs > 0)).any()
    programme = Programme().load(problem.positive_costs(), np.nan_to_num(shares, nan=float(blind)), problem.supply)
    amounts, prices = programme.solve(problem.needs * 1.0)
    bound = float(amounts @ problem.costs)
    short = np.maximum(problem.needs - programme.reach, 0).round().astype(np.int64)
    doubt = 1.645 * float(np.sqrt(prices**2 @ problem.needs))
    cost, low, high = (np.nan, bound, np.inf) if blind else (bound, max(bound - doubt, 0), bound + doubt)
    return Estimate(cost, low, high, amounts, amounts * problem.costs, prices, bound, short)
