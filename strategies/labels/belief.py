"""The chance of each class for each record, from its own answers and its neighbours'.

Agreement proves little, because labellers err together and a model learns their errors. So the weights of the votes and
of the neighbours come from a small regression on the trusted labels. It is conditional on the answers, so it can learn
from the records that routing chose as well as from random ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from acquire.strategies.labels import constants
from acquire.strategies.labels.calibration import Calibration
from acquire.strategies.labels.job import NO_LABEL, Job
from acquire.strategies.labels.neighbours import Kernel, Neighbours, Surprises
from acquire.strategies.labels.regression import NO_SPREAD, regress, softmax, usual_step
from acquire.strategies.labels.votes import (
    Votes,
    is_checked,
    is_drawn_at_random,
    is_validation,
    log_lift,
    trusted_labels,
    without_step,
)

MOST_FITTED = 12_000  # answered records that the belief is fitted to. It is then applied to all
MOST_TRUSTED = 1000  # trusted labels in the regression
BLOCK = 4096  # records whose chances are held at once
DECISIVE = 3  # neighbours are told a record's leading vote, unless it is a near tie
LEADERS = 3  # the classes of a record whose chances are kept


@dataclass(frozen=True)
class Belief:
    known: np.ndarray  # each record's trusted label, or NO_LABEL
    guess: np.ndarray  # its likeliest label, leaving its own trusted label aside
    leaders: np.ndarray  # records x LEADERS: the chances of its likeliest classes, in the same way
    votes: np.ndarray  # how many it has
    classes: int
    steps: np.ndarray  # what a lone vote of each labeller adds to the log odds of its class
    borne_out: np.ndarray  # for each answer: the chance that it is right
    pull: np.ndarray  # for each answer: what it added to the log odds of its class
    calibration: Calibration

    @property
    def label(self) -> np.ndarray:
        return np.where(self.known != NO_LABEL, self.known, self.guess)

    @property
    def doubt(self) -> np.ndarray:
        """The chance that each record's label is wrong."""
        return np.select([self.known != NO_LABEL, self.guess == NO_LABEL], [0, 1], 1 - self.leaders[:, 0])


def fit_belief(job: Job) -> Belief:
    return _fit_open(job) if job.classes < 2 else _fit(job, Votes(job))


def _fit(job: Job, votes: Votes) -> Belief:
    known = trusted_labels(job)
    model = _Model(job, votes, known)
    guess, leaders = np.empty(job.size, int), np.zeros((job.size, LEADERS))
    borne_out, pull = np.zeros((2, len(job.answers.record)))
    pull[votes.answer] = votes.pull(np.arange(len(votes.answer)), model.plain, model.stated)
    for rows, chances in model.chances():
        guess[rows] = chances.argmax(axis=1)
        leaders[rows, : job.classes] = np.sort(chances, axis=1)[:, : -LEADERS - 1 : -1]
        cast, place = votes.on(rows)
        borne_out[votes.answer[cast]] = chances[place, votes.label[cast]]
    if model.kernel is None:
        guess[votes.count == 0] = NO_LABEL
    checked = is_checked(job) & (guess != NO_LABEL)
    doubt = (1 - leaders[:, 0]).clip(1e-6)
    calibration = Calibration(doubt[checked], (guess != known)[checked], ~is_drawn_at_random(job)[checked])
    corrected = calibration.correct(doubt)
    leaders[:, 0], leaders[:, 1:] = 1 - corrected, leaders[:, 1:] * (corrected / doubt)[:, None]
    record, label = job.answers.record, job.answers.label
    borne_out = np.where(label == guess[record], leaders[record, 0], borne_out * (corrected / doubt)[record])
    borne_out = np.where(known[record] != NO_LABEL, label == known[record], borne_out)
    borne_out[label == NO_LABEL] = 0
    steps = model.plain.clip(0) * log_lift(votes.skill, 1 / job.classes)
    return Belief(known, guess, leaders, votes.count, job.classes, steps, borne_out, pull, calibration)


def _fit_open(job: Job) -> Belief:
    """Numbers and free text: each record's distinct answers are its own classes, and it has no neighbours."""
    answers = job.answers
    is_named = answers.label != NO_LABEL
    width = answers.label.max(initial=0) + 1
    pairs, pair = np.unique((answers.record * width + answers.label)[is_named], return_inverse=True)
    first = np.searchsorted(pairs, np.arange(job.size) * width)
    local = answers.label.copy()
    local[is_named] = pair - first[answers.record[is_named]]
    classes = max(constants.OPEN_CLASSES, local.max(initial=0) + 1)
    apart = replace(job, classes=classes, vectors=None, answers=replace(answers, label=local))
    belief = _fit(apart, Votes(apart, share_classes=False))
    guess, is_voted = np.full(job.size, NO_LABEL), belief.votes > 0
    # With no vote worth anything, the likeliest class may be one that nobody named.
    named = np.diff(first, append=len(pairs))
    guess[is_voted] = pairs[(first + np.where(belief.guess < named, belief.guess, 0))[is_voted]] % width
    return replace(belief, known=trusted_labels(job), guess=guess)


