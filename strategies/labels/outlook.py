"""The share of right labels that more money would likely buy."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from acquire.strategies.labels import constants
from acquire.strategies.labels.basket import askable
from acquire.strategies.labels.calibration import DRAWS, share_of
from acquire.strategies.labels.consensus import fit_standing
from acquire.strategies.labels.job import NO_LABEL, Job, Share
from acquire.strategies.labels.routing import Router
from acquire.strategies.labels.standard import standardise


def right_by_money(job: Job, amounts: Iterable[float]) -> list[Share]:
    """For each amount, spent on top of what has been, whatever the budget.

    The more of the money is still to be spent, the wider the interval: later answers teach more than a plan foresees.
    """
    standard = standardise(job)
    job, standing = standard.job, fit_standing(standard.job, "auto")
    belief, now = standing.belief, standing.share_right()
    rng = np.random.default_rng(job.seed)
    luck, learnt = rng.standard_normal((2, DRAWS))
    modelled = np.sqrt(rng.random(DRAWS))
    cold = np.exp(-np.sum((belief.votes > 0) | (belief.known != NO_LABEL)) / constants.FIRST_ANSWERS)
    # The present share of errors, as its interval has it.
    errors = 1 - now.value + luck * np.where(luck > 0, now.value - now.low, now.high - now.value) / 1.645
    shares = []
    for amount in amounts:
        money = amount / standard.unit
        if money <= 0 or now.low == 1 or not job.size:
            shares.append(now)
            continue
        router = Router(askable(replace(job, budget=job.spent + money)), belief)
        costs, left = np.transpose([router.outlook(price) for price in router.prices_to_spend(money)])
        doubt = belief.doubt[router.rows].sum()
        gain = max(doubt - np.interp(money, [0, *costs], [doubt, *left]), 0)
        if gain == 0:
            shares.append(now)
            continue
        planned = errors * (1 - gain / belief.doubt.sum())
        if job.vectors is not None and job.classes:
            planned *= 1 - modelled * cold * gain / (gain + job.classes)
        unknown = money / (money + job.spent)
        change = unknown * (constants.OUTLOOK_SPREAD * (1 + cold) * learnt - constants.LEARNING)
        prices = np.sort(router.sample.trusted_price)
        sure = router.stands_for * np.searchsorted(np.cumsum(prices) * router.stands_for, money, side="right")
        most = (np.sum(belief.known == NO_LABEL) - sure) / job.size  # with all of the money on trusted labels
        shares.append(share_of(1 - expit(logit(planned.clip(1e-4, 0.99)) + change).clip(0, max(most, 0))))
    return shares
