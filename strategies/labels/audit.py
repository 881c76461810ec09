"""Proves a target by one blind random audit.

The labels, and their ranking by doubt, are frozen before the audit is drawn. The audit bounds the errors below each
place in that ranking. The trusted labeller then mends the records from the top, until the bound on the rest meets the
target. The errors can only fall down the ranking, so this is a fixed sequence of tests and its risk is that of one.
Candès, Ilyas and Zrnic, "Probably Approximately Correct Labels", do the same with a plain bound.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincc, gammaincinv, ndtri

from acquire.strategies.labels import constants
from acquire.strategies.labels.calibration import ENDS
from acquire.strategies.labels.job import NO_LABEL, Answers, Job, Purpose, Share
from acquire.strategies.labels.votes import trusted_labels


def allowed_errors(job: Job) -> int:
    assert job.target is not None
    return int((1 - job.target) * job.size + 1e-9)


def before_audit(job: Job) -> Job | None:
    """The job as the last audit found it. None without one, or if records or untrusted answers came since."""
    picks, answers = job.picks, job.answers
    is_audit = picks.purpose == Purpose.AUDIT
    if job.target is None or not is_audit.any():
        return None
    drawn_in = picks.round[is_audit].max()
    is_earlier = answers.round < drawn_in
    is_trusted = np.array([each.trusted for each in job.labellers])
    earlier = replace(job, answers=Answers(**{name: each[is_earlier] for name, each in vars(answers).items()}))
    last = picks.record[is_audit & (picks.round == drawn_in)].max()
    could_be_drawn = (job.allowed[:, is_trusted] > 0).any(axis=1) & (trusted_labels(job) == NO_LABEL)
    if could_be_drawn[last + 1 :].any() or not is_trusted[answers.labeller[~is_earlier]].all():
        return None
    return earlier


def _weights(doubt: np.ndarray) -> np.ndarray:
    """Neyman's allocation, as far as the doubts can be believed."""
    return np.sqrt(doubt * (1 - doubt.clip(max=0.5)) + constants.AUDIT_FLOOR * doubt.mean() + 1e-9)


@dataclass(frozen=True)
class Design:
    size: float  # of the audit, among the records that are not mended
    margin: float  # how far below the allowed errors the labels must be to pass it


def design(doubt: np.ndarray, allowed: float, risk: float) -> Design:
    """The audit for which it and the mending that its margin calls for take the fewest trusted answers."""
    ranked = np.sort(doubt)
    errors = np.cumsum(ranked)
    kept = int(np.searchsorted(errors, allowed, side="right"))
    if kept < 1:
        return Design(0, 0)
    weight = _weights(ranked)[:kept]
    sizes = np.geomspace(min(constants.AUDIT_LEAST, kept), kept, 40)
    noise = ranked[:kept] * (1 - ranked[:kept]) * (allowed / max(errors[kept - 1], 1e-9))
    variances = ((noise / weight).sum() * weight.sum() / sizes - noise.sum()).clip(0)
    margins = ndtri(1 - risk) * np.sqrt(variances) + variances / max(allowed, 1) / 2
    unasked = np.searchsorted(errors, allowed - margins, side="right")
    saved = unasked - np.append(0, np.cumsum(weight))[unasked.clip(max=kept)] * sizes / weight.sum()
    best = int(saved.argmax())
    return Design(float(sizes[best]), float(margins[best]))


