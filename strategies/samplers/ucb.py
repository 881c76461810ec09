import math

import numpy as np

from acquire.strategies.samplers.base import Sampler


class UCB(Sampler):
    """Query the source with the highest upper confidence bound on worth for the money.

    A record of an unfinished group is worth the inverse of the group's frequency among all records so far.
    Nargesian, Asudeh and Jagadish, VLDB 2021. It ignores given shares.

    >>> UCB(costs=[2, 1], needs=[10, 3]).ask()
    array([1, 0])
    """

    def choose(self) -> int:
        sources = self.available.nonzero()[0]
        queries = self.queries[sources]
        if not queries.all():
            return int(sources[queries.argmin()])
        t = int(self.queries.sum())
        worth = (self.missing > 0) * t / np.maximum(self.hits.sum(axis=0), 1)
        hoeffding = worth.max() * np.sqrt(2 * math.log(t) / queries)
        return int(sources[(((self.hits @ worth)[sources] / queries + hoeffding) / self.costs[sources]).argmax()])
