"""What a seller's next records are likely to be, from its word and from those that have come."""

from collections.abc import Sequence

import numpy as np

from acquire.strategies.quotas.tables import Table
from acquire.strategies.samplers.arrays import Counts, Floats
from acquire.strategies.samplers.history import PATIENCE

CLAIM_RECORDS = 200  # what a seller's word weighs
UNTRUE = 14  # squared standard deviations between a claim and the records, at which its claims are dropped
INDEPENDENCE = 3  # records for each cell: what the guess weighs that a seller's columns do not depend on each other


def learnt_shares(
    records: int, hits: Counts, claims: Floats, usual: Floats, grids: Sequence[tuple[int, list[Counts]]] = ()
) -> tuple[Floats, float]:
    """Each group's share, and the records that they rest on. `claims` are NaN where there are none.

    Each of `grids` is where some groups of several columns start, and their places in each column.

    >>> learnt_shares(98, np.array([89, 9]), np.full(2, np.nan), usual=np.array([0.5, 0.5]))
    (array([0.9, 0.1]), 98)
    """
    shares = (hits + 1) / (records + 1 / usual)  # as if it had first sent one record of each, at the usual rate
    for start, columns in grids:
        mine = slice(start, start + len(columns[0]))
        rough = (hits[mine] + len(columns[0]) * usual[mine]) / (records + len(columns[0]))
        product = np.prod([np.bincount(places, rough)[places] / rough.sum() for places in columns], axis=0)
        if product.sum() > 1 - 1e-9:  # the grid is whole, so its margins say more of a rare cell than its own records
            weight = INDEPENDENCE * len(product)
            shares[mine] = (hits[mine] + weight * product * rough.sum()) / (records + weight)
    if records > PATIENCE:
        shares[hits == 0] = 0
    due = records * claims
    if np.isnan(claims).all() or ((hits - due) ** 2 > UNTRUE * (due + 0.05)).any():
        return shares, records
    claimed = (hits + CLAIM_RECORDS * claims) / (records + CLAIM_RECORDS)
    return np.where(np.isnan(claims), shares, claimed), records + (0 if np.isnan(claims).any() else CLAIM_RECORDS)


def learnt_cells(seen: Table, product: Table) -> Table:
    """Each cell's share among those of a crossing: at first the `product` of its margins, and in the end as `seen`."""
    weighed = seen.plus(Table(product.cells, INDEPENDENCE * len(product.cells) * product.amounts))
    return Table(weighed.cells, weighed.amounts / weighed.amounts.sum())
