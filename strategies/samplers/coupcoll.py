import numpy as np

from acquire.strategies.samplers.base import Sampler


class CoupColl(Sampler):
    """Serve the unfinished group whose next record costs most, from its cheapest source.

    Nargesian, Asudeh and Jagadish, VLDB 2021.

    >>> CoupColl(costs=[1, 1], needs=[100, 3], shares=[[0.9, 0.1], [0.8, 0.2]]).ask()
    array([0, 1])
    """

    def choose(self) -> int:
        cost_per_hit = self.costs[:, None] / self.shares
        next_record = np.where(self.missing > 0, cost_per_hit.min(axis=0), 0)
        return int(cost_per_hit[:, next_record.argmax()].argmin())
