"""A job in a standard form, so that no result depends on the order of the labellers or on the unit of money."""

from dataclasses import dataclass, replace

import numpy as np

from acquire.strategies.labels.job import Answers, Job, Picks

DIGITS = 13  # of an amount: the rest is rounding, which differs between units


@dataclass(frozen=True)
class Standard:
    job: Job
    labellers: np.ndarray  # the first place of each of its labellers
    answers: np.ndarray  # and of each of its answers
    unit: float  # of money


def standardise(job: Job) -> Standard:
    unit = max((each.price for each in job.labellers), default=0) or 1.0

    def in_units(money: float) -> float:
        return float(f"{money / unit:.{DIGITS}g}")

    terms = [replace(each, price=in_units(each.price), fee=in_units(each.fee)) for each in job.labellers]
    answers = Answers(**{name: _typed(name, each) for name, each in vars(job.answers).items()})
    picks = Picks(**{name: _typed(name, each) for name, each in vars(job.picks).items()})
    allowed = np.asarray(job.allowed, int).reshape(job.size, len(terms))
    if job.most is None:
        given = np.bincount(answers.record * len(terms) + answers.labeller, minlength=allowed.size)
        most = allowed.clip(0) + given.reshape(allowed.shape)
    else:
        most = np.asarray(job.most, int).reshape(allowed.shape)

    def rank(place: int) -> tuple[float, ...]:
        """Labellers on the same terms are told apart by their work."""
        each, is_own = terms[place], answers.labeller == place
        work = (answers.record[is_own] + 1) @ (answers.label[is_own] + 2)
        return each.trusted, each.price, most[:, place].sum(), work, each.fee, each.min_order, each.slow

    order = np.array(sorted(range(len(terms)), key=rank), int)
    place = np.argsort(order)
    answers = replace(answers, labeller=place[answers.labeller])
    oldest_first = np.argsort(answers.round * len(terms) + answers.labeller, kind="stable")
    standard = replace(
        job,
        labellers=[terms[each] for each in order],
        allowed=allowed[:, order],
        most=most[:, order],
        answers=Answers(**{name: each[oldest_first] for name, each in vars(answers).items()}),
        picks=replace(picks, labeller=place[picks.labeller]),
        budget=in_units(job.budget),
        spent=in_units(job.spent),
    )
    return Standard(standard, order, oldest_first, unit)


def _typed(name: str, values: np.ndarray) -> np.ndarray:
    return np.asarray(values, float if name in ("confidence", "chance") else int)
