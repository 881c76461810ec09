import math

import numpy as np

from acquire.strategies.samplers.base import Sampler


class EpsilonGreedy(Sampler):
    """Try each source once; then explore ever more rarely, and otherwise take the best reward for the money.

    Chang, Cui, Nargesian, Asudeh and Jagadish, "Data Distribution Tailoring Revisited". It ignores given shares.
    A group not yet seen has no reward, where the poster's formula is infinite. While no source has any, all tie,
    and one is drawn at random.

    >>> EpsilonGreedy(costs=[2, 1], needs=[10, 3]).ask()
    array([1, 0])
    """

    def choose(self) -> int:
        sources = self.available.nonzero()[0]
        queries = self.queries[sources]
        if not queries.all():
            return int(sources[queries.argmin()])
        t = int(self.queries.sum()) + 1
        if self.rng.random() < (math.log(t) / t) ** (1 / 3):
            return int(sources[self.rng.integers(len(sources))])
        hits_per_cost = self.hits / (np.maximum(self.queries, 1) * self.costs)[:, None]
        best = hits_per_cost.max(axis=0)
        reward = np.where(best > 0, self.missing / best, 0)
        rewards = (hits_per_cost @ reward)[sources]
        return int(sources[rewards.argmax() if rewards.any() else self.rng.integers(len(sources))])
