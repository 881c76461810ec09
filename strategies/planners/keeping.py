"""Which of the owned records to use. Records that lower the score are set aside, and can come back."""

import itertools

import numpy as np

from acquire.strategies.metrics import higher_is_better
from acquire.strategies.planners.constants import (
    BEYOND_DOUBT,
    BEYOND_NOISE,
    FEW_WRONG,
    LIKELY_GAIN,
    MARGIN,
    MOST_TRIED,
    SURE,
)
from acquire.strategies.planners.outlook import Outlook, merits, typical
from acquire.strategies.planners.situation import Situation

SHARES = (0, 0.25, 0.5, 1)  # of a pool's bought records, that may be tried


def choose_used(situation: Situation, outlook: Outlook | None = None) -> np.ndarray | None:
    """The measured subset to hand over. `outlook` is None unless it can tell pools apart."""
    least = _least(situation) if situation.is_staged else situation.everything
    runs = np.flatnonzero(((situation.sizes >= least) & (situation.sizes <= situation.owned)).all(axis=1))
    if not len(runs):
        return None
    leads = situation.leads[runs].min(axis=1)
    is_met = len(situation.aimed) and leads.max() >= 0
    is_clean = (situation.wrong_labels <= FEW_WRONG) & (situation.lacking == 0)
    margin = BEYOND_DOUBT if is_clean[situation.owned > least].all() and outlook is None else BEYOND_NOISE
    good = leads >= (0 if is_met else leads.max() - margin)
    rows = situation.sizes[runs[good]]
    values = rows.sum(axis=1) if outlook is None else _values(situation, outlook, rows, leads[good])
    return rows[values.argmax()].astype(np.int64)


def worth_trying(situation: Situation, outlook: Outlook, used: np.ndarray) -> np.ndarray:
    """A subset that is likely to score better than the one in use, if there is one."""
    rows = _cuts(situation, used)
    tried = (rows[:, None] == situation.sizes).all(axis=2).any(axis=1)
    if tried.sum() >= MOST_TRIED + 2 * len(used) or tried.all() or situation.runs_left <= 1:
        return rows[:0]
    rows = np.vstack([used, rows[~tried]])
    values = _values(situation, outlook, rows)
    margin = BEYOND_NOISE if situation.runs_are_dear else LIKELY_GAIN
    return situation.untried(rows[[values.argmax()]] if values.max() > values[0] + margin else rows[:0])


def _least(situation: Situation) -> np.ndarray:
    return np.minimum(situation.keep, situation.everything)


def _values(situation: Situation, outlook: Outlook, rows: np.ndarray, leads: np.ndarray | None = None) -> np.ndarray:
    """The likely lead of each subset's weakest column, with the margin. `leads` are their measured ones."""
    sign, noise = 1 if higher_is_better(situation.metric) else -1, situation.noises
    targets, at = np.nan_to_num(situation.targets), np.vstack([situation.everything, rows])
    pairs = zip(outlook.forecasts, outlook.columns, strict=True)
    draws = np.min([(merits(each, at) - sign * targets[column]) / noise[column] for each, column in pairs], axis=0)
    likely, is_better = typical(draws[1:]), (draws[1:] > draws[0]).mean(axis=1)
    if leads is not None:
        likely = (likely + leads) / 2
    return likely + MARGIN * ((is_better - SURE) / (1 - SURE)).clip(-1) * (rows < at[0]).any(axis=1)


def _cuts(situation: Situation, used: np.ndarray) -> np.ndarray:
    """Subsets that keep some share of each pool's bought records. With many pools, at most one share changes."""
    least, owned = _least(situation), situation.owned
    steps = np.ceil(least + np.array(SHARES)[:, None] * (owned - least))
    if np.count_nonzero(owned > least) <= 4:
        return np.array(list(itertools.product(*map(np.unique, steps.T))))
    one = np.eye(len(owned), dtype=bool)
    return np.unique(np.vstack([np.where(one, step, rest) for step in steps for rest in (used, least, owned)]), axis=0)
