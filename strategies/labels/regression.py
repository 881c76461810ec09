"""Multinomial logistic regression with a few weights that all classes share, and a Gaussian prior."""

from dataclasses import dataclass

import numpy as np

MOST_STEPS = 20
NO_SPREAD = 1e-3
CLOSE_ENOUGH = 0.01  # in log likelihood


def softmax(logits: np.ndarray) -> np.ndarray:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def usual_step(classes: int) -> float:
    """What a vote that is right three times in four adds to the log odds of its class."""
    return float(np.log(3 * (classes - 1)))


@dataclass(frozen=True)
class Fit:
    weights: np.ndarray
    bias: np.ndarray  # of each class
    left_out: np.ndarray  # records x classes: about what its log odds would be, had each record not been fitted to


def regress(
    parts: list[np.ndarray], truth: np.ndarray, centre: np.ndarray, spread: np.ndarray, bias_spread: float = NO_SPREAD
) -> Fit:
    """The likeliest weight of each part (records x classes) and bias of each class, by Newton's method."""
    stack, rows = np.stack(parts), np.arange(len(truth))
    size, classes = len(parts), stack.shape[2]
    flat = stack.reshape(size, len(truth) * classes)
    centre = np.append(centre, np.zeros(classes))
    firmness = np.append(spread, np.full(classes, bias_spread)) ** -2.0

    def at(weights: np.ndarray) -> tuple[float, np.ndarray]:
        short = weights.astype(np.float32)
        chances = softmax((short[:size] @ flat).reshape(len(truth), classes) + short[size:])
        return firmness @ (weights - centre) ** 2 / 2 - np.log(chances[rows, truth] + 1e-30).sum(dtype=float), chances

    weights = centre
    loss, chances = at(weights)
    for _ in range(MOST_STEPS):
        missed = chances.copy()
        missed[rows, truth] -= 1
        slope = np.append(flat @ missed.ravel(), missed.sum(axis=0)) + firmness * (weights - centre)
        weighted = stack * chances
        means = np.vstack([weighted.sum(axis=2), chances.T])
        across = weighted.sum(axis=1)
        squares = np.block([[weighted.reshape(flat.shape) @ flat.T, across], [across.T, np.diag(chances.sum(axis=0))]])
        covariance = np.linalg.inv(squares - means @ means.T + np.diag(firmness))
        step = covariance @ slope
        while step @ slope > CLOSE_ENOUGH and (tried := at(weights - step))[0] > loss:
            step /= 2
        if step @ slope <= CLOSE_ENOUGH:
            break
        weights, (loss, chances) = weights - step, tried
    without = weights + np.hstack([np.einsum("prc,rc->rp", stack, missed), missed]) @ covariance
    left_out = np.einsum("prc,rp->rc", stack, without[:, :size].astype(np.float32)) + without[:, size:]
    return Fit(weights[:size], weights[size:].astype(np.float32), left_out)
