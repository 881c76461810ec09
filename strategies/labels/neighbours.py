"""What the records around a record say of it: kernel ridge regression, with each record's own label left out."""

from functools import lru_cache

import numpy as np
from scipy.linalg import cholesky, lapack

from acquire.strategies.labels import constants
from acquire.strategies.labels.regression import regress, usual_step

LANDMARKS = 400
MOST_CLUSTERED = 4096  # records from which the landmarks, and each record's nearest, are found
MOST_BLENDED = 20_000  # a larger job has labels enough to do without blending, which is slow
MOST_LINKED = 2000  # records from which shares of neighbours are turned into log odds
IMAGINED_LABELS = 5  # of each class, to steady its share of all records
CLUSTER_STEPS = 2
BLOCK = 1024  # records whose distances are held at once
JITTER = 1e-3  # keeps the landmarks' kernel invertible when records repeat


class Kernel:
    """A Gaussian kernel as wide as the records are spread, and its Nyström features on k-means centres."""

    def __init__(self, vectors: np.ndarray, seed: int) -> None:
        sample = np.random.default_rng(seed).permutation(len(vectors))[:MOST_CLUSTERED]
        self.vectors = vectors
        self._measure(sample)
        if constants.NEAREST * 10 <= len(vectors) <= MOST_BLENDED:
            self.vectors = _blend(self.points(np.arange(len(vectors))).tobytes(), len(vectors), tuple(sample.tolist()))
            self._measure(sample)
        self.marks = _centres(self.points(sample))
        among = likeness(self.marks, self.marks) + JITTER * np.eye(len(self.marks))
        self.whitener = lapack.dtrtri(cholesky(among))[0].astype(np.float32)

    def _measure(self, sample: np.ndarray) -> None:
        some = self.vectors[sample]
        self.middle = some.mean(axis=0, dtype=float).astype(np.result_type(some, np.float32))
        usual = 2 * np.square(some - self.middle, dtype=float).sum(axis=1).mean()
        self.scale = float(np.sqrt(constants.SHARPNESS / usual)) if usual > 0 else 1.0

    def points(self, rows: np.ndarray) -> np.ndarray:
        points = self.vectors[rows] - self.middle
        points *= self.scale
        return points.astype(np.float32, copy=False)


def _squares(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def _farness(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distances, less each point's own square."""
    found = points @ (-2 * others.T)
    found += _squares(others)
    return found


def likeness(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = _farness(points, others)
    np.subtract(-_squares(points)[:, None], found, out=found)
    return np.exp(found, out=found)


@lru_cache(maxsize=1)  # each round of a job asks for the same
def _blend(numbers: bytes, count: int, sample: tuple[int, ...]) -> np.ndarray:
    """Each record, moved toward its nearest. So the unlabelled records help too: they show where classes cluster."""
    points = np.frombuffer(numbers, np.float32).reshape(count, -1)
    others, blended = points[list(sample)], points.copy()
    for start in range(0, len(points), BLOCK):
        block = slice(start, start + BLOCK)
        nearest = np.argpartition(_farness(points[block], others), constants.NEAREST)[:, : constants.NEAREST]
        blended[block] += others[nearest].mean(axis=1)
    return blended


def _centres(points: np.ndarray) -> np.ndarray:
    centres = points[:LANDMARKS].copy()
    for _ in range(CLUSTER_STEPS):
        nearest = _farness(points, centres).argmin(axis=1)
        order = np.argsort(nearest, kind="stable")
        used, first, counts = np.unique(nearest[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(points[order], first) / counts[:, None]
    return centres


def invert(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix."""
    upper = lapack.dpotri(cholesky(matrix.astype(float), check_finite=False))[0]
    return (upper + np.triu(upper, 1).T).astype(np.float32)


class Neighbours:
    """Spreads what many records were told to the records like them, as log odds of each class."""

    def __init__(self, kernel: Kernel, points: np.ndarray, told: np.ndarray) -> None:
        self.marks, classes = kernel.marks, told.shape[1]
        self.base = (told.sum(axis=0) + IMAGINED_LABELS) / np.float32(len(told) + IMAGINED_LABELS * classes)
        features, targets = likeness(points, self.marks) @ kernel.whitener, told - self.base
        solved = features @ invert(features.T @ features + constants.RIDGE * np.eye(len(self.marks)))
        slopes = solved.T @ targets
        self.slopes = kernel.whitener @ slopes
        own = np.einsum("ij,ij->i", solved, features)[:, None]
        shapes = self._shapes((features @ slopes - own * targets) / (1 - own))
        # How well the neighbours foretell what a record was told sets how much they say, with no trusted label.
        centre, some = np.array([usual_step(classes), 0.5]), slice(MOST_LINKED)
        link = regress(
            [each[some] for each in shapes], told[some].argmax(axis=1), centre, constants.LINK_SPREAD * centre
        )
        self.link = link.weights.tolist()
        self.left_out = self._log_odds(shapes)

    def _shapes(self, lead: np.ndarray) -> list[np.ndarray]:
        share = lead + self.base
        return [share, np.log(share.clip(0) + constants.LEAST_SHARE / len(self.base) ** 0.5)]

    def _log_odds(self, shapes: list[np.ndarray]) -> np.ndarray:
        return self.link[0] * shapes[0] + self.link[1] * shapes[1]

    def at(self, points: np.ndarray) -> np.ndarray:
        return self._log_odds(self._shapes(likeness(points, self.marks) @ self.slopes))


class Surprises:
    """Spreads what the trusted labels showed, and the answers had missed, to the records like them."""

    def __init__(self, points: np.ndarray, missed: np.ndarray) -> None:
        self.points = points
        inverse = invert(likeness(points, points) + constants.SURPRISE_RIDGE * np.eye(len(points)))
        self.slopes = inverse @ missed
        self.left_out = missed - self.slopes / np.diag(inverse)[:, None]

    def at(self, points: np.ndarray) -> np.ndarray:
        return likeness(points, self.points) @ self.slopes
