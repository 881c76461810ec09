"""What a purchase is likely to cost, and what a campaign that stops short would still take."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from acquire.core.errors import listed
from acquire.core.money import NANO, about, from_nanos
from acquire.engine.buying.market import Market
from acquire.engine.steps import Quote, Stop, StopReason


def blank_quote(market: Market, action: Any, **fields: Any) -> Quote:
    assumptions = list(market.rules.size.assumptions)
    return Quote(action, market.accounts.left, market.view.spec.currency, assumptions=assumptions, **fields)


def purchase_quote(
    market: Market, action: Any, missing: np.ndarray, without: Collection[str] = (), barred: Collection[str] = ()
) -> Quote:
    """For what is missing, less what the open orders are likely to bring."""
    spec, left = market.view.spec, market.accounts.left
    needs = np.ceil(market.in_records(missing) - market.on_order() - 1e-9).clip(0).astype(np.int64)
    awaited = [
        f"{spec.show(from_nanos(market.accounts.committed))} of open orders is counted on, and is not in this quote."
    ]
    warnings = awaited * bool(market.accounts.open)
    if not needs.any() or not market.options:
        return blank_quote(market, action, warnings=warnings)
    shares = market.likely_shares() if needs[market.counts.groups :].any() else None
    found, short = market.estimate(needs, shares, market.options_of(without))
    is_known, cost, high = math.isfinite(found.cost), found.cost, found.high
    sources: list[dict[str, Any]] = []
    stated = market.shares()[:, needs > 0]
    for option, queries, spend, row in zip(market.options, found.queries, found.spend, stated, strict=True):
        is_unknown, can_help = np.isnan(row).any(), row.any()
        untried = is_unknown and not market.history(option).queries
        # Without an estimate, any source that is open may be used.
        may_be_used = queries >= 0.5 or (market.supply(option) > 0 and (is_unknown or (not is_known and can_help)))
        if option.source.name not in without and may_be_used:
            counts = (
                {"queries": round(queries), "spend": about(spend)} if is_known else {"queries": None, "spend": None}
            )
            sources.append(
                {
                    "source": option.source.name,
                    "group": option.group_name,
                    **counts,
                    "known": not untried,
                    "slow": market.is_slow(option),
                }
            )
            # Until a meter has been read, it may come to its worst case.
            high += queries * sum(
                p.source.worst_metered - p.source.metered for p in option.parties if not p.source.account.metered
            )
    shown = [at for at in range(market.counts.groups) if at < market.counts.named or missing[at]]
    groups = [
        group
        | {"price": about(found.prices[at]) if is_known else None, "short": int(short[at])}
        | {"unproven": int(found.unproven[at])}
        | ({"need": int(group["have"] + missing[at])} if at >= market.counts.named else {})
        for at, group in zip(shown, market.counts.describe(shown), strict=True)
    ]
    reasons = []
    if lacking := [f"{group['short']:,} of {group['group']}" for group in groups if group["short"]]:
        reasons.append(f"The sources cannot supply enough. Short will be: {listed(lacking)}.{_own_limits(market)}")
    if (least := cost if is_known else found.low) > left * NANO * (1 + 1e-9):
        size = "about" if is_known else "at least"
        reasons.append(
            f"Finishing would cost {size} {spec.show(least)}, and the budget leaves {spec.show(from_nanos(left))}."
        )
    unproven = [f"{group['unproven']:,} of {group['group']}" for group in groups if group["unproven"]]
    if unproven and not np.isnan(stated).any(axis=1).all():  # it says nothing new where no source is known
        warnings.append(
            f"Beyond what the sources are known to hold, this needs {listed(unproven)}. "
            "If those of unknown shares lack them, it will end short."
        )
    if not is_known and (seen := needs * (found.unproven < needs - short)).any():
        part = market.estimate(seen, shares, market.options_of(without))[0]
        if math.isfinite(part.cost) and part.cost > found.low:
            (reasons if part.cost > left * NANO and not reasons else warnings).append(
                f"If the sources of unknown shares are like the others, the groups seen so far will alone cost about "
                f"{spec.show(part.cost)} ({spec.show(part.low)} to {spec.show(part.high)})."
            )
    if not is_known:
        warnings += market.values_that_came()
    if slow := sorted(
        name for name in without if name not in barred and market.is_slow(market.by_name[name].options[0])
    ):
        warnings.append(
            f"{listed(slow)} is not used: it takes time to deliver, and would save little. "
            "If the others prove dearer or run out, a new quote comes first."
        )
    sources.sort(key=lambda source: -float(source["spend"] or 0))
    costs = {"cost": cost, "cost_now": cost, "cost_low": found.low, "cost_high": high if is_known else math.inf}
    return blank_quote(market, action, **costs, sources=sources, groups=groups, short=reasons, warnings=warnings)


def shortfall(market: Market, reason: StopReason, why: str) -> Stop:
    """Says what the requirements lack, and about what finishing would cost."""
    show, missing = market.view.spec.show, market.missing({})
    quote = purchase_quote(market, "none", missing)
    groups = [group for group in quote.groups or market.counts.describe() if group["have"] < group["need"]]
    names = listed([f"{group['group']} has {group['have']:,.0f} of {group['need']:,}" for group in groups])
    sentences, beyond = [why, f"Short: {names}."], [group for group in groups if group.get("short")]
    is_unpriced = bool(beyond)
    if reason is StopReason.SUPPLY and any(source.closed for source in market.by_name.values()):
        sentences[0] = ""  # the status names the source that was set aside, which may well have the records
        beyond = []
    if quote.is_unknown:
        sentences += [
            f"Finishing would cost at least {show(quote.cost_low)}; some of these groups have not been seen yet."
        ]
    elif quote.cost:
        what = "Buying what is still on sale" if is_unpriced else "Finishing"
        low, high = show(quote.cost_low), show(quote.cost_high)
        sentences.append(f"{what} would cost about {show(quote.cost)}{f' ({low} to {high})' * (low != high)}.")
    if beyond:
        count = sum(group["short"] for group in beyond)
        sentences.append(
            f"{count:,} of the missing records cannot be had{_going_rate(market, beyond)}.{_own_limits(market)}"
        )
    if any(not group["have"] for group in groups):
        sentences += market.values_that_came()
    message = " ".join(filter(None, sentences))
    return Stop(
        reason,
        message,
        blank_quote(market, "none", reason=why, groups=quote.groups, short=[message]),
        None if is_unpriced else about(quote.cost),
    )


def _going_rate(market: Market, beyond: list[dict[str, Any]]) -> str:
    """What records that nobody sells any more would cost, at the rate paid for them so far."""
    bought = sum((history.hits for history in market.view.history.values()), np.zeros(len(market.counts.names)))
    found = bought[[market.counts.names.index(group["group"]) for group in beyond]]
    if not market.accounts.spent or not found.all():
        return ""
    cost = max([group["short"] for group in beyond] / found) * market.accounts.spent * NANO
    return f"; from another source like these they would cost about {market.view.spec.show(float(cost))}"


def _own_limits(market: Market) -> str:
    """Names the campaign's own caps and limits, which may be why the sources cannot supply more."""
    sources = market.view.spec.sources.items()
    found = [
        f"{name} has a {key}"
        for name, source in sources
        for key in ("cap", "limit")
        if getattr(source, key) is not None
    ]
    found += [f"{name} is excluded" for name, source in sources if source.exclude]
    return f" In the campaign file, {listed(found)}." if found else ""
