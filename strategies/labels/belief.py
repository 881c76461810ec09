"""The chance of each class for each record, from its own answers and its neighbours'.

Agreement proves little, because labellers err together and a model learns their errors. So the weights of the votes and
of the neighbours come from a small regression on the trusted labels. It is conditional on what routing saw, and so is
not biased by which records were sent to the trusted labeller.
"""

from dataclasses import dataclass, replace

import numpy as np

from acquire.strategies.labels import constants
from acquire.strategies.labels.calibration import Calibration
from acquire.strategies.labels.job import NO_LABEL, Job
from acquire.strategies.labels.neighbours import Kernel, Smoother, Surprises
from acquire.strategies.labels.regression import regress, softmax
from acquire.strategies.labels.votes import Votes, is_validation, log_lift, trusted_labels

MOST_FITTED = 12_000  # answered records that the belief is fitted to. It is then applied to all
MOST_TRUSTED = 1000  # trusted labels in the regression
BLOCK = 4096  # records whose chances are held at once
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
    calibration: Calibration

    @property
    def label(self) -> np.ndarray:
        return np.where(self.known != NO_LABEL, self.known, self.guess)

    @property
    def doubt(self) -> np.ndarray:
        """The chance that each record's label is wrong."""
        return np.select([self.known != NO_LABEL, self.guess == NO_LABEL], [0, 1], 1 - self.leaders[:, 0])


def fit_belief(job: Job) -> Belief:
    if job.classes == 0:
        return _fit_open(job)
    if job.classes == 1:
        return _fit_open(job)
    known, votes = trusted_labels(job), Votes(job)
    model = _Model(job, votes, known)
    guess, leaders = np.empty(job.size, int), np.zeros((job.size, LEADERS))
    borne_out = np.zeros(len(job.answers.record))
    for rows, chances in model.chances():
        guess[rows] = chances.argmax(axis=1)
        leaders[rows, : job.classes] = np.sort(chances, axis=1)[:, : -LEADERS - 1 : -1]
        cast, place = votes.on(rows)
        borne_out[votes.answer[cast]] = chances[place, votes.label[cast]]
    if not model.has_neighbours:
        is_blank = votes.count == 0
        if not len(model.rows):
            guess[is_blank] = NO_LABEL
    is_checked = (known != NO_LABEL) & (guess != NO_LABEL)
    doubt = (1 - leaders[:, 0]).clip(1e-6)
    calibration = Calibration(doubt[is_checked], guess[is_checked] != known[is_checked])
    corrected = calibration.correct(doubt)
    leaders[:, 0], leaders[:, 1:] = 1 - corrected, leaders[:, 1:] * (corrected / doubt)[:, None]
    record, label = job.answers.record, job.answers.label
    borne_out = np.where(label == guess[record], leaders[record, 0], borne_out * (corrected / doubt)[record])
    borne_out = np.where(known[record] != NO_LABEL, label == known[record], borne_out)
    borne_out[label == NO_LABEL] = 0
    steps = model.plain.clip(0) * log_lift(votes.skill, 1 / job.classes)
    return Belief(known, guess, leaders, votes.count, job.classes, steps, borne_out, calibration)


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
    belief = fit_belief(replace(job, classes=classes, vectors=None, answers=replace(answers, label=local)))
    guess, is_voted = np.full(job.size, NO_LABEL), belief.votes > 0
    guess[is_voted] = pairs[(first + belief.guess)[is_voted]] % width
    return replace(belief, known=trusted_labels(job), guess=guess)


