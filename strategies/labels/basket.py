"""One round's picks, kept within the money, the labellers' terms and what may be asked."""

from dataclasses import replace

import numpy as np

from acquire.strategies.labels.job import Job, Picks, Purpose

ROUNDING = 1e-11  # of the money: what sums of prices may be off by


def this_round(job: Job) -> int:
    return int(max(job.picks.round.max(initial=0), job.answers.round.max(initial=0))) + 1


def wait_rounds(job: Job) -> np.ndarray:
    is_slow = np.array([each.slow for each in job.labellers], bool)
    return np.unique(job.picks.round[is_slow[job.picks.labeller]])


def waits_left(job: Job) -> int:
    return job.most_waits - len(wait_rounds(job))


def money_left(job: Job) -> float:
    return max(job.budget * (1 + ROUNDING) - job.spent, 0.0)


def askable(job: Job) -> Job:
    """The job without the labellers that have no wait left, or whose smallest order cannot be filled or paid for."""
    allowed, has_wait = job.allowed.clip(0), waits_left(job) > 0
    for place, each in enumerate(job.labellers):
        is_dear = each.fee + each.min_order * each.price > money_left(job)
        if is_dear or allowed[:, place].sum() < each.min_order or (each.slow and not has_wait):
            allowed[:, place] = 0
    return replace(job, allowed=allowed)


class Basket:
    def __init__(self, job: Job, label: np.ndarray, doubt: np.ndarray) -> None:
        self.job, self.label, self.doubt = job, label, doubt
        self.allowed, self.cost = job.allowed.copy(), 0.0
        self.kept_back = 0.0  # of the money, for later rounds
        self.counts = np.zeros(len(job.labellers), int)
        self._parts: list[tuple[np.ndarray, int, Purpose, np.ndarray]] = []

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def money(self) -> float:
        return max(money_left(self.job) - self.kept_back - self.cost, 0.0)

    def affordable(self, labeller: int, money: float = np.inf) -> int:
        """How many more of its answers can be paid for, out of `money` and what is left."""
        terms = self.job.labellers[labeller]
        fee = 0 if self.counts[labeller] else terms.fee
        if fee > self.money:
            return 0
        if terms.price == 0:
            return int(self.allowed[:, labeller].sum())
        return int(min(money, self.money - fee) / terms.price + 1e-9 * (money < self.money - fee))

    def add(self, labeller: int, rows: np.ndarray, purpose: Purpose, chance: np.ndarray | float = 1.0) -> None:
        """Take the first rows that can be paid for. A smallest order is filled with the most doubtful records."""
        terms, room = self.job.labellers[labeller], self.affordable(labeller)
        short = terms.min_order - self.counts[labeller]
        if not len(rows) or room < max(short, 1):
            return
        self._take(labeller, rows[:room], purpose, np.broadcast_to(chance, len(rows))[:room])
        while (short := terms.min_order - self.counts[labeller]) > 0:
            spare = np.flatnonzero(self.allowed[:, labeller] > 0)
            spare = spare[np.argsort(-self.doubt[spare], kind="stable")[:short]]
            self._take(labeller, spare, Purpose.ROUTED, np.ones(len(spare)))

    def _take(self, labeller: int, rows: np.ndarray, purpose: Purpose, chance: np.ndarray) -> None:
        terms = self.job.labellers[labeller]
        self.cost += terms.price * len(rows) + (0 if self.counts[labeller] else terms.fee)
        self.counts[labeller] += len(rows)
        np.subtract.at(self.allowed[:, labeller], rows, 1)
        self._parts.append((rows, labeller, purpose, chance))

    def picks(self) -> Picks:
        sizes = [len(rows) for rows, *_ in self._parts]
        record = np.concatenate([np.empty(0, int), *(part[0] for part in self._parts)])
        return Picks(
            record=record,
            labeller=np.repeat(np.array([part[1] for part in self._parts], int), sizes),
            purpose=np.repeat(np.array([part[2] for part in self._parts], int), sizes),
            chance=np.concatenate([np.empty(0), *(part[3] for part in self._parts)]),
            expected=self.label[record],
            round=np.full(len(record), this_round(self.job)),
        )
