"""The covering programme on real terms: yield that falls, fees, smallest orders and a short budget."""

import numpy as np

from acquire.strategies.samplers.luck import gamma_quantile
from acquire.strategies.samplers.problem import Flags, Floats, Problem
from acquire.strategies.samplers.programme import Programme

# Draws with replacement, as multiples of the population. The yield within each stretch is taken as flat.
STRETCHES = np.array([0, 0.004, 0.015, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 0.9, 1.3, 1.8, 2.5, 3.5, 5, 7, 10])
STRETCH_YIELDS = -np.diff(np.exp(-STRETCHES)) / np.diff(STRETCHES)
SLOW_MARGIN = 0.6  # standard deviations of luck that an order to a slow source allows for
HASTE = 0.03  # the most that is paid extra to keep several vendors busy at once


class Purchase:
    """The cheapest way to cover any needs from the sources as they stand now."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.programme = Programme()
        self._spreading = Programme()

    def load(self, shares: Floats, is_open: Flags, needs: Floats, counted: Flags) -> None:
        """`costs` becomes the price of a query with the fees spread over about as many as `needs` will take."""
        problem = self.problem
        self.costs, self._source = problem.positive_costs(), np.arange(len(shares))
        self._shares, self._supply = shares, np.where(is_open, problem.supply, 0)
        if (replacing := np.isfinite(problem.population)).any():
            self._add_stretches(replacing, counted)
        self.programme.load(self.costs[self._source], self._shares, self._supply)
        if (problem.fees + problem.setup + problem.min_order - 1)[is_open].any():
            self._spread_fees(needs)

    def solve(self, needs: Floats) -> tuple[Floats, Floats]:
        amounts, prices = self.programme.solve(needs)
        return self._by_source(amounts), prices

    def solve_each(self, scenarios: Floats) -> tuple[Floats, Floats]:
        """As `solve`, for each row of needs."""
        amounts, prices = self.programme.solve_each(scenarios)
        return np.array([self._by_source(row) for row in amounts]), prices

    def bill(self, amounts: Floats, orders: Floats | float = 2.0) -> Floats:
        """What each source charges for `amounts`, bought in about so many `orders`, or more if they must be small."""
        problem = self.problem
        queries = np.maximum(amounts, np.where(problem.min_order > 1, problem.smallest_orders(), 0))
        calls = np.maximum(np.ceil(queries / problem.max_order), np.clip(queries / problem.min_order, 1, orders))
        return np.where(amounts > 1e-9, queries * problem.costs + calls * problem.fees + problem.setup, 0.0)

    def within_budget(self, needs: Floats) -> tuple[Floats, Floats, Floats]:
        """The needs, amounts and prices that raise the worst-filled requirements as far as the money goes."""
        problem, level, wanted = self.problem, 1.0, needs
        whole, obtainable = problem.have + problem.needs, np.minimum(needs, self.programme.reach)
        amounts, prices = self.solve(wanted)
        # Cost is convex in the level of filling and the prices are its slope, so Newton's steps never pass the root.
        for _ in range(12 + np.count_nonzero(obtainable < problem.needs)):
            excess = float(amounts @ np.where(problem.costs + problem.fees > 0, self.costs, 0)) - problem.budget
            rising = (wanted > 0) & (level * whole - problem.have <= obtainable * (1 + 1e-9) + 1e-6)
            if excess <= 0.01 * problem.budget:
                break
            # A group held at all that can be had costs no less until the level falls past it.
            held = (wanted > 0) & ~rising
            ledge = ((problem.have + obtainable)[held] / whole[held]).max(initial=0)
            slope = float(prices @ (whole * rising))
            level = max(level - excess / slope if slope else 0.0, float(ledge))
            if not (lower := np.clip(level * whole - problem.have.astype(float), 0, needs)).any():
                break
            wanted = lower
            amounts, prices = self.solve(wanted)
        return wanted, amounts, prices

    def margin(self, needs: Floats, variance: Floats) -> float:
        """Standard deviations to buy beyond the plan, where having to order again costs a fee or days."""
        (amounts, prices), problem = self.solve(needs), self.problem
        at_stake = max((prices * needs * np.sqrt(variance)).max(), 1e-150)
        fee = max(problem.fees[amounts > 0].max(initial=0), 1e-150)
        least = SLOW_MARGIN if problem.slow[amounts > 0].any() else -3
        return float(np.clip(0.3 + 0.6 * np.log(fee / at_stake), least, 2.5))

    def in_bulk(self, needs: Floats, variance: Floats) -> Floats:
        """The amounts with that margin. It is set on the needs, since one source's shortfall is another's surplus."""
        return self.solve(needs * gamma_quantile(self.margin(needs, variance), variance))[0]

    def spread(self, needs: Floats, amounts: Floats, worth: Floats, doubt: Floats) -> Floats:
        """`amounts` shared out among the sources that are, or for all we know may be, nearly as good."""
        tied = np.count_nonzero(((worth + doubt) * (1 + HASTE) >= 1) & (self._by_source(self._supply) > 0))
        costs, even = self.costs[self._source], np.minimum(self._supply, amounts.sum() / max(tied, 1))
        self._spreading.load(
            np.concatenate([costs / (1 + doubt[self._source]), costs * (1 + HASTE)]),
            np.vstack([self._shares, self._shares]),
            np.concatenate([even, self._supply - even]),
        )
        return self._by_source(self._spreading.solve(needs)[0].reshape(2, -1).sum(axis=0))

    def _by_source(self, columns: Floats) -> Floats:
        return columns if len(columns) == len(self.costs) else np.bincount(self._source, columns).astype(float)

    def _add_stretches(self, replacing: Flags, counted: Flags) -> None:
        """A source that draws with replacement becomes several, each yielding less than the last."""
        population = self.problem.population[replacing, None]
        shares = self._shares[replacing]
        # Finding m of k records takes H(k) - H(k - m) populations of draws, which is a smooth curve for k + 1/2.
        shares = shares + (counted[replacing, None] & (shares > 0)) * np.minimum(0.5 / population, 0.5 * shares)
        widths = np.diff(np.minimum(STRETCHES * population, self._supply[replacing, None]))
        stretches = (shares[:, None] * STRETCH_YIELDS[:, None]).reshape(-1, shares.shape[1])
        self._shares = np.vstack([self._shares[~replacing], stretches])
        self._supply = np.concatenate([self._supply[~replacing], widths.ravel()])
        self._source = np.concatenate([self._source[~replacing], self._source[replacing].repeat(len(STRETCH_YIELDS))])

    def _spread_fees(self, needs: Floats) -> None:
        """Slope scaling: a source that is used too little to bear its fees looks dearer, until the choice settles."""
        least, best = np.inf, self.costs
        for _ in range(2 + min(len(self.costs), 20)):
            amounts = self.solve(needs)[0]
            bill = self.bill(amounts)
            costs = np.maximum(self.costs, bill / np.maximum(amounts, 1))
            if bill.sum() <= least:
                least, best = bill.sum(), self.costs
            if (costs <= 1.01 * self.costs).all():
                break
            self.costs = costs
            self.programme.load(costs[self._source], self._shares, self._supply)
        if bill.sum() > 1.01 * least:
            self.costs = best
            self.programme.load(best[self._source], self._shares, self._supply)
