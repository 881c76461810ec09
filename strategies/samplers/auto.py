"""The default sampler."""

from typing import Any, NamedTuple

import numpy as np

from acquire.strategies.samplers.base import Sampler
from acquire.strategies.samplers.beliefs import Beliefs, Yields
from acquire.strategies.samplers.endgame import Endgame
from acquire.strategies.samplers.luck import even_scores, gamma_quantile, relative_variance
from acquire.strategies.samplers.problem import Counts, Flags, Floats
from acquire.strategies.samplers.purchase import Purchase

GRAIN = 0.0007  # of the campaign's cost: a smaller order than this saves too little to be worth a batch
SURE = 0.5  # the part bought at once of what every future needs
LUCK = 1.2  # the futures' spread in luck, against its true spread
DOUBT = 3.5  # the same for the variance of learnt shares
HORIZON = 0.018  # the part of the spend to come that a better source might save
OPTIMISM = 0.9  # weight of a source's standard deviation in worth
ONE_HIT = 0.58  # weight of what one lucky hit would show
NEAR_TOP = 0.26  # sources whose score is this near the top, as a part of its lead, are ordered together
AUDIT = 0.02  # the most, of the spend to come, that goes on checking claims
GROWTH = 0.3  # of a learnt source's records so far: the most that one order adds
CLAIM_GROWTH = 1.0  # the same while its claims hold
CLAIM_STAKE = 0.03  # of a source's part in the plan: the first order that its claim justifies
RETRY = 0.05  # the most, of what a source would save if it were as good as before, that goes on trying it again


class Futures(NamedTuple):
    """The programme's answers over several ways that the luck may fall."""

    plan: Floats  # queries of each source, with even luck
    amounts: Floats  # [future, source], each column sorted
    prices: Floats  # of each group, on average
    needs: Floats
    luck: Floats  # the relative variance of each group's wait
    doubt: Floats  # the same from not knowing the shares


