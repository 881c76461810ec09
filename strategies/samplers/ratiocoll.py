import numpy as np

from acquire.strategies.samplers.base import Sampler


class RatioColl(Sampler):
    """Serve the group that would cost most to finish, from its cheapest source.

    Chang, Cui, Nargesian, Asudeh and Jagadish, "Data Distribution Tailoring Revisited".

    >>> RatioColl(costs=[1, 1], needs=[10, 3], shares=[[0.9, 0.1], [0.8, 0.2]]).ask()
    array([0, 1])
    """

    def choose(self) -> int:
        cost_per_hit = self.costs[:, None] / self.shares
        to_finish = np.where(self.missing > 0, self.missing * cost_per_hit.min(axis=0), 0)
        return int(cost_per_hit[:, to_finish.argmax()].argmin())
