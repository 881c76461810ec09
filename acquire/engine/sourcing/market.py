"""States the campaign's offers as the arrays that a sampler takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from acquire.core import values
from acquire.core.errors import InputError, suggest
from acquire.engine.orders.connect import blaming
from acquire.engine.orders.desk import Receipt
from acquire.engine.orders.vendor import Offer, Vendor
from acquire.engine.sourcing.survey import Survey
from acquire.engine.state import State
from acquire.engine.stored import Stored
from acquire.strategies.samplers import Estimate, estimate

NANO = 1e-9


class Market:
    def __init__(self, state: State) -> None:
        self.state, self.offers, self.tally, self.survey = state, state.offers, state.tally, Survey(state)
        self.possible = np.array([self._possible(offer) for offer in self.offers])
        self.claims = {offer: claims for offer in self.offers if (claims := self._claims(offer)) is not None}
        # Places that take any usable record that they can take at all, so that there is no share to learn.
        intake = state.intake
        self.certain = np.array(
            [not (group.values or group.where) for group in intake.groups] + [not intake.pool_rules] * len(intake.pools)
        )
        self.index = {offer: number for number, offer in enumerate(self.offers)}
        self.duplicates, self.queries, self.duplicates_before = 0, 0, 0  # from files, since they were last counted

    def record(self, receipt: Receipt) -> None:
        vendor = receipt.offer.vendor
        if receipt.queries:
            receipt.offer.remember(receipt.queries, receipt.hits, receipt.duplicates)
        if self.survey.knows(vendor) and vendor.shelf:
            self.survey.stock[vendor] = np.maximum(self.survey.stock[vendor] - receipt.hits, 0)
            self.queries += receipt.queries
            self.duplicates += 0 if vendor.shelf.file.replace else receipt.duplicates

    def recount_if_stale(self) -> bool:
        """What is bought from one file takes stock from any that overlaps it. Counting again is dear, so rare."""
        if self.duplicates < max(3, self.duplicates_before / 4) or self.queries < self.survey.rows / 200:
            return False
        self.duplicates, self.queries, self.duplicates_before = 0, 0, self.duplicates_before + self.duplicates
        self.survey.take()
        return True

    def missing(self, caution: float = 1) -> np.ndarray:
        """Records still needed. Those for an amount in units are a guess, which `caution` scales."""
        tally = self.tally
        guess = np.ceil(
            caution
            * tally.missing
            / np.array([self.mean_size(place=p) if by else 1 for p, by in enumerate(tally.by_size)])
        )
        return np.where(tally.by_size, guess, tally.missing).astype(np.int64)

    def mean_size(self, vendor: Vendor | None = None, place: int | None = None) -> float:
        """The likely size of a record, in the campaign's unit."""
        tally, sizes = self.tally, self.survey.mean_size
        if fixed := self.state.intake.measure.fixed:
            return float(fixed)
        if vendor and vendor.origin in sizes:
            return sizes[vendor.origin]
        seen = [
            tally.size[places].sum() / max(tally.records[places].sum(), 1) for places in ([place or 0], slice(None))
        ]
        guesses = [*seen[place is None :], *sizes.values(), *(other.prices.largest for other in self.state.vendors)]
        return float(next(filter(None, guesses), 1))

    def shares(self) -> np.ndarray:
        """NaN where unknown."""
        shares = np.full(self.possible.shape, np.nan)
        for row, offer in zip(shares, self.offers, strict=True):
            vendor = offer.vendor
            if self.survey.knows(vendor) and vendor.shelf:
                left = vendor.shelf.size - (0 if vendor.shelf.file.replace else vendor.bought)
                row[:] = np.minimum(self.survey.stock[vendor] / max(left, 1), 1)
                continue
            queries, hits, _ = self.history(offer)
            row[self.certain] = (hits[self.certain] + 1) / (queries + 1)
            if offer in self.claims:
                row[:] = np.where(np.isnan(self.claims[offer]), row, self.claims[offer])
        return np.where(self.possible, shares, 0)

    def likely_shares(self) -> np.ndarray:
        """With each unknown share guessed from the offer's own record, and at first from the records held."""
        shares, held = self.shares(), self.tally.records
        prior = (held + 0.5) / (held[self.tally.groups :].sum() + 1)
        for row, offer in zip(shares, self.offers, strict=True):
            queries, hits, _ = self.history(offer)
            row[:] = np.where(np.isnan(row), np.minimum((hits + 5 * prior) / (queries + 5), 1), row)
        return shares

    def history(self, offer: Offer) -> tuple[int, np.ndarray, int]:
        queries, hits, duplicates = zip((0, np.zeros(len(self.tally.names), np.int64), 0), *offer.spells, strict=True)
        return sum(queries), np.sum(hits, axis=0), sum(duplicates)

    def supply(self, offer: Offer) -> float:
        vendor = offer.vendor
        supply = vendor.supply if offer.is_open else 0
        if vendor.labeller:
            supply += int(Stored(self.state).candidates(vendor.origin).sum())
            supply = supply if self.state.labellers[vendor.labeller].is_open else 0
        for party in filter(None, (vendor, vendor.labeller)):
            if party.terms.cap is not None and (price := self._price(party, offer.group is not None, 1)):
                supply = min(
                    supply,
                    max(party.allowance - party.tariff.fee - party.tariff.setup, 0) * NANO * (1 + 1e-12) // price,
                )
        return supply

    def problem(self, needs: np.ndarray, shares: np.ndarray | None = None) -> dict[str, Any]:
        """A sampler's keywords, but for the budget. What no open offer can supply is not needed."""
        offers, budget = self.offers, self.state.spec.budget
        shares = self.shares() if shares is None else shares
        claimed = np.array([offer in self.claims for offer in offers])
        supply = np.array([self.supply(offer) for offer in offers], float)
        # A group that every vendor says it lacks is not hunted for, unless one of them has been seen to be wrong.
        seen = np.array([self.history(offer)[1] > 0 for offer in offers]) & claimed[:, None]
        hopeful = self.possible & ((shares != 0) | seen) & (supply > 0)[:, None]
        needs = needs * hopeful.any(axis=0)
        parties = [list(filter(None, (offer.vendor, offer.vendor.labeller))) for offer in offers]
        problem = {
            "needs": needs,
            "shares": shares,
            "supply": np.where(self.possible[:, needs > 0].any(axis=1), supply, 0),
            "have": np.minimum(self.tally.records, 10**15),
            "claimed": claimed,
            "population": [v.shelf.size if v.shelf and v.shelf.file.replace else np.inf for v, *_ in parties],
            "min_order": [max(party.terms.min_order for party in both) for both in parties],
            "max_order": [np.inf if offer.vendor.labeller else offer.largest_order(budget) for offer in offers],
            "fees": [sum(party.tariff.fee for party in both) * NANO for both in parties],
            "setup": [sum(party.tariff.setup for party in both) * NANO for both in parties],
            "slow": [any(party.slow for party in both) or len(both) > 1 for both in parties],
            "parallel": len({offer.vendor for offer in offers if offer.vendor.line}) > 1,
            "overlapping": self.state.intake.may_overlap(needs > 0),
        }
        return problem | {"costs": self._costs(problem)}

    def estimate(self, needs: np.ndarray, shares: np.ndarray | None = None) -> tuple[Estimate, np.ndarray]:
        """What filling `needs` would cost, and how many records of each cannot be had at any price."""
        problem, survey, vendors = self.problem(needs, shares), self.survey, self.state.vendors
        queries, hits, duplicates = map(np.array, zip(*map(self.history, self.offers), strict=True))
        history = queries, hits, duplicates
        stock = np.array([survey.stock[v] if survey.knows(v) else np.zeros(len(needs)) for v in vendors])
        counted = np.array([survey.knows(offer.vendor) for offer in self.offers])
        only_files = ~(self.possible & ~counted[:, None]).any(axis=0)
        can = np.where(
            only_files,
            np.minimum(problem["needs"], np.rint(stock.sum(axis=0) - survey.overlap(np.ones(len(vendors))))),
            problem["needs"],
        )
        found = estimate(**problem | {"needs": can}, history=history, seed=self.state.spec.seed)
        for _ in range(3 if len(survey.repeats[0]) else 0):  # each record bought twice is one more to buy
            planned = {
                offer.vendor: count for offer, count in zip(self.offers, found.queries, strict=True) if not offer.group
            }
            bought = np.nan_to_num([planned[v] / max(v.supply, 1) for v in vendors])
            more = np.where(only_files, np.minimum(can + survey.overlap(bought).round(), stock.sum(axis=0)), can)
            found = estimate(**problem | {"needs": more * (can > 0)}, history=history, seed=self.state.spec.seed)
        if np.isnan(found.cost):  # whatever the shares are, it takes one order
            smallest = np.minimum(problem["min_order"], problem["supply"])
            prices = smallest * problem["costs"] + problem["fees"] + problem["setup"]
            found = replace(found, low=max(found.low, prices[smallest > 0].min()))
        return found, np.minimum(needs - can + found.short, needs).astype(np.int64)

    def _costs(self, problem: dict[str, Any]) -> np.ndarray:
        """The price of a query. A volume discount counts as far as the likely purchase reaches it."""

        def mean(counts: np.ndarray) -> np.ndarray:
            return np.array([self._cost(offer, count) for offer, count in zip(self.offers, counts, strict=True)])

        next_one = mean(np.ones(len(self.offers)))
        if all(len(offer.vendor.prices.rates) == 1 for offer in self.offers):
            return next_one
        least = np.minimum(next_one, mean(np.clip(problem["supply"], 1, 1e12)))
        likely = np.nan_to_num(estimate(**problem, costs=least).queries, nan=problem["needs"].sum())
        return np.minimum(next_one, mean(np.maximum(likely, 1)))

    def _cost(self, offer: Offer, count: float) -> float:
        vendor, spec = offer.vendor, offer.vendor.origin.spec
        price = self._price(vendor, offer.group is not None, count) / vendor.reliability
        if not vendor.labeller or not spec:
            return price
        return price * spec.records_per_label + self._price(vendor.labeller, False, count) / vendor.labeller.reliability

    def _price(self, vendor: Vendor, targeted: bool, count: float) -> float:
        tariff = vendor.prices
        price = tariff.typical(vendor.bought, count, self.mean_size(vendor) if tariff.per_unit else 1)
        return price + vendor.metered + (tariff.premium * NANO if targeted else 0)

    def _possible(self, offer: Offer) -> np.ndarray:
        """The places that a record of this offer could count toward."""
        intake, origin = self.state.intake, offer.vendor.origin
        possible = [block.kinds is None or origin.kind in block.kinds for block in intake.blocks for _ in block.groups]
        possible += [name == origin.pool or name in intake.pool_rules for name in intake.pools]
        if not offer.group:
            return np.array(possible)
        return np.array(possible) & (np.arange(len(possible)) == self.state.targets[offer.group])

    def _claims(self, offer: Offer) -> np.ndarray | None:
        state, line, spec = self.state, offer.vendor.line, offer.vendor.origin.spec
        claims, targets = np.full(len(self.tally.names), np.nan), state.targets
        with blaming(f"[sources.{offer.vendor.origin.name}] shares"):
            if offer.group:
                claims[targets[offer.group]] = 1
            elif spec and isinstance(spec.shares, dict):
                places = {"".join(values.fold(group.name).split()): place for group, place in targets.items()}
                for name, share in spec.shares.items():
                    if (place := places.get("".join(values.fold(name).split()))) is None:
                        raise InputError(f'there is no group "{name}".{suggest(name, targets)}')
                    claims[place] = share
            elif line and spec and spec.shares is None and targets:
                said = line.call(line.source.shares, list(targets))
                claims[list(targets.values())] = np.nan if said is None else said
            if ((claims < 0) | (claims > 1)).any():
                raise InputError(f"{claims[(claims < 0) | (claims > 1)][0]} is not a chance from 0 to 1.")
        return None if np.isnan(claims).all() else claims
