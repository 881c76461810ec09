"""A quota problem as checked arrays: what is on sale, what is still needed and what money is left."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acquire.core.errors import InputError

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

MOST_RECORDS = 10**15  # float64 counts exactly up to here
MOST_SHARES = 2_000_000


class Problem:
    """The keywords that every sampler takes. Each array is a copy, so the caller's is never changed.

    costs        money for one query of each source
    needs        records still missing from each requirement
    shares       [i, j]: the chance that a record of source i fits requirement j; None or NaN if unknown
    supply       queries left in each source; inf if endless or unknown
    budget       money left
    have         records already counted toward each requirement
    claimed      which sources' shares are only a vendor's word
    population   distinct records in each source that draws with replacement; otherwise inf
    min_order    the smallest order of each source, unless it is all that is left
    max_order    the largest
    fees         money for each order
    setup        money still to be paid on the first use of each source
    slow         which sources take days over an order
    parallel     whether the orders of one ask are sent at the same time
    overlapping  whether a record can fit several requirements; by default, whether a row of shares sums past 1
    """

    def __init__(
        self,
        *,
        costs: ArrayLike,
        needs: ArrayLike,
        shares: ArrayLike | None = None,
        supply: ArrayLike | None = None,
        budget: float | None = None,
        have: ArrayLike | None = None,
        claimed: ArrayLike | None = None,
        population: ArrayLike | None = None,
        min_order: ArrayLike | None = None,
        max_order: ArrayLike | None = None,
        fees: ArrayLike | None = None,
        setup: ArrayLike | None = None,
        slow: ArrayLike | None = None,
        parallel: bool = False,
        overlapping: bool | None = None,
    ) -> None:
        self.costs = numbers("costs", costs)
        self.needs = counts("needs", needs)
        self.shape = sources, groups = len(self.costs), len(self.needs)
        if not sources:
            raise InputError("costs is empty. Give the price of at least one source.")
        if sources * groups > MOST_SHARES:
            raise InputError(
                f"{sources:,} sources by {groups:,} requirements is past the limit of {MOST_SHARES:,} pairs. "
                "Merge some sources or split the campaign."
            )

        def each_source(name: str, value: ArrayLike | None, default: float) -> Floats:
            if value is None:
                return np.full(sources, default)
            return numbers(name, value, (sources,), endless=default == np.inf)

        self.shares = _shares(shares, self.shape)
        self.supply = np.floor(each_source("supply", supply, np.inf))
        self.budget = np.inf if budget is None else float(numbers("budget", budget, (), endless=True))
        self.have = np.zeros_like(self.needs) if have is None else counts("have", have, (groups,))
        self.claimed = each_source("claimed", claimed, 0.0) > 0
        self.population = np.maximum(each_source("population", population, np.inf), 1)
        self.min_order = np.maximum(np.ceil(each_source("min_order", min_order, 1.0)), 1)
        self.max_order = np.floor(each_source("max_order", max_order, np.inf))
        _refuse("max_order", self.max_order, self.max_order < self.min_order, "It must be at least 1 and min_order.")
        self.fees = each_source("fees", fees, 0.0)
        self.setup = each_source("setup", setup, 0.0)
        self.slow = each_source("slow", slow, 0.0) > 0
        self.parallel = bool(parallel)
        self.overlapping = bool(
            (np.nansum(self.shares, axis=1) > 1 + 1e-6).any() if overlapping is None else overlapping
        )
        self.known = ~np.isnan(self.shares) & ~self.claimed[:, None]

    def refuse_impossible(self) -> None:
        """Raise for a requirement that every source is known to lack."""
        lacking = (self.known & (self.shares == 0)).all(axis=0) & (self.needs > 0)
        _refuse("needs", self.needs, lacking, "No source has that group. Add a source that does, or need 0 of it.")

    def positive_costs(self) -> Floats:
        """The costs, with a free source nearly free, so that ratios exist and it too is not asked for waste."""
        paid = self.costs[self.costs > 0]
        return np.maximum(self.costs, 1e-4 * paid.min() if paid.size else 1.0)

    def smallest_orders(self) -> Floats:
        return np.maximum(np.minimum(self.min_order, self.supply), 1)

    def price(self, orders: Floats) -> Floats:
        """What each source would charge for one order of this size."""
        return np.where(orders > 0, orders * self.costs + self.fees + self.setup, 0.0)

    def stock(self) -> Floats:
        """The records of each group left in each source, where its shares come from a count; otherwise inf."""
        size = np.where(np.isfinite(self.population), self.population, self.supply)
        records = np.nan_to_num(self.shares) * np.where(np.isfinite(size), size, 0.0)[:, None]
        counted = np.isfinite(size) & (self.known & (np.abs(records - records.round()) < 1e-4)).all(axis=1)
        return np.where(counted[:, None], records.round(), np.inf)


def numbers(name: str, value: Any, shape: tuple[int, ...] | None = None, endless: bool = False) -> Floats:
    """`value` as floats that are at least 0. Without a `shape` it must be flat."""
    array = _floats(name, value, shape)
    _refuse(name, array, ~(array >= 0) | (np.isinf(array) & (not endless)), "Give a finite number, 0 or more.")
    return array


def counts(name: str, value: Any, shape: tuple[int, ...] | None = None) -> Counts:
    array = numbers(name, value, shape)
    _refuse(name, array, (array % 1 > 0) | (array > MOST_RECORDS), f"Give a whole number, at most {MOST_RECORDS:.0e}.")
    return array.astype(np.int64)


def _shares(value: Any, shape: tuple[int, int]) -> Floats:
    if value is None:
        return np.full(shape, np.nan)
    shares = _floats("shares", value, shape)
    _refuse("shares", shares, (shares < 0) | (shares > 1 + 1e-9), "Give a chance from 0 to 1, or NaN if unknown.")
    return np.minimum(shares, 1.0)


def _floats(name: str, value: Any, shape: tuple[int, ...] | None) -> Floats:
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if shape is None and array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}. Give a flat list of numbers.")
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but must have shape {shape} to match costs and needs.")
    return array


def _refuse(name: str, array: NDArray[Any], bad: Flags, way_out: str) -> None:
    if bad.any():
        place = tuple(np.argwhere(bad)[0])
        entry = f"[{', '.join(map(str, place))}]" if place else ""
        raise InputError(f"{name}{entry} is {array[place]:g}. {way_out}")
