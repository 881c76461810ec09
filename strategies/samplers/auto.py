"""The default sampler: the covering programme, solved again as records arrive."""

from typing import Any

import numpy as np

from acquire.strategies.samplers.base import Sampler
from acquire.strategies.samplers.problem import Counts
from acquire.strategies.samplers.programme import Programme


class Auto(Sampler):
    def __init__(self, **problem: Any) -> None:
        super().__init__(**problem)
        self.programme = Programme()

    def orders(self) -> Counts:
        problem = self.problem
        supply = np.where(self.available, problem.supply, 0)
        amounts, _ = self.programme.load(problem.positive_costs(), self.shares, supply).solve(self.missing * 1.0)
        trusted = np.where(problem.known.all(axis=1), np.inf, 10 + 0.5 * self.queries)
        return self.fit(np.minimum(np.where(problem.slow, 1, 0.4) * amounts, trusted))
