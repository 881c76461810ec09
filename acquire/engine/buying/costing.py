"""What filling a need would cost, and from where: by the quota planner, or by the sampler that would do the buying."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acquire.core.money import about
from acquire.engine.buying.market import Market, Need
from acquire.engine.buying.quota_plan import QuotaPlan
from acquire.strategies.quotas.forecast import forecast
from acquire.strategies.quotas.problem import Plan, Seller
from acquire.strategies.quotas.programme import cheapest
from acquire.strategies.quotas.steps import without_waiting
from acquire.vendors.live_source import LiveSource, OrderOption

FAR_DEARER = 1.1


@dataclass(frozen=True)
class Costing:
    """Where no source is known to have some group, the cost is NaN, and `low` is a floor."""

    cost: float
    low: float
    high: float
    sources: list[dict[str, Any]]  # as a quote lists them
    prices: np.ndarray  # of one more record of each group and pool
    short: np.ndarray  # its records that cannot be had at any price
    unproven: np.ndarray  # and those that only sources of unknown shares could have
    slow: list[LiveSource] = field(default_factory=list)  # that are waited for
    at_once: float = math.inf  # the cost without them
    of_groups_seen: "Costing | None" = None  # where the cost is unknown


def cost_of(market: Market, need: Need, barred: Collection[str]) -> Costing | None:
    """It is None if the open orders are likely to bring all that is needed."""
    if not market.calls_for_plan(need, barred):
        return _by_sampler(market, need, _closed(market, barred, used=()))
    planned = QuotaPlan.for_need(market, need, barred)
    plan, slow = planned.whole_plan, planned.slow_sources(planned.whole_plan)
    if not plan.billed.any() and not plan.short.any() and market.accounts.open:
        return None
    used = [source for source, billed in zip(market.sources, plan.billed, strict=True) if billed]
    if not planned.has_seen_every_group():
        found = _by_sampler(market, need, _closed(market, barred, used)) or _by_planner(market, planned, plan)
    else:
        found = _by_planner(market, planned, plan)
        if planned.is_for_sampler(plan):
            # The sampler's estimate is the finer, but does not know that a targeted order would end a run of bad luck.
            closed = _closed(market, barred, used) | {option for option in market.options if option.group}
            sampled = _by_sampler(market, need, closed)
            found = sampled if sampled and sampled.cost <= FAR_DEARER * found.cost else found
    return replace(found, slow=slow, at_once=_at_once(market, need, barred, planned) if slow else math.inf)


def _closed(market: Market, barred: Collection[str], used: Collection[LiveSource]) -> set[OrderOption]:
    """The options that a sampler's estimate leaves out: the slow and the targeted, unless their source is `used`."""
    special = {option for option in market.options if option.group or market.is_slow(option)}
    return {option for option in special if option.source not in used} | market.options_of(barred)


def _at_once(market: Market, need: Need, barred: Collection[str], planned: QuotaPlan) -> float:
    """What the quote would be if there were no slow source; inf unless it is known that it could buy as much."""
    plan = cheapest(planned.quotas, without_waiting(planned.sellers))
    if plan.short.sum() > planned.whole_plan.short.sum() + 0.5:
        return math.inf
    slow = {option.source.name for option in market.options if market.is_slow(option)}
    found = cost_of(market, need, {*barred, *slow})
    if not found:
        return 0
    return math.inf if found.unproven.any() else found.cost


