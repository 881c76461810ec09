"""The answers as votes: which labels are known, and what each untrusted answer weighs."""

import numpy as np
from scipy.special import expit, logit

from acquire.strategies.labels import constants
from acquire.strategies.labels.job import NO_LABEL, Job, Purpose

SKILLS = np.linspace(0.0125, 0.9875, 40)  # the values that a skill is tried at


def trusted_labels(job: Job) -> np.ndarray:
    """For each record, the last that a trusted labeller gave."""
    answers, known = job.answers, np.full(job.size, NO_LABEL)
    is_trusted = np.array([each.trusted for each in job.labellers], bool)
    latest_first = np.flatnonzero(is_trusted[answers.labeller] & (answers.label != NO_LABEL))[::-1]
    records, places = np.unique(answers.record[latest_first], return_index=True)
    known[records] = answers.label[latest_first[places]]
    return known


def is_validation(job: Job) -> np.ndarray:
    found = np.zeros(job.size, bool)
    found[job.picks.record[job.picks.purpose == Purpose.VALIDATION]] = True
    return found


def expected_skills(job: Job) -> np.ndarray:
    """For each labeller, before its answers are seen. Of two that give one answer each, the dearer is likely better."""
    prices = np.array([each.price if not each.trusted else 0 for each in job.labellers], float)
    asked = np.bincount(job.answers.labeller * job.size + job.answers.record, minlength=job.allowed.size)
    is_single = (job.allowed.T + asked.reshape(-1, job.size)).max(axis=1, initial=0) <= 1
    is_ranked = (prices > 0) & is_single
    lead = np.zeros(len(prices))
    if is_ranked.any():
        lead[is_ranked] = np.log(prices[is_ranked] / prices[is_ranked].min())
    return expit(logit(constants.SKILL) + constants.DEARER_IS_BETTER * lead)


def log_lift(skill: np.ndarray, guess: np.ndarray | float) -> np.ndarray:
    """What an answer adds to its class's log odds, if its giver knows with chance `skill` and else guesses."""
    return np.log1p(skill / ((1 - skill) * guess))


def skill_likelihoods(group: np.ndarray, groups: int, support: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Groups x SKILLS: the log likelihood of answers whose classes are `support` times as likely as guessed."""
    return np.stack([np.bincount(group, weight * np.log1p(each * (support - 1)), groups) for each in SKILLS], axis=1)


def skill_posteriors(likelihoods: np.ndarray, expected: np.ndarray) -> np.ndarray:
    hits = constants.SKILL_WEIGHT * expected[:, None]
    logs = likelihoods + (hits - 1) * np.log(SKILLS) + (constants.SKILL_WEIGHT - hits - 1) * np.log1p(-SKILLS)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


class Votes:
    """An entry for each untrusted answer that names a class, in the order of the records."""

    def __init__(self, job: Job) -> None:
        answers, self.labellers = job.answers, len(job.labellers)
        is_trusted = np.array([each.trusted for each in job.labellers], bool)
        places = np.flatnonzero(~is_trusted[answers.labeller] & (answers.label != NO_LABEL))
        self.answer = places[np.argsort(answers.record[places], kind="stable")]
        self.record, self.labeller = answers.record[self.answer], answers.labeller[self.answer]
        self.label, self.classes = answers.label[self.answer], job.classes
        names, self.worker = np.unique(
            answers.worker[self.answer] * self.labellers + self.labeller, return_inverse=True
        )
        self.employer = names % max(self.labellers, 1)  # of each worker
        self.count = np.bincount(self.record, minlength=job.size)
        self.start = np.cumsum(self.count) - self.count
        self.stated = self._ranks(answers.confidence[self.answer])
        self.expected = expected_skills(job)
        self.skill = self.expected.copy()  # of each labeller
        self.weight = log_lift(self.skill, 1 / self.classes)[self.labeller]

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

    def shared(self, votes: np.ndarray) -> np.ndarray:
        """Their weights, less what they have in common with the other votes on their records."""
        return self.weight[votes] * self.count[self.record[votes]] ** -constants.OVERLAP

    def tally(self, rows: np.ndarray, plain: np.ndarray, stated: np.ndarray) -> np.ndarray:
        """Rows x classes: the votes' sum, given each labeller's weights for a vote and for its stated confidence."""
        votes, place = self.on(rows)
        labeller = self.labeller[votes]
        weight = self.shared(votes) * (plain[labeller] + stated[labeller] * self.stated[votes])
        sums = np.bincount(place * self.classes + self.label[votes], weight, len(rows) * self.classes)
        return sums.reshape(len(rows), self.classes).astype(np.float32)

    def weigh_workers(self, votes: np.ndarray, borne_out: np.ndarray, is_known: np.ndarray) -> None:
        """Learn the skills from `borne_out`: the chance that each of these votes is right, on all other evidence."""
        workers, labeller = len(self.employer), self.labeller[votes]
        pair = labeller * self.classes + self.label[votes]
        said = np.bincount(pair, minlength=self.labellers * self.classes).reshape(-1, self.classes) + 1.0
        guess = (said / said.sum(axis=1, keepdims=True)).ravel()[pair]
        likelihoods = skill_likelihoods(self.worker[votes], workers, borne_out / guess, np.ones(len(votes)))
        together = np.zeros((self.labellers, len(SKILLS)))
        np.add.at(together, self.employer, likelihoods)
        level = skill_posteriors(together, self.expected) @ SKILLS
        own = skill_posteriors(likelihoods, level[self.employer]) @ SKILLS
        # Agreement flatters labellers that err together, so it only ranks the workers of one labeller.
        chance = 1 / self.classes
        lead = log_lift(own, chance) / log_lift(level, chance)[self.employer]
        self.weight = log_lift(self.skill, chance)[self.labeller] * lead[self.worker]
