"""What a vendor charges. Money here is in whole billionths."""

from dataclasses import dataclass, replace

import numpy as np

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import SourceSpec, Vendor
from acquire.core.errors import InputError
from acquire.core.money import PLACES, to_nanos


@dataclass(frozen=True)
class Tariff:
    """An order keeps the tariff it was placed under, so a later change of price cannot reach it."""

    starts: tuple[int, ...]  # how many records come before each tier
    rates: tuple[float, ...]  # whole for a record; any fraction for a unit of size
    per_unit: bool = False
    largest: float = 1  # the size past which a record costs no more
    premium: int = 0  # on each record
    fee: int = 0  # on each order
    setup: int = 0  # on the first order
    refunds: tuple[str, ...] = ()

    def costs(self, bought: int, count: int, sizes: np.ndarray | None = None) -> np.ndarray:
        """The price of each of the next `count` records; without `sizes`, the worst case."""
        if len(self.rates) == 1:
            rates = np.full(count, self.rates[0])
        else:
            rates = np.array(self.rates)[np.searchsorted(self.starts, bought + np.arange(count), "right") - 1]
        if self.per_unit:
            rates = np.rint(rates * (self.largest if sizes is None else np.minimum(sizes, self.largest)))
        return rates.astype(np.int64) + self.premium

    def worst_case(self, bought: int, count: int) -> int:
        """The most that an order of `count` can cost, with its fees."""
        size = self.largest if self.per_unit else 1
        each = (round(rate * size) * records for rate, records in self._spans(bought, count))
        return sum(each) + self.premium * count + self.fee + self.setup

    def typical(self, bought: int, count: float, size: float) -> float:
        """The mean price of the next `count` records, in money, without any premium."""
        rate = sum(rate * records for rate, records in self._spans(bought, int(count))) / int(count)
        return rate * size / 10**PLACES

    def tier(self, bought: int) -> int:
        return sum(bought >= start for start in self.starts)

    def _spans(self, bought: int, count: int) -> list[tuple[float, int]]:
        ends = (*self.starts[1:], bought + count)
        return [
            (rate, max(0, min(end, bought + count) - max(start, bought)))
            for rate, start, end in zip(self.rates, self.starts, ends, strict=True)
        ]


def label_tariff(price: str, terms: Vendor, measure: Measure, place: str) -> Tariff:
    return _tariff([(0, price)], terms, measure, place)


def source_tariff(price: str, source: SourceSpec, measure: Measure, place: str) -> Tariff:
    tariff = _tariff([(0, price), *((tier.after, tier.price) for tier in source.tiers)], source, measure, place)
    premium, per_unit = measure.price(source.premium or "0", f"{place} premium")
    if per_unit:
        raise InputError(f"{place} premium: give it for each record, since their sizes vary.")
    return replace(tariff, premium=to_nanos(premium), refunds=tuple(source.refunds))


def _tariff(prices: list[tuple[int, str]], terms: Vendor, measure: Measure, place: str) -> Tariff:
    amounts, per_unit = zip(*(measure.price(text, f"{place} price") for _, text in prices), strict=True)
    if len(set(per_unit)) > 1:
        raise InputError(f"{place} tiers: some prices are for each record and some for each unit. Use one way.")
    return Tariff(
        starts=tuple(start for start, _ in prices),
        rates=tuple(float(amount.scaleb(PLACES)) if per_unit[0] else to_nanos(amount) for amount in amounts),
        per_unit=per_unit[0],
        fee=to_nanos(terms.fee),
        setup=to_nanos(terms.setup),
    )
