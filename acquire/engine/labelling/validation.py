"""Draws more validation records, where those that were bought are too few to show that a target is met."""

import numpy as np

from acquire.strategies.labels import NO_LABEL, Job, Picks, Purpose
from acquire.strategies.labels.basket import askable, this_round
from acquire.strategies.labels.constants import VALIDATION_MOST, VALIDATION_SHARE

GROWTH = 3  # of the validation set at each draw. Every further look is a chance of luck, so there are few
LEAST_GROWTH = 1.25  # less would hardly narrow the interval
PART_OF_THE_MONEY = 0.5  # the rest is for training labels, should the target turn out not to be met


def more_validation(job: Job, money: float) -> Picks | None:
    """From the labeller that gave the first. None if it cannot give enough to be worth a round.

    Records that it has answered are drawn like any other, and cost nothing. They are the harder ones, so to leave
    them out would flatter the model.
    """
    is_drawn = job.picks.purpose == Purpose.VALIDATION
    if not is_drawn.any():
        return None
    labeller, drawn = int(job.picks.labeller[is_drawn][-1]), np.unique(job.picks.record[is_drawn])
    terms, is_new = job.labellers[labeller], askable(job).allowed[:, labeller] > 0
    answered = job.answers.record[job.answers.labeller == labeller]
    candidates = np.setdiff1d(np.union1d(np.flatnonzero(is_new), answered), drawn)
    order = np.random.default_rng([job.seed, Purpose.VALIDATION, len(drawn)]).permutation(candidates)
    most = min(GROWTH * len(drawn), VALIDATION_MOST, int(VALIDATION_SHARE * (len(candidates) + len(drawn))))
    rows = order[: max(most - len(drawn), 0)]
    rows = rows[terms.fee + terms.price * np.cumsum(is_new[rows]) <= PART_OF_THE_MONEY * money]
    if len(drawn) + len(rows) < LEAST_GROWTH * len(drawn) or is_new[rows].sum() < terms.min_order:
        return None
    return Picks(
        record=rows,
        labeller=np.full(len(rows), labeller),
        purpose=np.full(len(rows), Purpose.VALIDATION),
        chance=np.full(len(rows), len(rows) / len(candidates)),
        expected=np.full(len(rows), NO_LABEL),
        round=np.full(len(rows), this_round(job)),
    )
