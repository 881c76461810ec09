"""Sentences that the terminal and the report share."""

from decimal import Decimal
from typing import Any

from acquire.core.money import show


def money(text: str) -> str:
    """An exact amount."""
    return show(Decimal(text))


def roughly(text: str | None) -> str:
    """An estimate."""
    return "unknown" if text is None else show(float(text))


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def chance(value: float | None) -> str:
    """Never quite 0% or 100%, since no forecast is that sure."""
    if value is None:
        return "unknown"
    return "over 99%" if value > 0.99 else "under 1%" if value < 0.01 else f"{value:.0%}"


def score(found: dict[str, Any]) -> str:
    band = found.get("score_interval")
    interval = f"90% interval {band[0]:.4g} to {band[1]:.4g}" if band else "no interval given"
    return f"{found['score']:.4g} ({interval})"


def score_lines(found: dict[str, Any]) -> list[str]:
    """Today's scores beside their targets, from a quote or a status."""
    scores = [found, *found.get("group_scores", ())]
    return [
        f"{each.get('group') or found['metric'].capitalize()}: {score(each)}, target {each['target']:g}."
        for each in scores
        if each.get("score") is not None and each.get("target") is not None
    ]


def verdict(status: dict[str, Any]) -> str:
    lead = {"met": "Goal met", "short": "Stopped short", "waiting": "Waiting", "running": "Running", "new": "Not begun"}
    committed = f" {money(status['committed'])} more is committed." if Decimal(status["committed"]) else ""
    spend = f"{money(status['spent'])} of {money(status['budget'])}"
    return f"{lead[status['state']]}: {spend} spent on {plural(status['queries'], 'query', 'queries')}.{committed}"


def purchase(quote: dict[str, Any]) -> str:
    """What a quote buys now."""
    pools = [
        f"{pool['amount'] or format(pool['buy'], ',')} of {pool['pool']}"
        for pool in quote.get("pools", ())
        if pool["buy"]
    ]
    if pools:
        return " and ".join(filter(None, [", ".join(pools[:-1]), pools[-1]]))
    missing = [group for group in quote["groups"] if group["have"] < group["need"]]
    return f"what {plural(len(missing), 'group')} still {'lacks' if len(missing) == 1 else 'lack'}"


def dearest(quote: dict[str, Any], most: int) -> list[dict[str, Any]]:
    """The groups that make the bill."""
    priced = [group for group in quote["groups"] if float(group["price"] or 0) and not group["short"]]
    return sorted(priced, key=lambda group: -float(group["price"]))[:most]


def filled(status: dict[str, Any]) -> str:
    full = sum(group["have"] >= group["need"] for group in status["groups"])
    return f"{full:,} of {plural(len(status['groups']), 'group')} filled."
