"""What the next step would buy, and what it is likely to cost."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acquire.core import units
from acquire.core.money import about, exact, from_nanos, show
from acquire.engine.sourcing.market import NANO, Market

Quote = dict[str, Any]


@dataclass
class Step:
    action: str  # measure, pilot, buy (a round), counts or none
    quote: Quote
    own: np.ndarray | None = None  # records to have in each pool afterwards
    subsets: list[tuple[int, ...]] = field(default_factory=list)


def blank_quote(market: Market, action: str, reason: str = "") -> Quote:
    state = market.state
    return {
        "action": action,
        "reason": reason,
        "cost": "0.00",
        "cost_low": "0.00",
        "cost_high": "0.00",
        "chance": None,
        "budget_left": exact(from_nanos(state.left)),
        "sources": [],
        "groups": [],
        "short": [],
        "assumptions": list(state.intake.measure.assumptions),
    }


def purchase_quote(market: Market, action: str, more: np.ndarray | None = None, counts: bool = True) -> Quote:
    """For what the requirements lack, and `more` records of each pool."""
    state, groups = market.state, market.tally.groups
    needs = np.append(
        market.missing()[:groups] * counts, np.zeros(len(state.intake.pools)) if more is None else more
    ).astype(np.int64)
    if not needs.any():
        return blank_quote(market, action)
    found, short = market.estimate(needs, None if more is None else market.likely_shares())
    sources = [
        {"source": offer.vendor.name, "group": offer.group_name, "queries": round(queries), "spend": about(spend)}
        for offer, queries, spend in zip(market.offers, found.queries, found.spend, strict=True)
        if math.isfinite(found.cost) and queries >= 0.5
    ]
    places = zip(state.tally.places[:groups], market.tally.have, found.prices, short, strict=False)
    quote: Quote = blank_quote(market, action) | {
        "cost": about(found.cost),
        "cost_low": about(found.low),
        "cost_high": about(found.high),
        "sources": sorted(sources, key=lambda source: -float(source["spend"] or 0)),
        "groups": [
            place
            | {"have": int(have), "price": about(price) if math.isfinite(found.cost) else None, "short": int(lacking)}
            for place, have, price, lacking in places
        ],
    }
    if lacking := [f"{group['short']:,} of {group['group']}" for group in quote["groups"] if group["short"]]:
        quote["short"].append(
            f"The sources cannot supply enough. Short will be: {listed(lacking)}.{own_limits(market)}"
        )
    least = found.cost if math.isfinite(found.cost) else found.low
    if least > state.left * NANO * (1 + 1e-9):
        size = "about" if math.isfinite(found.cost) else "at least"
        quote["short"].append(
            f"Finishing would cost {size} {show(least)}, and the budget leaves {show(from_nanos(state.left))}."
        )
    return quote


def own_limits(market: Market) -> str:
    """Names the campaign's own caps and limits, which may be why the sources cannot supply more."""
    sources = market.state.spec.sources.items()
    found = [
        f"{name} has a {key}"
        for name, source in sources
        for key in ("cap", "limit")
        if getattr(source, key) is not None
    ]
    return f" In the campaign file, {listed(found)}." if found else ""


def amount(market: Market, records: float, place: int) -> str | None:
    """Records of a pool, in the campaign's own unit."""
    unit = market.state.intake.measure.unit
    return unit and units.show(records * market.mean_size(place=place), unit)


def listed(items: list[str], most: int = 6) -> str:
    return "; ".join(items[:most]) + (f"; and {len(items) - most:,} more" if len(items) > most else "")