def _by_planner(market: Market, planned: QuotaPlan, plan: Plan) -> Costing:
    likely = forecast(planned.quotas, planned.sellers, plan, market.view.spec.seed)
    ordered = planned.as_ordered(plan)
    spares, plan = ordered.cost - plan.cost, ordered
    sources, cost, high = [], likely.cost + spares, likely.high + spares
    # What luck adds to the plan falls on the sources that have more to sell.
    has_more = plan.billed + 1 < [seller.supply for seller in planned.sellers]
    flexible = plan.spend[has_more].sum()
    scale = np.where(has_more, max(1 + (cost - plan.cost) / flexible, 0) if flexible else 1, 1)
    for at, (offer, seller) in enumerate(zip(planned.offers, planned.sellers, strict=True)):
        is_learnt = seller.shares is not None and math.isfinite(seller.evidence)
        if plan.billed[at] or (is_learnt and seller.supply and not seller.is_slow):
            is_known = bool(offer.seen or offer.is_shown.any() or plan.targeted[at].any())
            row = _row(
                market,
                offer.blind,
                min(plan.billed[at] * scale[at], seller.supply),
                plan.spend[at] * scale[at],
                is_known,
            )
            if lines := planned.lines(at, np.ceil(plan.targeted[at] - 1e-6)):
                row["lines"] = [{"group": group.name, "queries": count} for group, count in lines]
                row["group"] = lines[0][0].name if len(lines) == 1 and not plan.blind[at] else None
            sources.append(row)
            high += plan.billed[at] * _unread_meter(offer.blind)
    quotas, indices = planned.quotas, planned.cells.indices
    prices, short, unproven = np.zeros((3, len(market.counts.names)))
    prices[indices] = quotas.members @ (plan.used * plan.cell_prices) / np.maximum(quotas.members @ plan.used, 1e-9)
    short[indices] = np.ceil(plan.short - 1e-3)
    if (shown := planned.sellers_as_shown()) is not None:
        unproven[indices] = np.ceil(cheapest(quotas, list(map(_without_terms, shown))).short - plan.short - 1e-3).clip(
            0
        )
    prices[indices] *= ~(short[indices] + unproven[indices] > 0)
    return Costing(cost, likely.low, high, sources, np.where(short > 0, np.inf, prices), short, unproven)


def _by_sampler(market: Market, need: Need, closed: Collection[OrderOption]) -> Costing | None:
    needs = np.ceil(market.in_records(need.missing) - market.on_order() - 1e-9).clip(0).astype(np.int64)
    if not needs.any() or not market.options:
        return None
    shares = market.likely_shares() if needs[market.counts.groups :].any() else None
    found, short = market.estimate(needs, shares, closed)
    is_known, high, sources = math.isfinite(found.cost), found.high, []
    stated = market.shares()[:, needs > 0]
    for option, queries, spend, row in zip(market.options, found.queries, found.spend, stated, strict=True):
        is_learnt = np.isnan(row).any()
        # Without an estimate, any source that is open may be used.
        may_be_used = market.supply(option) > 0 and (is_learnt or (not is_known and row.any()))
        if option not in closed and (queries >= 0.5 or may_be_used):
            sources.append(_row(market, option, queries, spend, bool(not is_learnt or market.history(option).queries)))
            high += queries * _unread_meter(option)
    # That a group is unproven says nothing new where no source is known.
    unproven = np.zeros_like(needs) if np.isnan(stated).any(axis=1).all() else found.unproven
    costing = Costing(found.cost, found.low, high if is_known else math.inf, sources, found.prices, short, unproven)
    if not is_known and (seen := np.where(found.unproven < needs - short, needs, 0)).any():
        part = market.estimate(seen, shares, closed)[0]
        if math.isfinite(part.cost) and part.cost > found.low:
            return replace(costing, of_groups_seen=replace(costing, cost=part.cost, low=part.low, high=part.high))
    return costing


def _row(market: Market, option: OrderOption, queries: float, spend: float, is_known: bool) -> dict[str, Any]:
    return {
        "source": option.source.name,
        "group": option.group_name,
        "queries": round(queries) if math.isfinite(queries) else None,
        "spend": about(spend),
        "known": is_known,
        "slow": market.is_slow(option),
    }


def _unread_meter(option: OrderOption) -> float:
    """What a record may cost beyond its likely price: until a meter has been read, it may come to its worst case."""
    sellers = [party.source for party in option.parties]
    return sum(seller.worst_metered - seller.metered for seller in sellers if not seller.account.metered)


def _without_terms(seller: Seller) -> Seller:
    return replace(seller, tiers=seller.tiers[:1], fee=0, setup=0, min_order=1)