class Auto(Sampler):
    """Solve the covering programme for several futures, buy what they agree on, and solve again.

    The programme's dual values price each group, which makes every source's records worth so much for the money.
    Where shares are unknown, a bandit on that worth picks the sources to try. The last records are bought by the
    exact dynamic programme.

    >>> sampler = Auto(costs=[1, 3], needs=[900, 600], shares=[[0.9, 0.1], [0, 1]])
    >>> bool(0 < sampler.ask()[0] < 1000)
    True
    """

    def __init__(self, **problem: Any) -> None:
        super().__init__(**problem)
        self.beliefs = Beliefs(self.problem, self.tally)
        self.purchase = Purchase(self.problem)
        self.endgame = Endgame(self.problem, self.rng)
        self._queue, self._queued_for = np.zeros(len(self.costs)), (0, 0, 0)

    def observe(self, source: int, queries: int, hits: Counts, duplicates: int) -> None:
        self.beliefs.observe(source, queries, hits, duplicates)
        self._queue[source] -= queries

    def remember(self, source: int, queries: int, hits: Counts, duplicates: int) -> None:
        self.beliefs.observe(source, queries, hits, duplicates, recalled=True)

    def orders(self) -> Counts:
        # A decision that takes several of a vendor's largest orders is not made afresh for each of them.
        state = (int(np.count_nonzero(self.missing)), int(self.available.sum()), self.beliefs.changes)
        self._queue[self._queue < self.problem.max_order] = 0
        if state != self._queued_for or self.problem.parallel or not self._queue[self.available].any():
            self._queue, self._queued_for = self._decide(), state
            # Repeats from a population of unknown size may mean that it is used up, however much is still needed.
            repeating = (2 * self.tally.duplicates > self.queries) & ~self.tally.counted & ~self.problem.slow
            np.minimum(self._queue, self.queries, out=self._queue, where=repeating)
        return self.fit(self._queue)

    def _decide(self) -> Floats:
        problem, yields = self.problem, self.beliefs.yields(self.may_hold)
        learnt = self.available & yields.variance[:, self.missing > 0].any(axis=1)
        if (certain := self._certain(yields)).any():
            return certain
        spent = self.queries @ problem.positive_costs()
        stock = self.tally.stock[self.available].sum(axis=0, where=self.may_hold[self.available])
        needs = np.minimum(self.missing, stock)
        self.purchase.load(yields.mean, self.available, needs, self.tally.counted)
        wanted, plan, _ = self.purchase.within_budget(needs)
        costs = self.purchase.costs
        grain = GRAIN * float(spent + plan @ costs)
        if not learnt.any() and (last := self.endgame.orders(self.costs, yields.mean, self.missing, plan, grain)).any():
            return last

        futures = self._futures(yields, wanted, plan, learnt)
        worth = yields.mean @ futures.prices / costs
        doubt = np.sqrt(yields.variance @ futures.prices**2) / costs
        worthy = self._may_pay(yields, futures) & learnt
        if (pilots := self._pilots(worthy, futures)).any():
            return pilots
        score = worth + self._bonus(yields, futures, worth, doubt) * ~problem.slow
        score[~(self.available & (futures.amounts[-1] > 0) | worthy & ~problem.slow)] = -1
        best = int(np.where(self.available, score, -2).argmax())
        orders = self._sizes(futures, score, best, learnt, grain)
        orders[best] = max(orders[best], 1)
        if problem.parallel:
            spread = self.purchase.spread(wanted, plan, worth, np.minimum(2.5 * doubt, 0.2))
            part = np.clip(orders @ costs / max(float(plan @ costs), grain), 0.3, SURE)
            orders = np.where(spread > 0, np.maximum(part * spread, spread >= 0.5), orders * learnt)
        orders = np.where(learnt, np.minimum(orders, self._most_at_once(plan)), orders)
        orders = np.maximum(orders, self._retries(futures))
        orders = np.floor(self._in_few_orders(orders, futures, learnt, grain))
        # A smallest order that is far more than is wanted waits until its source is the best.
        orders[(orders < problem.smallest_orders() / 2) & ~problem.slow & (np.arange(len(orders)) != best)] = 0
        if not orders[self.available].any():
            source = (plan * costs).argmax() if plan.any() else best
            orders[source] = max(plan[source] * ~learnt[source], 1)
        return orders

    def _certain(self, yields: Yields) -> Floats:
        """The whole need at once, if there is one source and its every record is known to fit all that is missing."""
        sure = ((yields.mean >= 1) & self.beliefs.trusted)[:, self.missing > 0].all(axis=1)
        sure &= self.available & np.isinf(self.problem.population)
        return np.where(sure & (self.available.sum() == 1), float(self.missing.max()), 0.0)

    def _futures(self, yields: Yields, needs: Floats, plan: Floats, learnt: Flags) -> Futures:
        z = even_scores(8 if learnt.any() or yields.mean.size > 20_000 else 16, len(needs), self.rng)
        luck = relative_variance(yields.mean, needs, plan)
        doubt = np.log1p(plan**2 @ yields.variance / np.maximum(plan @ yields.mean, 1e-150) ** 2)
        scenarios = needs * gamma_quantile(z, LUCK**2 * luck) * np.exp(z * np.sqrt(DOUBT * doubt))
        amounts, prices = self.purchase.solve_each(scenarios)
        return Futures(plan, np.sort(amounts, axis=0), prices.mean(axis=0), needs, luck, doubt)

    def _may_pay(self, yields: Yields, futures: Futures) -> Flags:
        """Whether each source would be worth its price if every record were as good as a record can be."""
        prices = futures.prices * (yields.mean > 0)
        return (prices.sum(axis=1) if self.problem.overlapping else prices.max(axis=1)) > self.purchase.costs

    def _pilots(self, worthy: Flags, futures: Futures) -> Floats:
        """A first look at the untried sources and at claims, but for sources that cost much more to try."""
        problem, costs = self.problem, self.problem.positive_costs()
        claimed = self.beliefs.claims.any(axis=1) & ~problem.slow
        if not (worthy & (claimed | (self.queries == 0))).any():
            return np.zeros(len(costs))
        entry, to_go = problem.price(problem.smallest_orders()), futures.plan @ self.purchase.costs
        quick = 0.25 * np.sqrt(futures.needs.sum() / worthy.sum()) * costs[worthy].min() / costs
        slow = np.minimum(np.maximum(0.1 * to_go / worthy.sum() / costs, 20), futures.needs.sum() / 2)
        sizes = np.maximum(np.where(problem.slow, slow, np.maximum(quick, 2 * problem.fees / costs)), 1)
        # A source that claims to be poor would never be tried, so a long campaign checks each claim.
        audit = min(AUDIT * to_go / worthy.sum(), futures.prices.max()) / costs
        sizes = np.where(claimed, np.floor(audit) * (2 * self.queries < audit), sizes * (self.queries == 0))
        return sizes * worthy * (entry <= max(10 * entry[self.available].min(), 0.01 * to_go))

    def _retries(self, futures: Futures) -> Floats:
        """More records of a source whose past was forgotten, in case what seemed a change was one bad stretch."""
        problem, costs, records = self.problem, self.purchase.costs, self.beliefs.records
        worth = (self.beliefs.former * self.may_hold) @ futures.prices / costs
        dropped = self.available & ~problem.slow & (worth > 1) & (futures.plan == 0)
        if not dropped.any():
            return np.zeros(len(costs))
        stake = futures.plan @ costs * (1 - 1 / np.maximum(worth, 1)) / dropped.sum() / costs  # in its own queries
        # The root keeps a vast campaign from spending a fixed part of its money on a source that did change.
        allowed = np.minimum(RETRY * stake, 3 * np.sqrt(stake)) - np.maximum(records, self.tally.duplicates)
        affordable = problem.price(problem.smallest_orders()) <= allowed * problem.positive_costs()
        return np.minimum(allowed, records + 1) * (dropped & affordable)

    def _bonus(self, yields: Yields, futures: Futures, worth: Floats, doubt: Floats) -> Floats:
        """What trying each source may teach. It fades as the spend on the source nears the spend still to come."""
        problem, costs, bills = self.problem, self.purchase.costs, futures.prices * futures.needs
        evidence = np.maximum(self.beliefs.records, np.minimum(self.queries, self.tally.duplicates))
        spent = np.maximum(evidence * problem.positive_costs() + problem.setup, problem.smallest_orders() * costs)
        spent += problem.fees
        horizon = np.sqrt(np.log1p(HORIZON * (futures.plan @ costs) / spent))
        one_hit = yields.promise @ (futures.prices * bills) / max(bills.sum(), 1e-300) / spent
        hope = (worth + 0.02) ** 0.7  # one hit seldom rescues a source that has proved poor
        return OPTIMISM * doubt * np.sqrt(2 * horizon) + ONE_HIT * one_hit * horizon * hope

    def _sizes(self, futures: Futures, score: Floats, best: int, learnt: Flags, grain: float) -> Floats:
        costs, amounts = self.purchase.costs, futures.amounts
        likely = amounts.mean(axis=0)
        sure, least = SURE * amounts[0], np.minimum(grain / costs, 0.5 * likely)
        # Where the futures disagree, one source takes a small step, so that the luck shows before more is spent.
        sure[best] = max(sure[best], least[best], 0.03 * likely[best], 0.3 * amounts[len(amounts) // 4, best])
        near_top = score >= score[best] - NEAR_TOP * max(score[best] - 0.9, 0.02)
        trial = np.maximum(np.maximum(0.005 * (futures.plan @ costs) / costs, 0.15 * likely), least)
        return np.where(learnt, np.maximum(near_top * (score > 0) * trial, sure * self._vouched()), sure)

    def _vouched(self) -> Flags:
        """Whether each source has a claim, not yet contradicted, for every group that is missing."""
        return np.asarray(self.beliefs.claims[:, self.missing > 0].all(axis=1))

    def _most_at_once(self, plan: Floats) -> Floats:
        records = self.beliefs.records
        return 1.5 + np.where(self._vouched(), np.maximum(CLAIM_GROWTH * records, CLAIM_STAKE * plan), GROWTH * records)

    def _in_few_orders(self, orders: Floats, futures: Futures, learnt: Flags, grain: float) -> Floats:
        """Where an order costs a fee or days, risk buying too much rather than having to order again."""
        problem, costs = self.problem, self.problem.positive_costs()
        dear = (problem.fees > grain / 3) & ((orders > 0) | problem.parallel)
        if not (dear | problem.slow).any():
            return orders
        # Learnt shares may be far out, so their amounts are approached from below, and not from too few records.
        bulk = self.purchase.in_bulk(
            futures.needs * np.exp(-futures.doubt / np.sqrt(futures.doubt + 0.01)), futures.luck
        )
        bulk = np.where(learnt, np.minimum(bulk, np.where(problem.slow, 10, 2) * (self.beliefs.records + 2)), bulk)
        trial = dear * learnt * np.maximum(orders, np.minimum(problem.fees / costs, futures.plan.sum()))
        return np.where(dear | problem.slow, np.maximum(np.ceil(bulk - 1e-6), trial), orders)
