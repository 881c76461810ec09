from dataclasses import dataclass, replace

import numpy as np
import pytest

from acquire.strategies.labels import NO_LABEL, Answers, Job, Labeller, Picks, next_round


@dataclass(frozen=True)
class Seller:
    """Each of its workers knows the class with its own chance, and otherwise guesses."""

    price: float
    skills: tuple = (1.0,)
    most: int = 1
    trusted: bool = False
    slow: bool = False
    fee: float = 0
    min_order: int = 1
    blank: float = 0  # the share of its answers that name no class


def joined(first, second):
    return type(first)(**{name: np.concatenate([each, getattr(second, name)]) for name, each in vars(first).items()})


class World:
    """Records in overlapping clusters, and sellers whose answers are fixed in advance."""

    Seller = Seller

    def __init__(self, sellers, size=400, classes=3, seed=0, apart=1.0):
        rng = np.random.default_rng(seed)
        self.sellers, self.size, self.classes = sellers, size, classes
        self.truth = rng.integers(classes, size=size)
        self.vectors = apart * rng.normal(size=(classes, 6))[self.truth] + rng.normal(size=(size, 6))
        self.workers, self.said = [], []
        for each in sellers:
            shape = size, each.most
            workers = rng.integers(len(each.skills), size=shape)
            knows = rng.random(shape) < np.array(each.skills)[workers]
            said = np.where(knows, self.truth[:, None], rng.integers(classes, size=shape))
            self.workers.append(workers)
            self.said.append(np.where(rng.random(shape) < each.blank, NO_LABEL, said))

    def job(self, budget, **terms):
        whole, real = np.empty(0, int), np.empty(0)
        job = Job(
            size=self.size,
            classes=self.classes,
            vectors=self.vectors,
            labellers=[Labeller(s.price, s.trusted, s.slow, s.fee, s.min_order) for s in self.sellers],
            allowed=np.tile([each.most for each in self.sellers], (self.size, 1)),
            answers=Answers(whole, whole, whole, whole, real, whole),
            picks=Picks(whole, whole, whole, real, whole, whole),
            budget=budget,
        )
        return replace(job, **terms)

    def answer(self, job, records, labellers, round=0):
        """The job with these answers, unpaid."""
        allowed, workers, labels = job.allowed.copy(), [], []
        labellers = np.broadcast_to(labellers, len(records))
        for record, labeller in zip(records, labellers, strict=True):
            assert allowed[record, labeller] > 0
            allowed[record, labeller] -= 1
            workers.append(self.workers[labeller][record, allowed[record, labeller]])
            labels.append(self.said[labeller][record, allowed[record, labeller]])
        count = len(records)
        new = Answers(
            records,
            labellers,
            np.array(workers, int),
            np.array(labels, int),
            np.full(count, np.nan),
            np.full(count, round),
        )
        return replace(job, allowed=allowed, answers=joined(job.answers, new))

    def buy(self, job, picks):
        cost = 0
        for labeller, count in zip(*np.unique(picks.labeller, return_counts=True), strict=True):
            terms = job.labellers[labeller]
            assert count >= terms.min_order
            cost += terms.fee + count * terms.price
        assert job.spent + cost <= job.budget * (1 + 1e-9)
        job = self.answer(job, picks.record, picks.labeller, picks.round)
        return replace(job, picks=joined(job.picks, picks), spent=job.spent + cost)

    def play(self, job, consensus="auto"):
        """The job at its end, and the last round."""
        for _ in range(25):
            found = next_round(job, consensus)
            assert bool(len(found.picks.record)) == (found.verdict == "ask")
            if found.verdict != "ask":
                return job, found
            job = self.buy(job, found.picks)
        raise AssertionError("The job did not end.")

    def right(self, consensus):
        return np.mean(consensus.label == self.truth)


@pytest.fixture(scope="session")
def make_world():
    return World


@pytest.fixture(scope="session")
def team():
    """An LLM, a crowd in which the last worker guesses, and an expert."""
    return [Seller(0.002, (0.7,)), Seller(0.05, (0.8, 0.7, 0.8, 0.0), most=3), Seller(0.5, trusted=True)]
