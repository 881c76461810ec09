"""The answers as votes: which labels are known, and what each untrusted answer weighs."""

import numpy as np
from scipy.special import expit, logit

from acquire.strategies.labels import constants
from acquire.strategies.labels.job import NO_LABEL, Job, Purpose

SKILLS = np.linspace(0.0125, 0.9875, 40)  # the values that a skill is tried at


def is_trusted(job: Job) -> np.ndarray:
    return np.array([each.trusted for each in job.labellers], bool)


def trusted_labels(job: Job) -> np.ndarray:
    """For each record, the last that a trusted labeller gave."""
    answers, known = job.answers, np.full(job.size, NO_LABEL)
    latest_first = np.flatnonzero(is_trusted(job)[answers.labeller] & (answers.label != NO_LABEL))[::-1]
    records, places = np.unique(answers.record[latest_first], return_index=True)
    known[records] = answers.label[latest_first[places]]
    return known


def is_validation(job: Job) -> np.ndarray:
    found = np.zeros(job.size, bool)
    found[job.picks.record[job.picks.purpose == Purpose.VALIDATION]] = True
    return found


def is_checked(job: Job) -> np.ndarray:
    """The records whose trusted label was asked for. The user's own are no random sample, and check nothing."""
    answers, found = job.answers, np.zeros(job.size, bool)
    found[answers.record[is_trusted(job)[answers.labeller] & (answers.label != NO_LABEL) & (answers.round > 0)]] = True
    return found


def is_drawn_at_random(job: Job) -> np.ndarray:
    """For a trusted labeller, whatever its answers had been."""
    found = np.zeros(job.size, bool)
    found[job.picks.record[is_trusted(job)[job.picks.labeller] & (job.picks.purpose != Purpose.ROUTED)]] = True
    return found


def is_like_model(job: Job) -> np.ndarray:
    """For each labeller: it has one answer for a record, where a crowd has several."""
    assert job.most is not None
    return job.most.max(axis=0, initial=0) <= 1


def expected_skills(job: Job) -> np.ndarray:
    """For each labeller, before its answers are seen. Of two models, the dearer is likely better."""
    prices = np.array([each.price if not each.trusted else 0 for each in job.labellers], float)
    is_ranked = (prices > 0) & is_like_model(job)
    lead = np.zeros(len(prices))
    if is_ranked.any():
        lead[is_ranked] = np.log(prices[is_ranked] / prices[is_ranked].min()).round()  # metered prices drift
    return expit(logit(constants.SKILL) + constants.DEARER_IS_BETTER * lead)


def log_lift(skill: np.ndarray, guess: np.ndarray | float) -> np.ndarray:
    """What an answer adds to its class's log odds, if its giver knows with chance `skill` and else guesses."""
    return np.log1p(skill / ((1 - skill) * guess))


def skill_evidence(support: np.ndarray) -> np.ndarray:
    """Answers x SKILLS: the log likelihood of answers whose classes are `support` times as likely as guessed."""
    return np.log1p(SKILLS.astype(np.float32) * (support[:, None] - 1).astype(np.float32))


def sums_by(group: np.ndarray, groups: int, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column, groups) for column in rows.T])


