"""How far a job has to go: the price of an error at which it will end, what that costs, and how much to spend now."""

from dataclasses import dataclass, replace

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
    kept_back: float = 0  # for an audit
    audit: tuple[np.ndarray, np.ndarray] | None = None  # if one is due: the records to draw, and their chances


def set_course(router: Router, must_end: bool = False) -> Course:
    """For the target, if it can be proved. Otherwise for the most right labels. `must_end` keeps nothing back."""
    job = router.job
    if job.target is not None and job.aim == "labels":
        rows = np.flatnonzero(audit.auditable(job, this_round(job)))
        allowed = audit.allowed_errors(job) - (len(router.rows) - len(rows))  # what no audit can see counts as wrong
        if allowed >= 0 and len(rows) and (router.trusted[rows] != NOBODY).all():
            return _Target(router, rows, allowed).course(must_end)
    return _for_money(router, money_left(job))


def _for_money(router: Router, money: float) -> Course:
    lower, price = router.prices_to_spend(money)
    work = min(router.outlook(price)[0], money)
    # Records that are all alike change their way at one price, and the cheaper way then comes first.
    if constants.SMALL_PART * work < router.outlook(lower)[0] < (1 - 1 / constants.ROUNDS) * work:
        price = lower
    stride = (router.job.spent + work) / constants.ROUNDS
    return Course(price, work, stride, waits_left(router.job), Share(work, work, money))


class _Target:
    """The way to a target, where an audit of `rows` must show that at most `allowed` of them are wrong."""

    def __init__(self, router: Router, rows: np.ndarray, allowed: int) -> None:
        self.router, self.job, self.rows, self.allowed = router, router.job, rows, allowed
        self.doubt, self.money = router.belief.doubt[rows], money_left(router.job)
        self.errors = router.belief.calibration.errors(self.doubt)
        auditors = [self.job.labellers[each] for each in np.unique(router.trusted[rows])]
        self.price, self.fees = max(each.price for each in auditors), sum(each.fee for each in auditors)
        self.is_slow = any(each.slow for each in auditors)
        self.most_audited = (self.money - self.fees) / self.price if self.price else np.inf

    def course(self, must_end: bool) -> Course:
        job, router = self.job, self.router
        # The belief may count too many errors or too few. Too few are mended after the audit; too many are paid for.
        hope, fewest, most = np.quantile(self.errors + 1, [constants.HOPE, *ENDS]) / (self.doubt.sum() + 1)
        designs = [audit.design(self.doubt * scale, self.allowed, job.risk) for scale in (1, hope)]
        size = float(np.mean([each.size for each in designs]))
        margin = min(*(each.margin for each in designs), self.allowed / 2)
        unseen = router.belief.doubt[router.rows].sum() - self.doubt.sum()
        prices = [router.price_to_leave(unseen + (self.allowed - margin) / each) for each in (1, hope, fewest, most)]
        likely, hoped, least, dearest = (router.outlook(price)[0] for price in prices)
        checking = size * self.price + self.fees
        if hoped + checking > self.money:
            return self._on_short_money(must_end)
        cost = Share(likely + checking, min(least, likely) + checking, max(dearest, likely) + checking)
        waits, whole = waits_left(job) - (AUDIT_WAITS if self.is_slow else 0), job.spent + hoped + checking
        is_near = (
            self.doubt.sum() * hope <= self.allowed and router.screening(prices[0]) <= constants.SMALL_PART * whole
        )
        if must_end or is_near or hoped == 0 or (self.is_slow and waits <= 0) or this_round(job) > MOST_ROUNDS:
            return self._audit(self.doubt * hope, size, cost)
        stride = max(min(constants.STRIDE * hoped, job.spent), whole / (2 * constants.ROUNDS))
        return Course(prices[0], min(likely, self.money - checking), stride, waits, cost, kept_back=checking)

    def _on_short_money(self, must_end: bool) -> Course:
        """The labels may be better than they look. So an audit's money and wait are kept until all else is spent."""
        job, count = self.job, len(self.rows)
        least, wanted = (audit.size_to_pass(count, self.allowed, job.risk, found) for found in constants.AUDIT_FINDS)
        if self.price:
            wanted = max(min(wanted, constants.AUDIT_PART * job.budget / self.price), least)
        kept_back = wanted * self.price + self.fees
        if self.most_audited < audit.size_to_pass(count, self.allowed, job.risk, 0):
            return _for_money(self.router, self.money)
        course = _for_money(self.router, max(self.money - kept_back, 0))
        waits = course.waits - (1 if self.is_slow else 0)
        cost = Share(self.money, min(kept_back, self.money), self.money)
        if not must_end and course.work > constants.SMALL_PART * job.budget and (waits > 0 or not self.is_slow):
            return replace(course, waits=waits, cost_to_finish=cost, kept_back=kept_back)
        size = min(self.most_audited, count)
        if audit.chance_to_pass(count, self.allowed, job.risk, size, self.errors) < constants.FAIR_CHANCE:
            return _for_money(self.router, self.money)
        return self._audit(self.doubt * min(self.allowed / self.doubt.sum(), 1), size, cost)

    def _audit(self, doubt: np.ndarray, size: float, cost: Share) -> Course:
        rng = np.random.default_rng([self.job.seed, this_round(self.job)])
        return Course(0, 0, 0, 0, cost, audit=audit.draw(self.rows, doubt, self.allowed, size, self.most_audited, rng))
