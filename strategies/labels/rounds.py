"""The next round of a labelling job."""

from dataclasses import replace
from typing import Literal

import numpy as np

from acquire.strategies.labels import audit
from acquire.strategies.labels.basket import Basket, askable, money_left
from acquire.strategies.labels.consensus import Standing, fit_standing
from acquire.strategies.labels.course import set_course
from acquire.strategies.labels.job import NO_LABEL, Job, Purpose, Round, Share
from acquire.strategies.labels.pilot import add_pilot, add_validation
from acquire.strategies.labels.routing import NOBODY, Router, cheapest_trusted
from acquire.strategies.labels.spending import add_routed
from acquire.strategies.labels.standard import standardise
from acquire.strategies.labels.votes import is_validation

NOTHING = Share(0.0, 0.0, 0.0)


def next_round(job: Job, consensus: str = "auto") -> Round:
    """Where the job stands, and what to ask next. Call it again with the answers, until the verdict is not "ask"."""
    standard = standardise(job)
    money, job = max(job.budget - job.spent, 0), standard.job
    standing = fit_standing(job, consensus)
    right = standing.share_right()
    basket = Basket(askable(job), standing.belief.label, np.where(is_validation(job), 0, standing.belief.doubt))
    verdict: Literal["ask", "met", "spent", "exhausted"]
    cost = NOTHING
    if _is_met(job, standing):
        verdict = "met"
    elif _is_past_target(basket.job, standing, right):
        verdict = "exhausted"
    else:
        verdict = _why_not(job, standing)
        likely = _fill(basket, standing, verdict == "spent")
        if len(basket):
            verdict = "ask"
            amounts = np.maximum([likely.value, likely.low, likely.high], basket.cost) * standard.unit
            cost = Share(*amounts.clip(max=money).tolist())
    picks = basket.picks()
    return Round(standing.consensus, right, replace(picks, labeller=standard.labellers[picks.labeller]), verdict, cost)


def _is_met(job: Job, standing: Standing) -> bool:
    if job.target is None or job.aim != "labels" or not job.size:
        return False
    if np.sum(standing.belief.known == NO_LABEL) <= audit.allowed_errors(job):  # even if every other label is wrong
        return True
    return standing.audit is not None and standing.audit.is_passed


def _is_past_target(job: Job, standing: Standing, right: Share) -> bool:
    """With nobody to prove the target, spending stops once even the interval's low end reaches it."""
    if job.target is None or job.aim != "labels" or right.low < job.target:
        return False
    return np.sum((standing.belief.known == NO_LABEL) & (cheapest_trusted(job) == NOBODY)) > audit.allowed_errors(job)


def _fill(basket: Basket, standing: Standing, is_spent: bool) -> Share:
    """With the first of these that is due: mending, a pilot, an audit, routing. Returns the cost to finish."""
    job, belief = basket.job, standing.belief
    if standing.audit is not None and standing.audit.can_pass:
        _add_trusted(basket, standing.audit.to_mend(), Purpose.ROUTED)
        # Cheap answers for the last cents would undo an audit that more money could still finish.
        if len(basket) or is_spent:
            return NOTHING
    router = Router(job, belief)
    course = set_course(router)
    if job.needs_validation:
        add_validation(basket, belief)
    add_pilot(basket, belief)
    if len(basket):
        most = course.cost_to_finish.high  # before a pilot, a target may cost anything up to this
        return course.cost_to_finish if job.target is None else Share(most / 2, 0, most)
    if course.audit is None:
        add_routed(basket, router, course)
    if course.kept_back and not len(basket):  # the money that is not kept back buys nothing
        course = set_course(router, must_end=True)
        if course.audit is None:
            add_routed(basket, router, course)
    if course.audit is not None:
        basket.kept_back = 0
        _add_trusted(basket, course.audit[0], Purpose.AUDIT, course.audit[1])
    return course.cost_to_finish


def _add_trusted(basket: Basket, rows: np.ndarray, purpose: Purpose, chance: np.ndarray | float = 1.0) -> None:
    trusted, chance = cheapest_trusted(basket.job)[rows], np.broadcast_to(chance, len(rows))
    for place in np.unique(trusted[trusted != NOBODY]):
        basket.add(place, rows[trusted == place], purpose, chance[trusted == place])


def _why_not(job: Job, standing: Standing) -> Literal["spent", "exhausted"]:
    could_help = (job.allowed[standing.belief.known == NO_LABEL] > 0).any(axis=0)
    is_dear = np.array([each.fee + each.min_order * each.price for each in job.labellers]) > money_left(job)
    return "spent" if (could_help & is_dear).any() else "exhausted"