class _Model:
    """Fitted to the answered records, or to a sample of them."""

    def __init__(self, job: Job, votes: Votes, known: np.ndarray) -> None:
        self.job, self.votes = job, votes
        self.rows = rows = _sample(job.seed, known != NO_LABEL, votes.count > 0)
        truth = known[rows]
        is_known = truth != NO_LABEL
        teaches = ~is_validation(job)[rows]
        self.plain = np.full(votes.labellers, constants.VOTE_WEIGHT)
        self.stated = np.full(votes.labellers, constants.STATED_WEIGHT)
        self.scale = np.log(3 * (job.classes - 1))
        self.near_weights = np.array([1, 2]) * constants.NEAR_WEIGHT * self.scale
        self.bias = np.zeros(job.classes, np.float32)
        self.has_neighbours = job.vectors is not None and bool(teaches.any())

        told = softmax(1.5 * votes.tally(rows, self.plain, self.stated))
        told[is_known] = np.arange(job.classes) == truth[is_known, None]
        near = np.zeros_like(told)
        if self.has_neighbours:
            assert job.vectors is not None
            self.kernel = Kernel(job.vectors, job.seed)
            points = self.kernel.points(rows)
            self.base = (told[teaches].sum(axis=0) + 5) / np.float32(teaches.sum() + 5 * job.classes)
            weights = np.where(is_known, constants.TRUSTED_WEIGHT, 1) * teaches
            self.smoother = Smoother(self.kernel, points, weights, told - self.base)
            near = self.smoother.left_out + self.base
            near[~teaches & ~is_known] = 0

        cast, place = votes.on(rows)
        chances = softmax(self._logits(rows, near))[place, votes.label[cast]]
        without = chances * np.exp(-constants.VOTE_WEIGHT * votes.shared(cast))
        without /= without + 1 - chances + 1e-9
        votes.weigh_workers(
            cast, np.where(is_known[place], truth[place] == votes.label[cast], without), is_known[place]
        )

        checked = np.flatnonzero(is_known)[:MOST_TRUSTED]
        one, none = np.eye(votes.labellers), np.zeros(votes.labellers)
        parts = [votes.tally(rows[checked], each, none) for each in one]
        parts += [votes.tally(rows[checked], none, each) for each in one]
        has_vote = votes.count[rows[checked], None] > 0
        parts += [near[checked] * has_vote, near[checked] * ~has_vote]
        centre = np.concatenate([self.plain, self.stated, self.near_weights])
        spread = constants.WEIGHT_SPREAD * np.concatenate([self.plain, self.plain * 0.7, self.near_weights])
        self._take(*regress(parts, truth[checked], centre, spread))
        self.fitted = self._logits(rows, near)
        self.surprises = None
        taught = checked[teaches[checked]]
        if self.has_neighbours and len(taught):
            label = self.fitted.argmax(axis=1)
            self.surprises = Surprises(points[taught], label[taught], told[taught] - softmax(self.fitted[taught]))
            surprise = self.surprises.at(points, label)
            surprise[taught] = self.surprises.left_out
            self.first = self.plain, self.stated, self.near_weights, self.bias
            weight = constants.NEAR_WEIGHT * self.scale
            weights, bias = regress(
                [*parts, surprise[checked]], truth[checked], np.append(centre, weight), np.append(spread, 0.4 * weight)
            )
            self._take(weights[:-1], bias)
            self.surprise_weight = float(weights[-1])
            self.fitted = self._logits(rows, near) + self.surprise_weight * surprise

    def _take(self, weights: np.ndarray, bias: np.ndarray) -> None:
        self.plain, self.stated, self.near_weights = np.split(weights, [len(self.plain), 2 * len(self.plain)])
        if self.job.vectors is not None:
            self.bias = bias.astype(np.float32)

    def _logits(self, rows: np.ndarray, near: np.ndarray) -> np.ndarray:
        weight = np.where(self.votes.count[rows] > 0, *self.near_weights).astype(np.float32)
        return self.votes.tally(rows, self.plain, self.stated) + weight[:, None] * near + self.bias

    def chances(self):  # type: ignore[no-untyped-def]
        yield self.rows, softmax(self.fitted)
        is_left = np.ones(self.job.size, bool)
        is_left[self.rows] = False
        left = np.flatnonzero(is_left)
        for start in range(0, len(left), BLOCK):
            rows = left[start : start + BLOCK]
            if not self.has_neighbours:
                yield rows, softmax(self._logits(rows, np.zeros((len(rows), 1), np.float32)))
                continue
            points = self.kernel.points(rows)
            logits = self._logits(rows, self.smoother.at(points) + self.base)
            if self.surprises is not None:
                logits += self.surprise_weight * self.surprises.at(points, logits.argmax(axis=1))
            yield rows, softmax(logits)


def _sample(seed: int, is_known: np.ndarray, is_voted: np.ndarray) -> np.ndarray:
    """The answered records in a random order. If they are too many, trusted labels may fill half of the places."""
    order = np.random.default_rng(seed).permutation(len(is_known))
    known, voted = order[is_known[order]], order[(is_voted & ~is_known)[order]]
    known = known[: max(MOST_FITTED // 2, MOST_FITTED - len(voted))]
    return np.concatenate([known, voted])[:MOST_FITTED]
