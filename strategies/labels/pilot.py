"""The first answers, on records drawn at random: they compare the labellers, and a model is scored on some."""

import numpy as np

from acquire.strategies.labels import constants
from acquire.strategies.labels.basket import Basket, money_left, waits_left
from acquire.strategies.labels.belief import Belief
from acquire.strategies.labels.job import NO_LABEL, Job, Purpose
from acquire.strategies.labels.routing import cheapest_trusted
from acquire.strategies.labels.votes import is_validation


def _order(job: Job) -> np.ndarray:
    """One order for all labellers, so that they see the same records."""
    return np.random.default_rng([job.seed, Purpose.PILOT]).permutation(job.size)


def _has_answered(job: Job, labeller: int) -> np.ndarray:
    found = np.zeros(job.size, bool)
    found[job.answers.record[job.answers.labeller == labeller]] = True
    return found


def add_validation(basket: Basket, belief: Belief) -> None:
    """Drawn once, by a trusted labeller or else by the one that is likely best."""
    job = basket.job
    candidates = np.flatnonzero(job.allowed.any(axis=0)).tolist()
    trusted = [each for each in candidates if job.labellers[each].trusted]
    has_label = belief.known != NO_LABEL
    if not trusted:
        has_label |= belief.votes > 0
    if (is_validation(job) & has_label).any() or not candidates:
        return
    best = max(trusted, key=lambda each: np.count_nonzero(job.allowed[:, each]), default=None)
    if best is None:
        best = max(candidates, key=lambda each: (belief.steps[each], job.labellers[each].price))
    order = _order(job)
    order = order[(job.allowed[order, best] > 0) & (belief.known[order] == NO_LABEL)]
    least = min(constants.VALIDATION_LEAST, basket.affordable(best, basket.money / 2))
    count = max(basket.affordable(best, constants.VALIDATION_PART * job.budget), least, 1)
    count = min(count, constants.VALIDATION_MOST, int(np.ceil(constants.VALIDATION_SHARE * len(order))))
    basket.add(best, order[:count], Purpose.VALIDATION, count / max(len(order), 1))


def add_pilot(basket: Basket, belief: Belief) -> None:
    """For each labeller that has not been asked yet."""
    job = basket.job
    dearest = job.size * max((each.price for each in job.labellers), default=0)
    money = min(money_left(job), dearest * (1 if job.target is None else constants.LIKELY_COST))
    order, trusted = _order(job), cheapest_trusted(job)
    was_asked = np.bincount(job.picks.labeller, minlength=len(job.labellers)) + basket.counts > 0
    for place, each in enumerate(job.labellers):
        rows = order[(basket.allowed[order, place] > 0) & (belief.known[order] == NO_LABEL)]
        rows = rows[~_has_answered(job, place)[rows]]
        if each.trusted:
            rows = rows[trusted[rows] == place]
        is_dear = each.fee + each.min_order * each.price > money / 3 or (each.slow and waits_left(job) <= 1)
        if was_asked[place] or not len(rows) or is_dear:
            continue
        count = len(rows)
        if each.price * count > constants.NEARLY_FREE * money or (each.trusted and each.price > 0):
            most = constants.PILOT_TRUSTED if each.trusted else constants.PILOT_UNTRUSTED
            count = min(basket.affordable(place, constants.PILOT_PART * money), most, count)
        basket.add(place, rows[:count], Purpose.PILOT, count / len(rows))
