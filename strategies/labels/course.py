"""How far a job has to go: the price of an error at which it will end, what that costs, and how much to spend now."""

from dataclasses import dataclass

import numpy as np

from acquire.strategies.labels import audit, constants
from acquire.strategies.labels.basket import money_left, this_round, waits_left
from acquire.strategies.labels.calibration import ENDS
from acquire.strategies.labels.job import Share
from acquire.strategies.labels.routing import NOBODY, Router

AUDIT_WAITS = 2  # the audit, and the mending after it
MOST_ROUNDS = 14  # before the audit


@dataclass(frozen=True)
class Course:
    error_price: float
    work: float  # what routing is still to cost
    stride: float  # of which this round
    waits: int  # that routing may take
    cost_to_finish: Share
    audit: tuple[np.ndarray, np.ndarray] | None = None  # if one is due: the records to draw, and their chances


def set_course(router: Router) -> Course:
    """For the target, if the money is likely to prove it. Otherwise for the most right labels."""
    if router.job.target is not None and router.job.aim == "labels" and (course := _to_target(router)):
        return course
    job, money = router.job, money_left(router.job)
    lower, price = router.prices_to_spend(money)
    work = min(router.outlook(price)[0], money)
    # Records that are all alike change their way at one price, and the cheaper way then comes first.
    if constants.SMALL_PART * work < router.outlook(lower)[0] < (1 - 1 / constants.ROUNDS) * work:
        price = lower
    stride = (job.spent + work) / constants.ROUNDS
    return Course(price, work, stride, waits_left(job), Share(work, work, money))


def _to_target(router: Router) -> Course | None:
    job, belief = router.job, router.belief
    rows = np.flatnonzero(audit.auditable(job, this_round(job)))
    allowed = audit.allowed_errors(job) - (len(router.rows) - len(rows))  # what no audit can see counts as wrong
    if allowed < 0 or not len(rows) or (router.trusted[rows] == NOBODY).any():
        return None
    doubt, trusted = belief.doubt[rows], router.trusted[rows]
    prices = np.array([each.price for each in job.labellers])
    # The belief may count too many errors or too few. Too few are mended after the audit, but too many are paid for.
    hope, fewest, most = np.quantile(belief.calibration.errors(doubt) + 1, [constants.HOPE, *ENDS]) / (doubt.sum() + 1)
    design = audit.design(doubt * hope, allowed, job.risk)
    unseen = belief.doubt[router.rows].sum() - doubt.sum()

    def price_if(scale: float) -> float:
        return router.price_to_leave(unseen + (allowed - design.margin) / scale)

    checking = design.size * prices[trusted].mean()
    hoped, likely, least, dearest = (router.outlook(price_if(each))[0] + checking for each in (hope, 1, fewest, most))
    if hoped > money_left(job):
        return None
    price, waits = price_if(1), waits_left(job)
    is_slow = any(job.labellers[each].slow for each in np.unique(trusted))
    if is_slow:
        waits -= AUDIT_WAITS
    cost = Share(likely, min(least, likely), max(dearest, likely))
    first = router.sample.plan(price).labeller
    screening = router.stands_for * prices[first[(first != NOBODY) & (first != router.sample.trusted)]].sum()
    whole = job.spent + hoped
    is_near = doubt.sum() * hope <= allowed and screening <= constants.SMALL_PART * whole
    if is_near or hoped - checking <= 0 or (is_slow and waits <= 0) or this_round(job) > MOST_ROUNDS:
        rng = np.random.default_rng([job.seed, this_round(job)])
        return Course(price, 0, 0, waits, cost, audit.draw(rows, doubt * hope, allowed, job.risk, rng))
    stride = max(min(constants.STRIDE * (hoped - checking), job.spent), whole / (2 * constants.ROUNDS))
    return Course(price, router.outlook(price)[0], stride, waits, cost)
