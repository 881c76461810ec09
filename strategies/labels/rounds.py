"""The next round of a labelling job."""

from dataclasses import replace
from typing import Literal

import numpy as np

from acquire.strategies.labels import audit, constants
from acquire.strategies.labels.basket import Basket, askable, money_left, this_round, waits_left
from acquire.strategies.labels.consensus import Standing, fit_standing
from acquire.strategies.labels.job import NO_LABEL, Job, Purpose, Round, Share
from acquire.strategies.labels.pilot import add_pilot, add_validation
from acquire.strategies.labels.routing import NOBODY, Router, cheapest_trusted
from acquire.strategies.labels.standard import standardise
from acquire.strategies.labels.votes import is_validation

AUDIT_WAITS = 2  # the audit, and the mending after it


def next_round(job: Job, consensus: str = "auto") -> Round:
    """Where the job stands, and what to ask next. Call it again with the answers, until the verdict is not "ask"."""
    standard = standardise(job)
    standing = fit_standing(standard.job, consensus)
    planner = _Planner(standard.job, standing)
    verdict = planner.decide()
    picks = planner.basket.picks()
    cost = Share(0.0, 0.0, 0.0)
    if verdict == "ask":
        amounts = np.clip(planner.cost_to_finish, planner.basket.cost, money_left(standard.job)) * standard.unit
        cost = Share(*amounts.clip(max=max(job.budget - job.spent, 0)).tolist())
    picks = replace(picks, labeller=standard.labellers[picks.labeller])
    return Round(standing.consensus, planner.right, picks, verdict, cost)