def draw(
    rows: np.ndarray, doubt: np.ndarray, allowed: float, risk: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The records to audit, and their chances. They are spread evenly down the ranking."""
    order = np.argsort(doubt, kind="stable")
    rows, doubt = rows[order], doubt[order]
    weight = _weights(doubt)
    kept = max(int(np.searchsorted(np.cumsum(doubt), allowed, side="right")), 1)
    chance = (max(design(doubt, allowed, risk).size, 1) * weight / weight[:kept].sum()).clip(max=1)
    chance[rows.argmax()] = 1  # the last record is always taken, so that records added later can be told
    ends = np.cumsum(chance) + rng.random()
    is_drawn = (np.floor(ends) > np.floor(ends - chance)) | (chance == 1)
    shuffled = rng.permutation(np.flatnonzero(is_drawn))
    return rows[shuffled], chance[shuffled]


class Audit:
    """What the last audit shows of the frozen labels, which had these doubts."""

    def __init__(self, job: Job, frozen: np.ndarray, doubt: np.ndarray, was_known: np.ndarray) -> None:
        self.job, picks, known = job, job.picks, trusted_labels(job)
        is_audit = picks.purpose == Purpose.AUDIT
        is_audit &= picks.round == picks.round[is_audit].max()
        drawn = np.zeros(job.size)
        drawn[picks.record[is_audit]] = picks.chance[is_audit]
        is_trusted = np.array([each.trusted for each in job.labellers])
        is_covered = (job.allowed[:, is_trusted] > 0).any(axis=1) | (drawn > 0) | (known != NO_LABEL)
        rows = np.flatnonzero(is_covered & ~was_known)
        self.ranking = rows = rows[np.argsort(doubt[rows], kind="stable")]  # the surest first
        self.is_open = known[rows] == NO_LABEL
        self.is_drawn = drawn[rows] > 0
        self.uncovered = doubt[~is_covered]
        self.doubt, drawn = doubt[rows], drawn[rows]
        weight = _weights(self.doubt)
        is_random = self.is_drawn & (drawn < 1)
        chance = np.ones(len(rows))
        if is_random.any():
            chance = (weight * np.median((drawn / weight)[is_random])).clip(max=1)
        elif not self.is_drawn.all():
            chance /= len(rows)
        chance[self.is_drawn] = drawn[self.is_drawn]
        stands_for = 1 / chance - 1  # records that were not drawn
        is_wrong = self.is_drawn & (known[rows] != frozen[rows])  # one that went unanswered counts as wrong

        def running(values: np.ndarray) -> np.ndarray:
            return np.append(0, np.cumsum(values))

        # Each has an entry for each number of the surest records that might be left as they are.
        self.found = running(np.where(is_wrong, stands_for, 0))
        self.unanswered = running(self.is_drawn & self.is_open)
        self.undrawn = running(~self.is_drawn)
        self.open_above = self.is_open.sum() - running(self.is_open)
        feared = self.doubt + constants.AUDIT_FLOOR * self.doubt.mean()
        expected = running(feared * (1 - chance) * (1 - self.doubt) / chance)
        seen = running(np.where(is_wrong, stands_for * (1 - self.doubt) / chance, 0))
        # The variance for each error, from where errors were expected and where they were found.
        self.grain = ((expected + seen) / (running(feared * (1 - chance)) + self.found + 1e-9)).clip(1e-9)

    def _most_errors(self, risk: float) -> np.ndarray:
        """A Poisson bound, in which each error that was found stands for `grain` of them."""
        bound = self.grain * gammaincinv(self.found / self.grain + 0.5, 1 - risk)
        return np.minimum(bound, self.undrawn) + self.unanswered

    def kept(self) -> int:
        """How many of the surest records can stay as they are."""
        room = allowed_errors(self.job) - len(self.uncovered) - self.unanswered + 0.5
        chance = gammaincc(self.found / self.grain + 0.5, room.clip(0) / self.grain)
        passes = (chance <= self.job.risk) | (self.undrawn <= room)
        return len(passes) - 1 if passes.all() else max(int(passes.argmin()) - 1, 0)

    def to_mend(self) -> np.ndarray:
        """The records that need a trusted label before the target is proved, the most doubtful first."""
        kept = self.kept()
        return self.ranking[kept:][self.is_open[kept:]][::-1]

    @property
    def is_passed(self) -> bool:
        return len(self.uncovered) <= allowed_errors(self.job) and not len(self.to_mend())

    def share_right(self) -> Share:
        """The audit speaks for all records up to the most doubtful that is still unmended."""
        place = int(np.argmax(self.open_above == 0))
        undrawn = ~self.is_drawn[:place]
        doubt = self.doubt[:place]
        left = doubt[undrawn & self.is_open[:place]].sum() / max(doubt[undrawn].sum(), 1e-9)
        found, grain = self.found[place], self.grain[place]
        fewest, most = (grain * gammaincinv(found / grain + 0.5, ENDS)).clip(max=self.undrawn[place]) * left
        unchecked = np.append(self.uncovered, doubt[self.is_drawn[:place] & self.is_open[:place]])
        errors = np.array(
            [found * left + unchecked.sum(), max(most, found * left) + len(unchecked), min(fewest, found * left)]
        )
        return Share(*(1 - errors / self.job.size).clip(0, 1).tolist())
