"""What is on sale, as the arrays that samplers take: each option's price, supply and shares of the groups."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from acquire.core import values
from acquire.core.errors import Faults, InputError, error_context, suggest
from acquire.core.money import NANO
from acquire.engine.buying.awaiting import AwaitingLabels
from acquire.ledger.facts import Outcome
from acquire.ledger.record_store import RECORD
from acquire.records import spelling
from acquire.records.columns import as_dicts, visible
from acquire.records.counts import GroupCounts
from acquire.records.history import OrderHistory
from acquire.records.open_ledger import OpenLedger
from acquire.records.rules import SourceRules
from acquire.sources.base import Order
from acquire.strategies.samplers import Estimate, cover, estimate
from acquire.vendors.connect import Sellers
from acquire.vendors.files import FileOverlap
from acquire.vendors.live_source import LiveLabeller, LiveSource, OrderOption, Seller

WORTH_WAITING = 0.15  # the share of a purchase's cost that a slow source must save
PRIOR_RECORDS = 5  # the weight of a first guess at a share


class Market:
    """Its methods change nothing. Arrays have a row for each option, and a column for each group and pool."""

    def __init__(self, opened: OpenLedger, sellers: Sellers, faults: Faults) -> None:
        self.opened, self.view, self.accounts, self.rules = opened, opened.view, opened.accounts, opened.view.rules
        self.sources = sources = sellers.sources
        self.labellers = sellers.labellers
        self.by_name: dict[str, Any] = {seller.name: seller for seller in sellers.all}
        self.connected = [source for source in self.by_name.values() if source.connector]
        self.options = [option for source in sources for option in source.options]
        self.index = {option: number for number, option in enumerate(self.options)}
        self.overlap = FileOverlap(list(dict.fromkeys(source.file.whole for source in sources if source.file)))
        self._awaiting: dict[tuple[LiveSource, LiveLabeller], AwaitingLabels] = {}
        self.possible = np.array([self._possible(option) for option in self.options], bool).reshape(
            -1, len(self.counts.names)
        )
        # Every valid record counts toward these, if its source can supply them at all, so there is no share to learn.
        everything = [not (group.values or group.where) for group in self.rules.groups]
        self.takes_all = np.array(everything + [not self.rules.pool_rules] * len(self.rules.pools))
        self.claims: dict[OrderOption, np.ndarray] = {}
        for source in sources:
            with faults.gathering(), error_context(source.rules.place):
                self._ask_meter(source)
                claims = {option: self._claims(option) for option in source.options}
                self.claims |= {option: shares for option, shares in claims.items() if not np.isnan(shares).all()}
        for labeller in self.labellers:
            with faults.gathering(), error_context(labeller.rules.place):
                if labeller.connector and (rows := self._sample(labeller)):
                    labeller.connector.call(labeller.connector.source.check_records, rows)
                    self._ask_meter(labeller, rows)

    @property
    def counts(self) -> GroupCounts:
        return self.view.counts

    def awaiting_labels(self, source: LiveSource) -> AwaitingLabels:
        assert source.labeller
        stored, key = self.view.stored, (source, source.labeller)
        if key not in self._awaiting or self._awaiting[key].answers is not stored.answers:
            self._awaiting[key] = AwaitingLabels(self.view, source.rules, source.labeller)
        return self._awaiting[key]

    def history(self, option: OrderOption) -> OrderHistory:
        return self.view.history[option.source.name, option.target]

    def is_counted(self, source: LiveSource) -> bool:
        hides_groups = source.labeller and (self.rules.sorts_by_label or source.rules.spec.threshold)
        return bool(source.file) and source.rules.is_counted and not hides_groups

    def is_slow(self, option: OrderOption) -> bool:
        return any(party.source.is_slow for party in option.parties)

    def is_promised(self, wanted: np.ndarray) -> bool:
        """Whether a file holds, or a source claims to hold, any record of the groups marked."""
        stocks = [stock.stock.sum(axis=0) for stock in self.overlap.stocks]
        return any((amounts[wanted] > 0).any() for amounts in [*stocks, *self.claims.values()])

    def missing(self, own: dict[str, int], with_counts: bool = True, cells: Mapping[int, int] = {}) -> np.ndarray:
        """What the requirements lack, in their own units, and what pools and cells lack of `own` and `cells`."""
        pools = np.array([own.get(pool, 0) for pool in self.rules.pools]) - self.counts.records[self.counts.groups :]
        missing = np.append(self.counts.missing[: self.counts.groups] * with_counts, pools)
        missing[list(cells)] = list(cells.values()) - self.counts.records[list(cells)]
        return missing.clip(0)

    def in_records(self, missing: np.ndarray, caution: float = 1) -> np.ndarray:
        """The records for an amount in units are a guess, which `caution` scales."""
        sizes = [
            self.mean_size(index=index) / caution if by_size else 1 for index, by_size in enumerate(self.counts.by_size)
        ]
        return np.ceil(missing / sizes).astype(np.int64)

    def mean_size(self, source: Any = None, index: int | None = None) -> float:
        """The likely size of a record of this source, or of this group, in the campaign's unit."""
        counts, files = self.counts, {stock.source: stock.mean_size for stock in self.overlap.stocks}
        seen = [counts.size[some].sum() / max(counts.records[some].sum(), 1) for some in ([index or 0], slice(None))]
        guesses = [
            self.rules.size.fixed,
            files.get(source.rules) if source else None,
            *seen[index is None :],
            *files.values(),
        ]
        return float(next(filter(None, [*guesses, *(other.price_list.largest for other in self.sources)]), 1))

    def shares(self) -> np.ndarray:
        """The chance that a query brings a new record of each group; NaN where it is unknown."""
        shares = np.full(self.possible.shape, np.nan)
        for row, option in zip(shares, self.options, strict=True):
            if self.is_counted(option.source):
                stock, rows = self._stock(option.source)
                row[:] = np.minimum(stock / max(rows, 1), 1)
                continue
            history = self.history(option)
            row[self.takes_all] = (history.hits[self.takes_all] + 1) / (history.queries + 1)
            if option in self.claims:
                row[:] = np.where(np.isnan(self.claims[option]), row, self.claims[option])
        return np.where(self.possible, shares, 0)

    def likely_shares(self) -> np.ndarray:
        """With each unknown share guessed from the option's own history, and at first from all the records held."""
        even = [1 / max(len(each.groups), 2) for each in self.rules.all_sets for _ in each.groups]
        even += [1 / len(self.rules.pools) for _ in self.rules.pools]
        held = self.view.owned.counted.sum() + sum(
            found[: Outcome.DUPLICATE].sum() for found in self.view.outcomes.values()
        )
        shares, prior = self.shares(), (self.counts.records + np.array(even)) / (held + 1)
        for row, option in zip(shares, self.options, strict=True):
            history = self.history(option)
            guess = (history.hits + PRIOR_RECORDS * prior) / (history.queries + PRIOR_RECORDS)
            row[:] = np.where(np.isnan(row), np.minimum(guess, 1), row)
        return shares

    def on_order(self) -> np.ndarray:
        """The records of each group that the open orders are likely to bring."""
        expected = np.zeros(len(self.counts.names))
        awaited = [order for order in self.accounts.open.values() if order.task != "candidates"]
        for option, shares in zip(self.options, self.likely_shares(), strict=True) if awaited else ():
            for order in awaited:
                if (order.origin, order.target) == (option.source.name, option.target):
                    is_chosen = order.task == "labels" and not self.rules.sorts_by_label and self.counts.missing.any()
                    wanted = self.counts.missing / self.counts.missing.max() if is_chosen else shares
                    expected += max(order.count - order.delivered, 0) * wanted
        return expected

    def supply(self, option: OrderOption) -> float:
        source = option.source
        supply = source.supply if option.is_open else 0
        if source.labeller:
            supply = supply + self.awaiting_labels(source).count if option.parties[1].is_open else 0
        for party in option.parties:
            if party.source.cap is not None and (price := self._tiers(party)[0][1]):
                money = (
                    self.accounts.allowance(party.source.name, party.source.cap) - party.prices.fee - party.prices.setup
                )
                supply = min(supply, max(money, 0) * NANO * (1 + 1e-12) // price)
        return supply

    def problem(
        self, needs: np.ndarray, shares: np.ndarray | None = None, closed: Collection[OrderOption] = ()
    ) -> dict[str, Any]:
        """A sampler's keywords, but for the budget. What no open option can supply is not needed."""
        options, shares = self.options, self.shares() if shares is None else shares
        claimed = np.array([option in self.claims for option in options])
        supply = np.array([0 if option in closed else self.supply(option) for option in options], float)
        # A group that every vendor says it lacks is not hunted for, unless one of them has been seen to be wrong.
        seen = np.array([self.history(option).hits > 0 for option in options]) & claimed[:, None]
        needs = needs * (self.possible & ((shares != 0) | seen) & (supply > 0)[:, None]).any(axis=0)
        tiers = [self._query_prices(option, needs, row) for option, row in zip(options, shares, strict=True)]
        files = [option.source.file for option in options]
        return {
            "needs": needs,
            "shares": shares,
            "costs": np.array([each[0][1] for each in tiers]),
            "supply": np.where(self.possible[:, needs > 0].any(axis=1), supply, 0),
            "have": np.minimum(self.counts.records, 10**15),
            "claimed": claimed,
            "population": [file.size if file and file.file.replace else np.inf for file in files],
            "min_order": [max(party.source.terms.min_order for party in option.parties) for option in options],
            "max_order": [
                np.inf if option.source.labeller else option.largest_order(self.accounts.budget) for option in options
            ],
            "fees": np.array([sum(party.prices.fee for party in option.parties) * NANO for option in options]),
            "setup": np.array([sum(party.prices.setup for party in option.parties) * NANO for option in options]),
            "slow": [self.is_slow(option) or bool(option.source.labeller) for option in options],
            "parallel": sum(bool(source.connector) for source in self.sources) > 1,
            "overlapping": self.rules.may_overlap(needs > 0),
        } | ({"tiers": [each[1:] or None for each in tiers]} if any(len(each) > 1 for each in tiers) else {})

    def estimate(
        self, needs: np.ndarray, shares: np.ndarray | None = None, closed: Collection[OrderOption] = ()
    ) -> tuple[Estimate, np.ndarray]:
        """What filling `needs` would cost, and how many records of each cannot be had at any price."""
        problem, histories = self.problem(needs, shares, closed), list(map(self.history, self.options))
        history = tuple(
            np.array([getattr(each, key) for each in histories]) for key in ("queries", "hits", "duplicates")
        )
        can = np.minimum(problem["needs"], self.most_in_files())
        exclusive = [[at for each in layer.sets for at in range(each.start, each.stop)] for layer in self.rules.layers]
        exclusive.append(list(range(self.counts.groups, len(needs))))  # the pools
        problem |= {"history": history, "exclusive": exclusive, "seed": self.view.spec.seed}
        found = estimate(**problem | {"needs": can})
        # A record that two files have is bought once, and if from the dearer, the cheaper has one less to give.
        if np.any(shared := np.round(self._in_two_files(found.queries)) * (can > 0)):
            more = np.minimum(can + shared, self._in_files())
            found = replace(found, high=max(found.high, estimate(**problem | {"needs": more}).high))
        return found, np.minimum(needs - can + found.short, needs).astype(np.int64)

    def most_in_files(self) -> np.ndarray:
        """The most records of each group that can be had, where only counted files can have any; otherwise inf."""
        return np.maximum(self._in_files() - self.overlap.counted_twice(), 0)

    def cheapest_mix(self, needs: np.ndarray, closed: Collection[OrderOption] = ()) -> tuple[np.ndarray, float]:
        """A quick guess at each option's queries, and at the cost, which is inf if the needs cannot be filled."""
        shares = self.likely_shares()
        problem = self.problem(needs, shares, closed)
        costs = self.mean_prices(problem, max(needs.sum(), 1))
        queries, prices = cover(costs, problem["needs"], shares, problem["supply"])
        if (problem["needs"] < needs).any() or np.isinf(prices[needs > 0]).any():
            return queries, np.inf
        return queries, float((np.maximum(queries, problem["min_order"]) * costs + problem["setup"]) @ (queries > 0.01))

    def mean_prices(self, problem: dict[str, Any], count: float, after_free: bool = False) -> np.ndarray:
        """Each option's price for a query, over the next `count`, with its fees. A free allowance can be left out."""
        prices = []
        for first, later in zip(problem["costs"], problem.get("tiers") or [None] * len(self.options), strict=True):
            starts, rates = np.array([(0, first), *(later or ())]).T
            start = starts[1] if after_free and later and not first else 0
            prices.append(np.diff(np.append(starts, np.inf).clip(start, start + count)) @ rates / count)
        return prices + problem["fees"] / np.minimum(problem["max_order"], count)

    def not_worth_waiting(self, needs: np.ndarray, without: Collection[str] = ()) -> frozenset[str]:
        """The slow sources that the others can do without, at little more cost and within the budget."""
        unused = set(without)
        slow = {option.source.name: None for option in self.options if self.is_slow(option) and self.supply(option)}
        if slow and needs.any() and not all(map(self.is_slow, self.options)):
            least = self.cheapest_mix(needs, self.options_of(unused))[1]
            for name in reversed(slow):
                cost = self.cheapest_mix(needs, self.options_of({*unused, name}))[1]
                if (1 - WORTH_WAITING) * cost <= least < np.inf and (
                    cost <= self.accounts.left * NANO or cost <= least
                ):
                    unused.add(name)
        return frozenset(unused)

    def options_of(self, names: Collection[str]) -> set[OrderOption]:
        return {option for option in self.options if option.source.name in names}

    def values_that_came(self) -> list[str]:
        """Sentences on the values that sources have sent and no requirement lists."""
        return [
            f"{source.name} has sent {column} = {spelling.describe_values(odd)}."
            for source, arrivals in self.view.arrivals.items()
            for column, odd in spelling.unfitting(self.rules.sets, arrivals.values).items()
        ]

    def _in_files(self) -> np.ndarray:
        """As `most_in_files`, but a record counts once for each file that has it."""
        counted = np.array([self.is_counted(option.source) for option in self.options], bool)
        stock = sum(self._stock(source)[0] for source in self.sources if self.is_counted(source))
        return np.where((self.possible & ~counted[:, None]).any(axis=0), np.inf, stock)

    def _in_two_files(self, queries: np.ndarray) -> np.ndarray | int:
        """The records of each group that these queries of each option count on from two files at once."""
        planned: dict[SourceRules, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for option, count in zip(self.options, np.nan_to_num(queries), strict=True):
            if option.source.file:
                planned[option.source.rules] += count, option.source.file.left * (not option.group)
        return self.overlap.counted_twice({rules: min(n / max(left, 1), 1) for rules, (n, left) in planned.items()})

    def _stock(self, source: LiveSource) -> tuple[np.ndarray, float]:
        """A counted source's new records of each group, and its rows, with any that only await their labels."""
        assert source.file
        stock, rows = source.file.stock, source.file.size if source.file.file.replace else source.file.left
        if source.labeller and (held := self.awaiting_labels(source)).count:
            return stock + held.hits, rows + held.count
        return stock, rows

    def _tiers(self, option: OrderOption) -> list[tuple[int, float]]:
        source = option.source
        tiers = option.prices.ahead(source.account.bought, self.mean_size(source) if source.price_list.per_unit else 1)
        return [(start, price + source.metered) for start, price in tiers]

    def _query_prices(self, option: OrderOption, needs: np.ndarray, shares: np.ndarray) -> list[tuple[int, float]]:
        """By tier. A source whose orders get lost is dearer by as much."""
        tiers = [(start, price / option.source.reliability) for start, price in self._tiers(option)]
        if not option.source.labeller:
            return tiers
        labeller, each, wanted = (
            option.parties[1],
            option.source.rules.spec.records_per_label,
            (needs > 0) & (shares > 0),
        )
        # Only records that are needed get labels, where that can be seen without the label.
        labelled = (
            min(needs[wanted].sum() / (needs[wanted] / shares[wanted]).max(), 1)
            if wanted.any() and self.is_counted(option.source)
            else 1
        )
        label = self._tiers(labeller)[0][1] / labeller.source.reliability * labelled
        return list({int(np.ceil(start / each)): price * each + label for start, price in tiers}.items())

    def _possible(self, option: OrderOption) -> np.ndarray:
        """The groups and pools that a record of this option could count toward."""
        rules, source = self.rules, option.source.rules
        possible = [each.takes(source.spec.kind) for each in rules.all_sets for _ in each.groups]
        possible += [name == source.pool or name in rules.pool_rules for name in rules.pools]
        return np.array(possible) & (np.arange(len(possible)) == rules.targets[option.group] if option.group else True)

    def _claims(self, option: OrderOption) -> np.ndarray:
        connector, given, targets = option.source.connector, option.source.rules.spec.shares, self.rules.targets
        claims = np.full(len(self.counts.names), np.nan)
        with error_context(f"[sources.{option.source.rules.name}] shares"):
            if option.group:
                claims[targets[option.group]] = 1
            elif isinstance(given, dict):
                indices = {"".join(values.fold(name).split()): index for index, name in enumerate(self.counts.names)}
                for name, share in given.items():
                    if (index := indices.get("".join(values.fold(name).split()))) is None:
                        raise InputError(f'there is no group "{name}".{suggest(name, self.counts.names)}')
                    claims[index] = share
            elif connector and given is None and targets:
                said = connector.call(connector.source.shares, list(targets))
                claims[list(targets.values())] = np.nan if said is None else said
                for each in (each for each in self.rules.sets if any(column.bands for column in each.listed)):
                    mine = claims[each.start : each.stop]
                    mine[mine == 0] = np.nan  # it looked for the band's name, and may well have numbers within it
            if (wrong := (claims < 0) | (claims > 1)).any():
                raise InputError(f"{claims[wrong][0]} is not a chance from 0 to 1.")
        return claims

    def _ask_meter(self, seller: Seller, rows: list[dict[str, Any]] | None = None) -> None:
        """What a metered connector would add to a record's price or, given some `rows`, to an answer's."""
        if (connector := seller.connector) and connector.has("worst_case"):
            order = Order("", len(rows) if rows else 10, records=rows)
            seller.worst_metered = seller.worst_metered_cost(order) * NANO / order.count
            seller.likely_metered = (
                float(Decimal(str(connector.call(connector.source.likely_cost, order)))) / order.count
            )

    def _sample(self, labeller: LiveLabeller, count: int = 20) -> list[dict[str, Any]]:
        """Records like those that it will be sent: some that the campaign has, or else some of a file's."""
        stored, sources = self.view.stored, [each for each in self.sources if labeller.rules.may_label(each.origin)]
        if len(held := np.flatnonzero(stored.usable & stored.is_from(*(source.origin for source in sources)))):
            table = stored.for_labeller(held[_spread(len(held), count)])
        elif file := next((source.file for source in sources if source.file and source.labeller), None):
            table = next(file.whole.tables(whole=True))[1]
            table = table.take(_spread(len(table), count))
        else:
            return []
        return [{RECORD: number} | row for number, row in enumerate(as_dicts(visible(table)))]


def _spread(size: int, count: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(count, size)).astype(int)
