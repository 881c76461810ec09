"""How many records to order beyond those that are wanted, where some may be rejected or come out small."""

import numpy as np

from acquire.strategies.samplers.arrays import Counts, Floats

DEVIATIONS = 4  # of luck, past which a line is sure to be filled, or sure not to be
MOST_STEPS = 200  # in the size of one line that are compared


def with_spare(wanted: Floats, good: float, size_variance: float, wait_price: float, at_least: int = 0) -> Counts:
    """The size of each line, for the least waste and chance of one more wait, which costs `wait_price` records.

    Each further record goes to the line that is likeliest to fall short, as do those that make up a smallest order.

    >>> with_spare(np.array([100.0, 5.0]), good=1, size_variance=0, wait_price=50)
    array([100,   5])
    >>> with_spare(np.array([100.0, 5.0]), good=0.9, size_variance=0, wait_price=50)
    array([117,   7])
    """
    luck = DEVIATIONS * np.sqrt(wanted * (1 - good + size_variance)) / good
    least = np.maximum(np.ceil(np.maximum(wanted / good - luck, wanted) - 1e-6), 1)
    if luck.any():
        stride = max(np.ceil(2 * luck.max() / MOST_STEPS), 1)
        sizes = least[:, None] + stride * np.arange(2 * luck.max() // stride + 3)
        short = _chance_short(wanted[:, None], sizes, good, size_variance).clip(0, 1 - 1e-9)
        steps = np.argsort(-short[:, :-1].ravel(), kind="stable")
        before, after = short[:, :-1].ravel()[steps], short[:, 1:].ravel()[steps]
        waste = stride * np.cumsum([0, *(1 - before)])
        all_filled = np.exp(np.cumsum([np.log1p(-short[:, 0]).sum(), *(np.log1p(-after) - np.log1p(-before))]))
        short_lines = np.cumsum([short[:, 0].sum(), *(after - before)])  # each will want a spare of its own next time
        taken = max(np.argmin(waste + short_lines + wait_price * (1 - all_filled)), (at_least - least.sum()) // stride)
        least += stride * np.bincount(steps[: int(taken)] // (sizes.shape[1] - 1), minlength=len(wanted))
    return least.astype(np.int64) + share_out(max(at_least - int(least.sum()), 0), wanted)


def share_out(total: int, weights: Floats) -> Counts:
    """Whole numbers in proportion to the weights, which add up to the total."""
    ends = np.round(np.cumsum(weights) / weights.sum() * total)
    return np.diff(ends, prepend=0).astype(np.int64)


def _chance_short(wanted: Floats, sizes: Floats, good: float, size_variance: float) -> Floats:
    from scipy import special

    if not size_variance:
        return np.asarray(special.bdtr(np.ceil(wanted - 1e-6) - 1, sizes.astype(np.int64), good))
    scale = 1 - good + size_variance  # of a gamma distribution with the mean and variance of the line's total
    all_rejected = (1 - good) ** sizes  # which that distribution misses in a line of a record or two
    return np.asarray(np.maximum(special.gammainc(sizes * good / scale, wanted / scale), all_rejected))