class _Model:
    """Fitted to the answered records, or to a sample of them.

    A record's log odds are a weighted sum of parts: each labeller's votes and stated confidence, the neighbours, and
    the surprises in nearby trusted labels. No part of a record's own uses its trusted label.
    """

    def __init__(self, job: Job, votes: Votes, known: np.ndarray) -> None:
        self.job, self.votes = job, votes
        self.rows = rows = _sample(job.seed, is_checked(job), (votes.count > 0) | (known != NO_LABEL))
        truth, is_held_out = known[rows], is_validation(job)[rows]
        is_known, is_check = truth != NO_LABEL, is_checked(job)[rows]
        checked = np.flatnonzero(is_check)[:MOST_TRUSTED]
        self.plain = np.full(votes.labellers, constants.VOTE_WEIGHT)
        self.stated = np.full(votes.labellers, constants.STATED_WEIGHT)
        self.near_weights = np.array(constants.NEAR_WEIGHTS)
        self.surprise_weight = constants.SURPRISE_WEIGHT * usual_step(job.classes)
        self.bias = np.zeros(job.classes, np.float32)
        self.centre = np.hstack([self.plain, self.stated, self.near_weights, self.surprise_weight])
        self.kernel: Kernel | None = None
        self.surprises: Surprises | None = None

        told = softmax(DECISIVE * votes.tally(rows, self.plain, self.stated))
        told[is_known] = np.arange(job.classes) == truth[is_known, None]
        near, surprise = np.zeros_like(told), np.zeros_like(told)
        if job.vectors is not None and not is_held_out.all():
            self.kernel = Kernel(job.vectors, job.seed)
            points = self.kernel.points(rows)
            self.neighbours = Neighbours(self.kernel, points[~is_held_out], told[~is_held_out])
            near[~is_held_out] = self.neighbours.left_out
            near[is_held_out & is_known] = self.neighbours.at(points[is_held_out & is_known])
        self._learn_skills(softmax(self._logits(rows, near, surprise)), np.where(is_check, truth, NO_LABEL))

        left_out = self._learn_weights(rows[checked], near[checked], surprise[checked], truth[checked])
        taught = checked[~is_held_out[checked]]
        if self.kernel is not None and len(taught):
            missed = told[taught] - softmax(self._logits(rows[taught], near[taught], surprise[taught]))
            self.surprises = Surprises(points[taught], missed)
            surprise = self.surprises.at(points)
            surprise[taught], surprise[is_held_out & ~is_known] = self.surprises.left_out, 0
            left_out = self._learn_weights(rows[checked], near[checked], surprise[checked], truth[checked])
        self.fitted = self._logits(rows, near, surprise)
        self.fitted[checked] = left_out

    def _logits(self, rows: np.ndarray, near: np.ndarray, surprise: np.ndarray) -> np.ndarray:
        near_weight = self.near_weights.astype(np.float32)[self.votes.kind[rows], None]
        voted = self.votes.tally(rows, self.plain, self.stated)
        return voted + near_weight * near + self.surprise_weight * surprise + self.bias

    def _learn_skills(self, chances: np.ndarray, truth: np.ndarray) -> None:
        votes = self.votes
        cast, place = votes.on(self.rows)
        chance = chances[place, votes.label[cast]].astype(float)
        without = without_step(chance, votes.pull(cast, self.plain, self.stated))
        votes.learn_skills(cast, np.where(truth[place] != NO_LABEL, truth[place] == votes.label[cast], without))

    def _learn_weights(self, rows: np.ndarray, near: np.ndarray, surprise: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """From these trusted records. Returns the log odds of each, had it been left out."""
        votes, kinds = self.votes, len(self.near_weights)
        alone, none = np.eye(votes.labellers), np.zeros(votes.labellers)
        parts = [votes.tally(rows, each, none) for each in alone] + [votes.tally(rows, none, each) for each in alone]
        parts += [np.where(votes.kind[rows, None] == kind, near, 0) for kind in range(kinds)] + [surprise]
        lift = log_lift(np.full(votes.labellers, constants.SKILL), 1 / self.job.classes)
        of_votes = constants.VOTE_SPREAD / lift + constants.VOTE_SPREAD_PART
        of_near = np.full(kinds, constants.NEAR_SPREAD)
        spread = np.hstack([of_votes, of_votes / 2, of_near, constants.SURPRISE_SPREAD * self.centre[-1]])
        bias_spread = constants.CLASS_SPREAD if self.kernel is not None else NO_SPREAD
        fit = regress(parts, truth, self.centre, spread, bias_spread)
        self.plain, self.stated = fit.weights[: -kinds - 1].reshape(2, votes.labellers)
        self.near_weights, self.surprise_weight = fit.weights[-kinds - 1 : -1], float(fit.weights[-1])
        self.bias = fit.bias
        return fit.left_out

    def chances(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of records, and the chance of each class for each."""
        yield self.rows, softmax(self.fitted)
        is_left = np.ones(self.job.size, bool)
        is_left[self.rows] = False
        left = np.flatnonzero(is_left)
        for start in range(0, len(left), BLOCK):
            rows = left[start : start + BLOCK]
            near = surprise = np.zeros((len(rows), 1), np.float32)
            if self.kernel is not None:
                points = self.kernel.points(rows)
                near = self.neighbours.at(points)
                if self.surprises is not None:
                    surprise = self.surprises.at(points)
            yield rows, softmax(self._logits(rows, near, surprise))


def _sample(seed: int, is_check: np.ndarray, is_answered: np.ndarray) -> np.ndarray:
    """The answered records in a random order. If they are too many, the checked may fill half of the places."""
    order = np.random.default_rng(seed).permutation(len(is_check))
    checked, others = order[is_check[order]], order[(is_answered & ~is_check)[order]]
    checked = checked[: max(MOST_FITTED // 2, MOST_FITTED - len(others))]
    return np.concatenate([checked, others])[:MOST_FITTED]