class _Planner:
    """Fills one round's basket."""

    def __init__(self, job: Job, standing: Standing) -> None:
        self.whole, self.job, self.standing, self.belief = job, askable(job), standing, standing.belief
        self.right, self.money = standing.share_right(), money_left(job)
        self.target = job.target if job.aim == "labels" else None
        self.is_open = self.belief.known == NO_LABEL
        self.basket = Basket(self.job, self.belief.label, np.where(is_validation(job), 0, self.belief.doubt))
        self.trusted = cheapest_trusted(self.job)
        self.rng = np.random.default_rng([job.seed, this_round(job), job.size])
        self.cost_to_finish = (self.money, self.money, self.money)

    def decide(self) -> Literal["ask", "met", "spent", "exhausted"]:
        if self._is_met():
            return "met"
        if self.target is not None and self.standing.audit is not None:
            self._mend(self.standing.audit.to_mend())
        if not len(self.basket):
            self._begin()
        if not len(self.basket):
            self._route()
        if len(self.basket):
            return "ask"
        can_answer = (self.whole.allowed[self.is_open] > 0).any(axis=0)
        orders = [each.fee + each.min_order * each.price for each in self.whole.labellers]
        return "spent" if (can_answer & (np.array(orders) > self.money)).any() else "exhausted"

    def _is_met(self) -> bool:
        if self.target is None or not self.job.size:
            return False
        if self.is_open.sum() <= audit.allowed_errors(self.job):  # even if every other label is wrong
            return True
        return self.standing.audit is not None and self.standing.audit.is_passed

    def _mend(self, rows: np.ndarray) -> None:
        for place in np.unique(self.trusted[rows]):
            if place != NOBODY:
                self.basket.add(place, rows[self.trusted[rows] == place], Purpose.ROUTED)
        self.cost_to_finish = (self.basket.cost,) * 3

    def _begin(self) -> None:
        if self.job.needs_validation:
            add_validation(self.basket, self.job, self.belief)
        # However large the budget, the job costs at most the dearest labeller's answer on each record.
        add_pilot(self.basket, self.job, self.belief, min(self.money, float(self.job.size)))
        self.cost_to_finish = (
            min(self.money, self.job.size),
            0 if self.target else min(self.money, self.job.size),
            self.money,
        )

    def _route(self) -> None:
        job = self.job
        router = Router(job, self.belief, np.flatnonzero(~is_validation(job)))
        price = router.least_price(lambda cost, _: cost >= self.money)
        cost = min(router.outlook(price)[0], self.money)
        self.cost_to_finish = (cost, cost, self.money)
        stride, waits = max(job.budget / constants.ROUNDS, cost / constants.ROUNDS), waits_left(job)
        if cost < self.money / 2:
            stride = max((job.spent + cost) / constants.ROUNDS, cost * constants.STRIDE)
        if self.target is not None:
            rows = np.flatnonzero(self.is_open & (self.trusted != NOBODY))
            allowed = audit.allowed_errors(job) - (self.is_open.sum() - len(rows))
            if allowed < 0:
                if self.right.low >= self.target:
                    return
            else:
                design = audit.design(self.belief.doubt[rows], allowed, job.risk)
                needed = router.least_price(lambda _, errors: errors <= allowed - design.margin)
                prices = np.array([each.price for each in job.labellers])
                audit_cost = design.size * prices[self.trusted[rows]].mean()
                work = router.outlook(needed)[0]
                total = work + audit_cost
                self.cost_to_finish = (total, total / 2, total * 1.6)
                if total <= self.money:
                    price, cost = needed, work
                    if any(job.labellers[each].slow for each in np.unique(self.trusted[rows])):
                        waits -= AUDIT_WAITS
                    plan = router.plan(price)
                    is_screen = np.array([not each.trusted for each in job.labellers] + [False])[plan.labeller]
                    screening = prices[plan.labeller[is_screen]].sum()
                    is_near = self.belief.doubt[rows].sum() <= allowed + 0.5 * design.margin
                    is_last = waits <= 0 and waits < waits_left(job)
                    if (
                        is_last
                        or this_round(job) > 15
                        or (is_near and screening <= constants.SMALL_PART * (job.spent + total))
                    ):
                        self._audit(rows, allowed)
                        return
                    stride = max(min(constants.STRIDE * work, max(job.spent, 0.05 * work)), 0.04 * (job.spent + total))
        self._spend(router, price, cost, stride, waits)

    def _audit(self, rows: np.ndarray, allowed: int) -> None:
        rows, chance = audit.draw(rows, self.belief.doubt[rows], allowed, self.job.risk, self.rng)
        for place in np.unique(self.trusted[rows]):
            is_own = self.trusted[rows] == place
            self.basket.add(place, rows[is_own], Purpose.AUDIT, chance[is_own])

    def _spend(self, router: Router, price: float, cost: float, stride: float, waits: int) -> None:
        """Buy the first part of the plan: about `stride` of its `cost`."""
        job, plan = self.job, router.plan(price)
        wanted = [place for place in range(len(job.labellers)) if (plan.labeller == place).any()]
        bills = {place: job.labellers[place].price * np.sum(plan.labeller == place) for place in wanted}
        instant = [place for place in wanted if not job.labellers[place].slow]
        stride = max(stride, sum(job.labellers[place].fee for place in wanted) / constants.FEE_PART)
        if len(instant) < len(wanted):
            screens = [place for place in instant if not job.labellers[place].trusted]
            if sum(bills[place] for place in screens) > constants.SMALL_PART * cost:
                wanted, stride = screens, 2 * stride
            else:
                stride = max(stride, cost / max(waits, 1))
        part = 1.0 if cost <= 1.3 * stride else stride / cost
        pace = {place: 1.0 if job.labellers[place].trusted else constants.HEAD_START for place in wanted}
        luck = np.exp(self.rng.normal(0, 0.1, len(plan.gain)))
        worth = plan.gain / (plan.cost + 1e-9) * luck
        if part < 1:
            part = stride / max(sum(pace[place] * bills[place] for place in wanted), 1e-9)
        for place in wanted:
            own = np.flatnonzero(plan.labeller == place)
            own = own[np.argsort(-worth[own], kind="stable")]
            if job.labellers[place].price > 0:
                own = own[: int(np.ceil(len(own) * part * pace[place]))]
            rows = router.rows[own]
            if job.labellers[place].slow:
                rows = np.repeat(rows, plan.answers[own])
            self.basket.add(place, rows, Purpose.ROUTED)
