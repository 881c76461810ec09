"""Multinomial logistic regression with a few weights that all classes share, and a Gaussian prior."""

import numpy as np

from acquire.strategies.labels import constants

MOST_STEPS = 20
CLOSE_ENOUGH = 0.01  # in log likelihood


def softmax(logits: np.ndarray) -> np.ndarray:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def regress(
    parts: list[np.ndarray], truth: np.ndarray, centre: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest weight of each part (records x classes) and bias of each class, by Newton's method."""
    stack, rows = np.stack(parts), np.arange(len(truth))
    size, classes = len(parts), stack.shape[2]
    flat = stack.reshape(size, len(truth) * classes)
    centre = np.append(centre, np.zeros(classes))
    firmness = np.append(spread, np.full(classes, constants.CLASS_SPREAD)) ** -2.0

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
        step = np.linalg.solve(squares - means @ means.T + np.diag(firmness), slope)
        while step @ slope > CLOSE_ENOUGH and (tried := at(weights - step))[0] > loss:
            step /= 2
        if step @ slope <= CLOSE_ENOUGH:
            break
        weights, (loss, chances) = weights - step, tried
    return weights[:size], weights[size:]
