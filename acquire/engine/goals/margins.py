"""Margins can each be met by records that cannot meet them together: all the Black respondents may be men."""

import numpy as np

from acquire.engine.buying.market import Market
from acquire.records.groups import GroupSet


def cells_to_fill(market: Market) -> dict[int, int]:
    """By index, the records that some cells must have for exact margins to be possible, at the least further cost.

    It is empty if they are possible already, and also if no purchase could make them so.
    """
    found: dict[int, int] = {}
    for cells in (each for each in market.rules.sets if each.quota.is_implied):
        have = market.counts.records[cells.start : cells.stop]
        used = _cheapest_table(market, cells, have)
        found |= {cells.start + int(at): int(used[at]) for at in np.flatnonzero(used > have)}
    return found


def _cheapest_table(market: Market, cells: GroupSet, have: np.ndarray) -> np.ndarray:
    """The records of each cell in a table with the right margins. One query may bring a record of any cell."""
    from scipy import optimize

    margins = [each for each in market.rules.sets if each.quota.place == cells.quota.place and each is not cells]
    in_margin = np.vstack(
        [picks == np.arange(len(each.groups))[:, None] for picks, each in zip(cells.picks, margins, strict=True)]
    )
    needs = np.concatenate([each.quota.needs for each in margins])
    problem = market.problem(np.ones(len(market.counts.names), np.int64))
    shares, costs = market.likely_shares()[:, cells.start : cells.stop], problem["costs"] + 1e-9
    # The unknowns are the records of each cell, and then the queries of each option.
    solved = optimize.milp(
        np.append(0 * have, costs / costs.max(initial=0)),
        constraints=[
            optimize.LinearConstraint(np.hstack([in_margin, np.zeros((len(needs), len(costs)))]), needs, needs),
            optimize.LinearConstraint(np.hstack([np.eye(len(have)), -shares.T]), ub=have),
        ],
        integrality=np.arange(len(have) + len(costs)) < len(have),
        bounds=optimize.Bounds(0, np.append(np.full(len(have), np.inf), problem["supply"])),
        options={"mip_rel_gap": 0.05, "time_limit": 10},
    )
    return have if solved.x is None else solved.x[: len(have)].round().astype(int)
