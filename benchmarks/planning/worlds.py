"""Learning curves and surfaces that are known in full, so that a planner can be judged against them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RegularGridInterpolator


def lattice(axes: list[np.ndarray]) -> np.ndarray:
    """Every combination of one value from each axis, a row each."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


@dataclass
class World:
    """Scores on a grid with an axis for each pool, read between its points along straight lines in log size."""

    name: str
    metric: str
    axes: list[np.ndarray]
    scores: np.ndarray
    suite: str = ""
    noise: float | None = None  # the standard error of a score, where each is one run on a small validation set

    @cached_property
    def _between(self) -> RegularGridInterpolator:
        return RegularGridInterpolator(
            [np.log1p(axis) for axis in self.axes], self.scores, bounds_error=False, fill_value=None
        )

    def score(self, sizes: np.ndarray) -> np.ndarray:
        return self._between(np.log1p(np.atleast_2d(sizes)))

    @property
    def limits(self) -> np.ndarray:
        return np.array([axis[-1] for axis in self.axes])
