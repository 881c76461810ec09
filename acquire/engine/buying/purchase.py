"""One `Buy` step under way: a sampler says which sources get the next orders, until nothing is missing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acquire.core.money import NANO
from acquire.engine.buying.market import Market
from acquire.engine.buying.quotes import purchase_quote
from acquire.engine.buying.trial import Trials
from acquire.engine.goals.margins import cells_to_fill
from acquire.engine.labelling.first_labels import FirstLabels
from acquire.engine.orders.dispatcher import OrderDispatcher, PricedOrder
from acquire.engine.orders.receiver import Receipt
from acquire.engine.scoring.current_model import CurrentModel
from acquire.engine.steps import Buy, Quote, StopReason
from acquire.strategies.samplers import Sampler, SamplerStop
from acquire.strategy import find_sampler, make_sampler
from acquire.vendors.live_source import OrderOption

STALE = 0.05  # the share of a file's stock of a group that may go to other sources before the sampler is told


class Availability(NamedTuple):
    """A sampler is told this at its start and cannot be told again, so it is replaced when this changes."""

    busy: set[OrderOption]  # with an order open, or pausing
    closed: set[OrderOption]  # those, and the others that cannot be ordered from now
    health_changes: int


class ActiveSampler:
    """One sampler, with what it started from. There is none if nothing that is missing can be ordered."""

    def __init__(self, market: Market, missing: np.ndarray, availability: Availability) -> None:
        self.market, self.availability, spec = market, availability, market.view.spec
        self.wanted, self.first_missing, self.first_order = missing > 0, missing.sum(), len(market.view.facts.orders)
        self.stocks = [(stock, stock.stock.copy(), stock.withdrawn.copy()) for stock in market.overlap.stocks]
        self.sampler: Sampler | None = None
        needs, (busy, closed, _) = market.in_records(missing, caution=0.5), availability
        if busy:  # what they have on order, and what is best left for their next orders, is not bought elsewhere
            needs = np.ceil(needs - market.on_order() - 1e-9).clip(0).astype(np.int64)
            mix, cost = market.cheapest_mix(needs, closed - busy)
            is_affordable = (
                cost == np.inf or cost <= market.accounts.left * NANO
            )  # or those orders will never be placed
            planned = mix * [is_affordable and option in busy for option in market.options]
            needs = np.floor(needs - planned @ market.likely_shares() + 1e-6).clip(0).astype(np.int64)
        if market.options and (problem := market.problem(needs, closed=closed))["needs"].any():
            # Its prices allow for lost orders, but the last of the budget is worth trying at the plain price.
            budget = market.accounts.left * NANO / min(source.reliability for source in market.by_name.values())
            method = find_sampler(spec.strategy.sampler, market.view.campaign.folder)
            self.sampler = make_sampler(method, **problem, budget=budget, seed=spec.seed + self.first_order)
            for index, option in enumerate(market.options):
                for stretch in market.history(option).stretches:
                    self.sampler.recall(index, *stretch)

    def ask(self, missing: np.ndarray) -> np.ndarray:
        """The next queries of each option."""
        if not self.sampler:
            return np.zeros(len(self.market.options), np.int64)
        if ((missing > 0) != self.wanted).any():
            self.wanted = missing > 0
            for index in np.flatnonzero(~self.market.possible[:, self.wanted].any(axis=1)).tolist():
                self.sampler.close(index)
        return np.asarray(self.sampler.ask())

    @property
    def lacks_money(self) -> bool:
        return self.sampler is not None and self.sampler.stopped is SamplerStop.BUDGET

    def may_be_wrong_to_stop(self, missing: np.ndarray) -> bool:
        """It does not hear of refunds, and it only guesses how many records an amount in units takes."""
        has_ordered = len(self.market.view.facts.orders) > self.first_order
        return missing.sum() < self.first_missing or (self.lacks_money and has_ordered)

    def is_stale(self, missing: np.ndarray) -> bool:
        return len(self.market.rules.sources) > 1 and any(
            ((stock.withdrawn - withdrawn > STALE * was) & (missing > 0)).any() for stock, was, withdrawn in self.stocks
        )


class Purchase:
    def __init__(
        self, step: Buy, market: Market, dispatcher: OrderDispatcher, trials: Trials, model: CurrentModel
    ) -> None:
        self.step, self.market, self.dispatcher, self.trials = step, market, dispatcher, trials
        self.labelling = {
            each: FirstLabels(each, market, dispatcher, model) for each in market.options if each.source.labeller
        }
        self.may_be_busy = [each for each in market.options if each.source.connector or each.source.labeller]
        self.left_out = market.options_of(step.without)
        self.in_reserve = market.options_of(step.without - step.barred)
        self.unaffordable: set[OrderOption] = set()  # the sampler asked, and no order could be placed
        self.sampling: ActiveSampler | None = None
        self.ended: StopReason | None = None
        self.reviewed_at = market.accounts.spent
        from_files = sum(each["queries"] or 0 for each in step.quote.sources if market.by_name[each["source"]].file)
        affordable = min(market.accounts.left * NANO / step.quote.cost_now, 1) if step.quote.cost_now > 0 else 1
        market.view.known.keys.reserve(int(from_files * affordable))  # growing by steps would place each key twice

    @property
    def missing(self) -> np.ndarray:
        return self.market.missing(self.step.pool_totals, self.step.with_counts, self.step.group_totals)

    def quote_for_the_rest(self) -> Quote:
        rest = purchase_quote(self.market, self.step.quote.action, self.missing, self.step.without, self.step.barred)
        return replace(rest, standing=self.step.quote.standing)

    def learn(self, receipts: list[Receipt]) -> None:
        for receipt in receipts:
            if (
                self.sampling
                and self.sampling.sampler
                and receipt.option not in self.sampling.availability.closed
                and receipt.option in self.market.index
            ):
                self.sampling.sampler.tell(
                    self.market.index[receipt.option], receipt.queries, receipt.hits, receipt.duplicates
                )
            else:
                self.sampling = None

    def next_orders(self) -> list[PricedOrder]:
        """There are none if there is only waiting to do, or if the purchase has `ended`."""
        while not self.ended:
            if not any(len(work.chosen) for work in self.labelling.values()):  # those are sent whatever has come
                self.market.opened.catch_up()
            if not (missing := self.missing).any() or (self.step.is_for_margins and not cells_to_fill(self.market)):
                self._end(StopReason.MET)
            elif orders := self._for_labels(missing):
                return orders
            elif self.dispatcher.expects_news():
                break
            elif self._is_slow_source_worth_it(missing):
                self._end(StopReason.NEEDS_SLOW_SOURCE)
            elif (wanted := (sampling := self._sampling(missing)).ask(missing)).any():
                if orders := self._priced(wanted):
                    return orders
            elif sampling.may_be_wrong_to_stop(missing):
                self.sampling = None
            elif sampling.availability.busy:
                break
            elif any(self.market.is_slow(option) and self.market.supply(option) for option in self.in_reserve):
                self._end(StopReason.NEEDS_SLOW_SOURCE)
            else:
                self._end(StopReason.BUDGET if sampling.lacks_money or self.unaffordable else StopReason.SUPPLY)
        return []

    def _end(self, reason: StopReason) -> None:
        self.ended = reason

    def _is_busy(self, option: OrderOption) -> bool:
        return any(self.dispatcher.is_busy(party.source) for party in option.parties)

    def _for_labels(self, missing: np.ndarray) -> list[PricedOrder]:
        orders, money = [], self.market.accounts.left
        for option, work in self.labelling.items():
            if work.is_active and not self._is_busy(option):
                if order := work.next_order(missing, money):
                    orders.append(order)
                    money -= order.worst_case
                elif work.has_nothing_to_label:
                    self.left_out.add(option)
                elif not work.has_moved:
                    self.unaffordable.add(option)
                self.sampling = None  # the next one learns of these queries from the history
        return orders

    def _sampling(self, missing: np.ndarray) -> ActiveSampler:
        busy = set(filter(self._is_busy, self.may_be_busy))
        paused = {
            each for source in self.trials.sources for each in source.options if not self.trials.largest_order(each)
        }
        now = Availability(
            busy, busy | paused | self.unaffordable | self.left_out, self.dispatcher.receiver.health.changes
        )
        if not self.sampling or self.sampling.availability != now or self.sampling.is_stale(missing):
            self.sampling = ActiveSampler(self.market, missing, now)
        return self.sampling

    def _priced(self, wanted: np.ndarray) -> list[PricedOrder]:
        orders: dict[object, PricedOrder] = {}
        money, refused = self.market.accounts.left, []
        for index in np.flatnonzero(wanted).tolist():
            option = self.market.options[index]
            owned_run = self.dispatcher.receiver.health.owned[option]  # passed in doubling steps, unseen by the sampler
            count = self.trials.limit(option, max(wanted[index], owned_run))
            if option in self.labelling:
                self.labelling[option].begin(count)
            elif option.source not in orders and (order := self.dispatcher.price(option, count, money)):
                orders[option.source] = order
                money -= order.worst_case
            else:
                refused.append(option)
        self.unaffordable.update(() if orders else refused)
        return list(orders.values())

    def _is_slow_source_worth_it(self, missing: np.ndarray) -> bool:
        """The quote left it out on a guess at the shares, which is looked at again whenever the spend has doubled."""
        market, slow = self.market, {option.source.name for option in self.in_reserve if self.market.is_slow(option)}
        if not slow or market.accounts.spent <= 2 * self.reviewed_at:
            return False
        self.reviewed_at = market.accounts.spent
        return not slow <= market.not_worth_waiting(market.in_records(missing), self.step.without - slow)
