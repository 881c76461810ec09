"""How good each labeller and worker is, and which answers are very likely wrong."""

import numpy as np
from scipy.special import betaincinv

from acquire.strategies.labels import constants
from acquire.strategies.labels.belief import fit_belief
from acquire.strategies.labels.calibration import ENDS
from acquire.strategies.labels.job import NO_LABEL, Consensus, Job, LabellerCard, Scorecard, Share, WorkerCard
from acquire.strategies.labels.standard import standardise


def _share(value: float, count: float) -> Share:
    low, high = betaincinv(value * count + 0.5, (1 - value) * count + 0.5, ENDS)
    return Share(float(value), float(min(low, value)), float(max(high, value)))


def scorecard(job: Job, consensus: Consensus) -> Scorecard:
    standard = standardise(job)
    belief = fit_belief(standard.job)
    right = np.empty(len(standard.answers))
    right[standard.answers] = belief.borne_out
    answers, cards = job.answers, []
    for place, terms in enumerate(job.labellers):
        own = np.flatnonzero(answers.labeller == place)
        if not len(own):
            cards.append(LabellerCard(0, None, False, 0.0, None, []))
            continue
        checked = np.sum(belief.known[answers.record[own]] != NO_LABEL)
        workers = []
        for worker in np.unique(answers.worker[own]):
            done = own[answers.worker[own] == worker]
            workers.append(
                WorkerCard(int(worker), len(done), _share(right[done].mean(), min(len(done), checked)), False)
            )
        is_picked = job.picks.labeller == place
        mended = float(np.sum(job.picks.expected[is_picked] != consensus.label[job.picks.record[is_picked]]))
        cost = terms.price * len(own) / mended if mended else None
        accuracy = _share(right[own].mean(), checked)
        cards.append(LabellerCard(len(own), accuracy, False, mended, cost, workers if len(workers) > 1 else []))
    return Scorecard(cards, 1 - right, (1 - right >= constants.VERY_LIKELY) & (answers.label != NO_LABEL))
