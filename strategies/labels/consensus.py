"""What the answers come to: a label for each record, and the chance that it is right."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from acquire.core.errors import InputError, suggest
from acquire.strategies.labels import constants
from acquire.strategies.labels.audit import Audit, before_audit
from acquire.strategies.labels.belief import Belief, fit_belief
from acquire.strategies.labels.job import NO_LABEL, Consensus, Job, Share
from acquire.strategies.labels.regression import softmax
from acquire.strategies.labels.standard import standardise
from acquire.strategies.labels.votes import Votes, is_validation, trusted_labels

EM_STEPS = 30
IMAGINED_ANSWERS = 1.0  # added to each row of a confusion matrix


def majority(job: Job, belief: Belief) -> np.ndarray:
    """The commonest answer on each record. The default consensus breaks ties, and labels what nobody has."""
    votes, label = Votes(replace(job, classes=belief.classes), share_classes=False), belief.guess.copy()
    width = votes.label.max(initial=0) + 1
    pairs, counts = np.unique(votes.record * width + votes.label, return_counts=True)
    record, said = np.divmod(pairs, width)
    order = np.lexsort((said != belief.guess[record], -counts, record))
    records, first = np.unique(record[order], return_index=True)
    label[records] = said[order[first]]
    return label


def dawid_skene(job: Job, belief: Belief) -> np.ndarray:
    """Expectation-maximisation over a confusion matrix for each worker, with the trusted labels held fixed.

    Dawid and Skene, "Maximum Likelihood Estimation of Observer Error-Rates Using the EM Algorithm".
    """
    if job.classes < 2 or not belief.votes.any():
        return majority(job, belief)
    votes, label = Votes(job), belief.guess.copy()
    rows, place = np.unique(votes.record, return_inverse=True)
    pairs, pair = np.unique(votes.worker * job.classes + votes.label, return_inverse=True)  # of worker and answer
    said = sparse.csr_array((np.ones(len(pair), np.float32), (place, pair)))
    worker = pairs // job.classes
    chances = np.zeros((len(rows), job.classes), np.float32)
    np.add.at(chances, (place, votes.label), 1 / votes.count[votes.record])
    known = belief.known[rows]
    is_known = known != NO_LABEL
    for _ in range(EM_STEPS):
        chances[is_known] = np.arange(job.classes) == known[is_known, None]
        counts = said.T @ chances
        totals = np.add.reduceat(counts, np.flatnonzero(np.diff(worker, prepend=-1)))[worker]
        confusion = (counts + IMAGINED_ANSWERS / job.classes) / (totals + IMAGINED_ANSWERS)
        chances = softmax(said @ np.log(confusion) + np.log(chances.mean(axis=0) + 1e-9))
    label[rows] = chances.argmax(axis=1)
    return label


_OTHERS: dict[str, Callable[[Job, Belief], np.ndarray]] = {"majority": majority, "dawid-skene": dawid_skene}
METHODS = ("auto", *_OTHERS)


@dataclass(frozen=True)
class Standing:
    """A consensus, with what stands behind it."""

    belief: Belief
    consensus: Consensus
    audit: Audit | None

    def share_right(self) -> Share:
        if self.audit is not None and self.audit.is_answered:
            return self.audit.share_right()
        return self.belief.calibration.share_right(self.belief.doubt)


def fit_consensus(job: Job, method: str = "auto") -> Consensus:
    """Trusted labels always stand. Once an audit is drawn, only they change the labels that it checks."""
    return fit_standing(standardise(job).job, method).consensus


def fit_standing(job: Job, method: str) -> Standing:
    if method not in METHODS:
        raise InputError(f'The consensus "{method}" is not one of {", ".join(METHODS)}.{suggest(method, METHODS)}')
    earlier, audit = before_audit(job), None
    belief = fit_belief(earlier or job)
    if method != "auto":
        belief = _with_labels(earlier or job, belief, _OTHERS[method](earlier or job, belief))
    if earlier is not None:
        audit = Audit(job, belief.label, belief.doubt)
        belief = replace(belief, known=trusted_labels(job))
    label, confidence = belief.label, 1 - belief.doubt
    is_answered = (belief.votes > 0) | (belief.known != NO_LABEL)
    is_for_training = (label != NO_LABEL) & (is_answered | (confidence >= constants.TRAINING_CONFIDENCE))
    return Standing(belief, Consensus(label, confidence, is_for_training & ~is_validation(job)), audit)


def _with_labels(job: Job, belief: Belief, label: np.ndarray) -> Belief:
    """The belief about another method's labels, whose own chances are far too sure where labellers err together."""
    leaders, differs = belief.leaders.copy(), label != belief.guess
    leaders[differs, :2] = leaders[differs, 1::-1]
    is_said = (job.answers.label == label[job.answers.record]) & differs[job.answers.record]
    is_said &= belief.known[job.answers.record] == NO_LABEL
    leaders[job.answers.record[is_said], 0] = belief.borne_out[is_said]
    return replace(belief, guess=label, leaders=leaders)
