"""The share of right labels that more money would likely buy."""

from collections.abc import Iterable

import numpy as np

from acquire.strategies.labels.consensus import fit_standing
from acquire.strategies.labels.job import Job, Share
from acquire.strategies.labels.routing import Router
from acquire.strategies.labels.standard import standardise


def right_by_money(job: Job, amounts: Iterable[float]) -> list[Share]:
    """For each amount, spent on top of what has been, whatever the budget."""
    standard = standardise(job)
    job = standard.job
    standing = fit_standing(job, "auto")
    now, router = standing.share_right(), Router(job, standing.belief, np.arange(job.size))
    shares = []
    for amount in amounts:
        money = amount / standard.unit
        errors = router.outlook(router.least_price(lambda cost, _, money=money: cost >= money))[1]  # type: ignore[misc]
        left = min(errors / max(standing.belief.doubt.sum(), 1e-9), 1) if money > 0 else 1
        unknown = money / max(money + job.spent, 1e-9)
        low = 1 - (1 - now.low) * left ** (1 - unknown / 2)
        shares.append(Share(1 - (1 - now.value) * left, low, 1 - (1 - now.high) * left * (1 - 0.7 * unknown)))
    return shares
