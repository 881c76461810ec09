"""Which record goes to which labeller.

A wrong label is given a price. Each record then takes the cheapest of three ways: to stay as it is, to go to a trusted
labeller, or to get untrusted answers first and choose again. The price is set so that the money, or the target, is
just reached. So a cheap answer is bought both where it may change a label and where it shows who needs the expert.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acquire.strategies.labels import constants
from acquire.strategies.labels.belief import Belief
from acquire.strategies.labels.job import NO_LABEL, Job
from acquire.strategies.labels.votes import is_validation

MOST_AT_ONCE = 3  # answers of one labeller on one record
MOST_SAMPLED = 2000  # records from which the price of an error is found
BLOCK = 50_000  # records whose ways are held at once
HALVINGS = 14
NOBODY = -1


@dataclass(frozen=True)
class Plan:
    """An entry for each record."""

    labeller: np.ndarray  # to ask first, or NOBODY
    answers: np.ndarray  # how many of them
    gain: np.ndarray  # what that saves, in money, against the next best of staying and the trusted labeller
    cost: np.ndarray  # expected, with the trusted answer that may follow
    doubt: np.ndarray  # expected, after that


def cheapest_trusted(job: Job) -> np.ndarray:
    """For each record, the trusted labeller to ask, or NOBODY."""
    found = np.full(job.size, NOBODY)
    for place in sorted(range(len(job.labellers)), key=lambda each: (job.labellers[each].price, each), reverse=True):
        if job.labellers[place].trusted:
            found[job.allowed[:, place] > 0] = place
    return found


def outcomes(leaders: np.ndarray, classes: int, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chance that an answer names each leading class or another, and the doubt that it would leave."""
    leaders = leaders[:classes]
    share, ways = leaders, np.ones((len(leaders), 1))
    if (others := classes - len(leaders)) > 0:
        share = np.vstack([leaders, (1 - leaders.sum(axis=0)).clip(0) / others])
        ways = np.vstack([ways, [others]])
    lift = np.exp(step)
    total = 1 + share * (lift - 1)
    return ways * total / (lift + classes - 1), 1 - np.maximum(share * lift, leaders[0]) / total


class Ways:
    """What could be done for each of some records."""

    def __init__(self, job: Job, belief: Belief, rows: np.ndarray, trusted: np.ndarray, is_last: bool) -> None:
        self.doubt, self.trusted = belief.doubt[rows], trusted[rows]
        self.trusted_price = np.array([*(each.price for each in job.labellers), np.inf])[self.trusted]
        self.later_price = np.full(len(rows), np.inf) if is_last else self.trusted_price
        self.screens = []
        votes, leaders = belief.votes[rows], np.ascontiguousarray(belief.leaders[rows].T)
        for place, each in enumerate(job.labellers):
            if each.trusted:
                continue
            allowed, information = job.allowed[rows, place], np.zeros(len(rows))
            for count in range(1, min(allowed.max(initial=0), MOST_AT_ONCE) + 1):
                # Several answers are taken as one that tells as much: squared steps add up.
                power = 1 - constants.OVERLAP
                information += (belief.steps[place] * ((votes + count) ** power - (votes + count - 1) ** power)) ** 2
                price = np.where(allowed >= count, count * each.price, np.inf)
                self.screens.append((place, count, price, *outcomes(leaders, belief.classes, np.sqrt(information))))

    def plan(self, error_price: float) -> Plan:
        def loss(doubt: np.ndarray) -> np.ndarray:
            return error_price * doubt * (1 + constants.TEACHING * (1 - doubt))

        staying = loss(self.doubt)
        is_sent = staying > self.trusted_price
        labeller, answers = np.where(is_sent, self.trusted, NOBODY), np.ones(len(staying), int)
        cost, doubt = np.where(is_sent, self.trusted_price, 0), np.where(is_sent, 0, self.doubt)
        least = np.minimum(staying, self.trusted_price)
        for place, count, price, chance, after in self.screens:
            later = loss(after)
            total = price + (chance * np.minimum(later, self.later_price)).sum(axis=0)
            better = np.flatnonzero(total < least * (1 - 1e-6))
            follows, likely = (later > self.later_price)[:, better], chance[:, better]
            least[better], labeller[better], answers[better] = total[better], place, count
            cost[better] = price[better] + (likely * np.where(follows, self.trusted_price[better], 0)).sum(axis=0)
            doubt[better] = (likely * np.where(follows, 0, after[:, better])).sum(axis=0)
        return Plan(labeller, answers, staying - least, cost, doubt)


class Router:
    """Plans for the records that have no trusted label. In a last round, no answer can follow another."""

    def __init__(self, job: Job, belief: Belief, is_last: bool = False) -> None:
        self.job, self.belief, self.trusted, self.is_last = job, belief, cheapest_trusted(job), is_last
        self.rows = np.flatnonzero((belief.known == NO_LABEL) & ~is_validation(job))
        sample = self.rows
        if len(sample) > MOST_SAMPLED:
            by_doubt = sample[np.argsort(belief.doubt[sample], kind="stable")]
            sample = by_doubt[((np.arange(MOST_SAMPLED) + 0.5) * len(sample) / MOST_SAMPLED).astype(int)]
        self.sample = Ways(job, belief, sample, self.trusted, is_last)
        self.stands_for = len(self.rows) / max(len(sample), 1)
        prices = [each.price for each in job.labellers if each.price > 0] or [1.0]
        self.price_range = min(prices) / 2, max(prices) / constants.LEAST_DOUBT

    def outlook(self, error_price: float) -> tuple[float, float]:
        """The expected cost, and the errors that would be left."""
        plan = self.sample.plan(error_price)
        return self.stands_for * plan.cost.sum(), self.stands_for * plan.doubt.sum()

    def screening(self, error_price: float) -> float:
        """What the untrusted answers that come first would cost."""
        first = self.sample.plan(error_price).labeller
        prices = np.array([each.price for each in self.job.labellers])
        return self.stands_for * prices[first[(first != NOBODY) & (first != self.sample.trusted)]].sum()

    def prices_to_spend(self, money: float) -> tuple[float, float]:
        return self._bracket(lambda price: self.outlook(price)[0] >= money)

    def price_to_leave(self, errors: float) -> float:
        return self._bracket(lambda price: self.outlook(price)[1] <= errors)[1]

    def _bracket(self, is_enough: Callable[[float], bool]) -> tuple[float, float]:
        """A price of an error that is just too low, and one just enough or else the highest that makes sense."""
        low, high = self.price_range
        for _ in range(HALVINGS):
            middle = float(np.sqrt(low * high))
            low, high = (low, middle) if is_enough(middle) else (middle, high)
        return low, high

    def plan(self, error_price: float) -> Plan:
        """For `rows`."""
        blocks = np.array_split(self.rows, len(self.rows) // BLOCK + 1)
        plans = [
            vars(Ways(self.job, self.belief, rows, self.trusted, self.is_last).plan(error_price)) for rows in blocks
        ]
        return Plan(**{name: np.concatenate([each[name] for each in plans]) for name in plans[0]})
