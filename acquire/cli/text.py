"""Quotes and statuses as a person reads them: the answer first."""

from typing import Any

from acquire.core.terminal import printable, table
from acquire.results import words
from acquire.results.words import money, plural, roughly

MOST_ROWS = 25


def status_text(status: dict[str, Any]) -> str:
    lead = [words.verdict(status), *words.score_lines(status), status["reason"], *status.get("warnings", ())]
    if doubts := status["orders_in_doubt"]:
        lead.append(f"{plural(doubts, 'order')} in doubt, at full price until `acquire reconcile` sees an invoice.")
    if status.get("edited"):
        lead.append("The campaign file has been edited since. `acquire run` applies the change.")
    groups = sorted(status["groups"], key=lambda group: min(group["have"] / max(group["need"], 1), 1))
    used = [source for source in status["sources"] if source["queries"] or source["labels"] or float(source["spent"])]
    counts = [
        key
        for key in ("queries", "kept", "surplus", "duplicate", "rejected", "in_doubt", "labels")
        if any(s[key] for s in used)
    ]
    return _paragraphs(
        lead,
        _table(
            ["Group", "Have", "Need"],
            [(g["group"], f"{g['have']:,.0f}", f"{g['need']:,} {g.get('unit', '')}".strip()) for g in groups],
        ),
        _table(["Pool", "Records"], [(pool["pool"], f"{pool['have']:,}") for pool in status["pools"]]),
        _table(
            ["Source", *(key.replace("_", " ").capitalize() for key in counts), "Spent"],
            [
                (s["source"], *(f"{s[key]:,}" for key in counts), money(s["spent"]))
                for s in sorted(used, key=lambda s: -float(s["spent"]))
            ],
        ),
    )


def quote_text(quote: dict[str, Any], brief: bool = False) -> str:
    lead = [*_headline(quote), *words.score_lines(quote), *quote["short"], *quote.get("warnings", ())]
    if quote["action"] == "none" and quote.get("best_score"):
        low, middle, high = quote["best_score"]
        lead.append(
            f"The best {quote['metric']} that the budget is likely to buy: {middle:.4g} ({low:.4g} to {high:.4g})."
        )
    lead += [f"Assumed: {assumption}" for assumption in quote["assumptions"]]
    if brief:
        return _paragraphs(lead)
    sources = [(_offer(source), f"{source['queries']:,}", roughly(source["spend"])) for source in quote["sources"]]
    rounds = [
        (
            each["round"],
            words.purchase(each),
            ", ".join(f"{_offer(s)} {s['queries']:,}" for s in each["sources"][:3])
            + ", ..." * (len(each["sources"]) > 3),
            roughly(each["cost"]),
            words.chance(each["chance"]),
        )
        for each in quote.get("rounds", ())
    ]
    alternatives = [
        (
            each["only"],
            f"{each['buy']:,}" if each["cost"] else "not enough",
            roughly(each["cost"]) if each["cost"] else "",
            words.chance(each["chance"]),
        )
        for each in quote.get("alternatives", ())
    ]
    return _paragraphs(
        lead,
        _table(["Round", "If not yet met, buy", "Queries", "Cost", "Met by then"], rounds, left=3),
        [] if rounds else _table(["Source", "Queries", "Spend"], sources),
        _table(
            ["Group", "Have", "Need", "One more costs"],
            [(g["group"], f"{g['have']:,}", f"{g['need']:,}", roughly(g["price"])) for g in words.dearest(quote, 10)],
        ),
        _table(["Buying only", "Records now", "Likely total", "Chance"], alternatives),
    )


def _headline(quote: dict[str, Any]) -> list[str]:
    likely = f"{roughly(quote['cost_low'])} to {roughly(quote['cost_high'])}"
    if quote["action"] == "none":
        return ["Nothing would be bought." if quote["short"] else "Nothing needs buying: the goal is met."]
    if quote["action"] == "measure":
        return [
            f"Train on {plural(len(quote['trainings']), 'subset')} first: {roughly(quote['cost'])}.",
            quote["reason"],
        ]
    lead = f"Buy {'a pilot of ' * (quote['action'] == 'pilot')}{words.purchase(quote)}"
    if quote["cost"] is None:
        return [
            f"{lead}: at least {roughly(quote['cost_low'])}. The cost is unknown until the sources' shares are learnt.",
            quote["reason"],
        ]
    if quote["action"] != "buy" or "rounds" not in quote:
        is_sure = quote["cost_low"] == quote["cost_high"]
        cost = roughly(quote["cost"]) if is_sure else f"about {roughly(quote['cost'])} (90% range {likely})"
        return [f"{lead}: {cost}.", quote["reason"]]
    rounds = plural(quote["rounds_left"], "round")
    goal = f"{quote['target']:g} {quote['metric']}" + " and every group's target" * bool(quote["group_scores"])
    return [
        f"{lead} now: {roughly(quote['cost_now'])}.",
        f"Chance of {goal} within {rounds}: {words.chance(quote['chance'])}. Likely total: {likely}.",
        quote["reason"],
    ]


def _offer(source: dict[str, Any]) -> str:
    return source["source"] + (f" ({source['group']})" if source["group"] else "")


def _table(header: list[str], rows: list[tuple[Any, ...]], left: int = 1) -> list[str]:
    rest = [f"and {len(rows) - MOST_ROWS:,} more; --json gives them all"] * (len(rows) > MOST_ROWS)
    return [table(header, rows[:MOST_ROWS], left), *rest] if rows else []


def _paragraphs(*paragraphs: list[str]) -> str:
    return printable("\n\n".join("\n".join(dict.fromkeys(filter(None, lines))) for lines in paragraphs if lines))