def skill_chances(likelihoods: np.ndarray, expected: np.ndarray, firmness: float) -> np.ndarray:
    """Of each of SKILLS, under a beta prior that weighs as `firmness` answers."""
    hits = firmness * expected[:, None]
    logs = likelihoods + (hits - 1) * np.log(SKILLS) + (firmness - hits - 1) * np.log1p(-SKILLS)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def mean_skills(likelihoods: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return skill_chances(likelihoods, expected, constants.SKILL_WEIGHT) @ SKILLS


def without_step(chance: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The chance of a class, were its log odds lower by `step`."""
    lower = chance * np.exp(-step)
    return lower / (lower + (1 - chance) + 1e-12)


class Votes:
    """An entry for each untrusted answer that names a class, in the order of the records."""

    def __init__(self, job: Job, share_classes: bool = True) -> None:
        answers, self.labellers = job.answers, len(job.labellers)
        places = np.flatnonzero(~is_trusted(job)[answers.labeller] & (answers.label != NO_LABEL))
        self.answer = places[np.argsort(answers.record[places], kind="stable")]
        self.record, self.labeller = answers.record[self.answer], answers.labeller[self.answer]
        self.label, self.classes = answers.label[self.answer], job.classes
        names, self.worker = np.unique(
            answers.worker[self.answer] * self.labellers + self.labeller, return_inverse=True
        )
        self.employer = names % max(self.labellers, 1)  # of each worker
        self.count = np.bincount(self.record, minlength=job.size)
        self.start = np.cumsum(self.count) - self.count
        has_model = np.bincount(self.record, is_like_model(job)[self.labeller], job.size) > 0
        self.kind = np.select([has_model, self.count > 0], [2, 1], 0)  # of each record, as NEAR_WEIGHTS has them
        self.stated = self._ranks(answers.confidence[self.answer])
        self.habit = self._habits() if share_classes else np.full(len(self.label), 1 / self.classes)
        self.skill = expected_skills(job)  # of each labeller
        self.weight = log_lift(self.skill[self.labeller], self.habit)

    def _habits(self) -> np.ndarray:
        """For each vote, how often its labeller names that class. A rare answer says more."""
        said = np.bincount(self.labeller * self.classes + self.label, minlength=self.labellers * self.classes)
        counts = said.reshape(self.labellers, self.classes) + 1.0
        return (counts / counts.sum(axis=1, keepdims=True))[self.labeller, self.label]

    def _ranks(self, confidence: np.ndarray) -> np.ndarray:
        """From -1 to 1 within each labeller, since stated confidences are seldom true chances. 0 for none."""
        ranks = np.zeros(len(confidence))
        for labeller in range(self.labellers):
            is_stated = (self.labeller == labeller) & np.isfinite(confidence)
            _, level, counts = np.unique(confidence[is_stated], return_inverse=True, return_counts=True)
            ranks[is_stated] = ((2 * counts.cumsum() - counts) / max(counts.sum(), 1) - 1)[level]
        return ranks

    def on(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The votes on these records, and the place of each one's record among them."""
        count = self.count[rows]
        place = np.repeat(np.arange(len(rows)), count)
        return np.arange(len(place)) + (self.start[rows] - np.cumsum(count) + count)[place], place

    def pull(self, votes: np.ndarray, plain: np.ndarray, stated: np.ndarray) -> np.ndarray:
        """What each adds to its class's log odds, given each labeller's weights for a vote and its confidence."""
        labeller, company = self.labeller[votes], self.count[self.record[votes]]
        alone = self.weight[votes] * (plain[labeller] + stated[labeller] * self.stated[votes])
        return alone * company**-constants.OVERLAP

    def tally(self, rows: np.ndarray, plain: np.ndarray, stated: np.ndarray) -> np.ndarray:
        """Rows x classes: the sum of the pulls."""
        votes, place = self.on(rows)
        weight = self.pull(votes, plain, stated)
        sums = np.bincount(place * self.classes + self.label[votes], weight, len(rows) * self.classes)
        return sums.reshape(len(rows), self.classes).astype(np.float32)

    def learn_skills(self, votes: np.ndarray, borne_out: np.ndarray) -> None:
        """From `borne_out`: the chance that each of these votes is right, on all other evidence."""
        evidence = skill_evidence(borne_out / self.habit[votes])
        by_worker = sums_by(self.worker[votes], len(self.employer), evidence)
        agreed = mean_skills(sums_by(self.employer, self.labellers, by_worker), self.skill)
        own = mean_skills(by_worker, agreed[self.employer])[self.worker]
        # A vote that helped to set its own weight would count twice.
        own[votes] = mean_skills(by_worker[self.worker[votes]] - evidence, agreed[self.labeller[votes]])
        # Agreement flatters labellers that err together. So it can lower a labeller's skill, but only rank its workers.
        self.skill = np.minimum(self.skill, constants.FLATTERY * agreed)
        lift = log_lift(own, 1 / self.classes)
        counts = np.bincount(self.labeller, minlength=self.labellers)
        lead = lift * counts[self.labeller] / np.bincount(self.labeller, lift, self.labellers)[self.labeller]
        self.weight = log_lift(self.skill[self.labeller], self.habit) * lead
