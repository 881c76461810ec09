"""What the records around a record say of it: kernel ridge regression, with each record's own label left out."""

import numpy as np
from scipy.linalg import cholesky, lapack

from acquire.strategies.labels import constants

LANDMARKS = 400
JITTER = 1e-3  # keeps the landmarks' kernel invertible when records repeat


class Kernel:
    """A Gaussian kernel as wide as the records are spread, and its Nyström features."""

    def __init__(self, vectors: np.ndarray, seed: int) -> None:
        self.vectors = vectors
        marks = np.sort(np.random.default_rng(seed).choice(len(vectors), min(LANDMARKS, len(vectors)), replace=False))
        self.middle = vectors[marks].mean(axis=0, dtype=float).astype(np.result_type(vectors, np.float32))
        usual = 2 * np.square(vectors[marks] - self.middle, dtype=float).sum(axis=1).mean()
        self.scale = float(np.sqrt(constants.SHARPNESS / usual)) if usual > 0 else 1.0
        self.marks = self.points(marks)
        among = likeness(self.marks, self.marks) + JITTER * np.eye(len(marks))
        self.whitener = lapack.dtrtri(cholesky(among))[0].astype(np.float32)

    def points(self, rows: np.ndarray) -> np.ndarray:
        points = self.vectors[rows] - self.middle
        points *= self.scale
        return points.astype(np.float32, copy=False)


def likeness(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = points @ (2 * others.T)
    found -= np.einsum("ij,ij->i", points, points)[:, None]
    found -= np.einsum("ij,ij->i", others, others)
    return np.exp(found, out=found)


def invert(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix."""
    upper = lapack.dpotri(cholesky(matrix.astype(float), check_finite=False))[0]
    return (upper + np.triu(upper, 1).T).astype(np.float32)


class Smoother:
    """Spreads what many records were told to the records like them, through the landmarks."""

    def __init__(self, kernel: Kernel, points: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> None:
        self.marks = kernel.marks
        root = np.sqrt(weights, dtype=np.float32)[:, None]
        features = likeness(points, self.marks) @ kernel.whitener
        weighted = features * root
        solved = weighted @ invert(weighted.T @ weighted + constants.RIDGE * np.eye(len(self.marks)))
        slopes = solved.T @ (root * targets)
        own = np.einsum("ij,ij->i", solved, weighted)[:, None]
        self.left_out = (features @ slopes - own * targets) / (1 - own)
        self.slopes = kernel.whitener @ slopes

    def at(self, points: np.ndarray) -> np.ndarray:
        return likeness(points, self.marks) @ self.slopes


class Surprises:
    """Spreads what the trusted labels showed, and the answers had missed, to the records like them."""

    def __init__(self, points: np.ndarray, labels: np.ndarray, missed: np.ndarray) -> None:
        self.points, self.labels = points, labels
        inverse = invert(self._likeness(points, labels) + constants.SURPRISE_RIDGE * np.eye(len(points)))
        self.slopes = inverse @ missed
        self.left_out = missed - self.slopes / np.diag(inverse)[:, None]

    def _likeness(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return likeness(points, self.points)

    def at(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._likeness(points, labels) @ self.slopes
