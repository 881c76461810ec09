"""One HTML page, with nothing to fetch and no script, for whoever answers for the budget."""

from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from acquire.campaign.spec import CampaignFile
from acquire.core.errors import InputError
from acquire.core.money import NANO, exact, from_nanos
from acquire.core.terminal import counted
from acquire.ledger import access
from acquire.ledger.database import now
from acquire.records.open_ledger import OpenLedger, open_ledger
from acquire.reports import words

MOST_GROUPS, MOST_COLUMNS = 120, 8


def write_report(campaign: CampaignFile, status: dict[str, Any], out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm") or not out.parent.is_dir():
        raise InputError(f"{out} must be a .html file in a folder that exists.")
    with access.reading(campaign.ledger) as ledger, open_ledger(campaign, ledger) as opened:
        if not opened.facts.runs:
            raise InputError("There is nothing to report yet. Run the campaign first.")
        plans, images, charges = _plans(opened), {}, Counter[str]()
        for charge in opened.facts.charges:
            charges[charge.reason.replace("_", " ")] += charge.nanos
        if campaign.spec.goal:
            from acquire.reports import charts

            images = {
                name: charts.as_data_url(chart) for name, chart in charts.score_charts(opened, status, plans).items()
            }
        supplied, approvals = _supplied(opened), opened.facts.approvals()
    money, groups = (
        words.Amounts(status),
        sorted(status["groups"], key=lambda group: group["have"] / max(group["need"], 1)),
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("acquire.reports", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(
        name=campaign.ledger.stem,
        made=now(),
        status=status,
        words=words,
        money=money,
        counted=counted,
        groups=groups[:MOST_GROUPS],
        sources=[_with_rates(source, money) for source in words.source_rows(status)],
        charges=[(reason, exact(from_nanos(nanos))) for reason, nanos in charges.most_common()],
        supplied=supplied,
        plans=plans,
        approvals=approvals,
        images=images,
    )
    out.write_text(page, encoding="utf-8")


def _with_rates(source: dict[str, Any], money: words.Amounts) -> dict[str, Any]:
    useful = source.get("used", source["kept"] or source["labels"])
    return source | {
        "useful": useful,
        "amount": Decimal(source["spent"]),
        "each": money.roughly(str(Decimal(source["spent"]) / useful)) if useful else "\N{EN DASH}",
        "duplicate_rate": f"{source['duplicate'] / source['queries']:.1%}" if source["queries"] else "\N{EN DASH}",
    }


def _supplied(opened: OpenLedger) -> dict[str, Any] | None:
    """Each source's records of each group: the scarcest group first, and the source that supplied most of it."""
    counts, by_source = opened.view.counts, defaultdict[str, Any](int)
    for (source, _), history in opened.view.history.items():
        by_source[source] += history.hits[: counts.named]
    names = [name for name, hits in by_source.items() if hits.any()]
    if not names or counts.named < 2:
        return None
    hits = np.array([by_source[name] for name in names])
    lacked = counts.need[: counts.named] - (counts.have[: counts.named] - hits.sum(axis=0))
    scarcity = np.argsort(np.where(lacked > 0, hits.sum(axis=0) / lacked.clip(1), np.inf), kind="stable")[:MOST_GROUPS]
    shown = np.lexsort((-hits.sum(axis=1), -hits[:, scarcity[0]]))
    columns, rest = shown[:MOST_COLUMNS], shown[MOST_COLUMNS:]
    return {
        "sources": [names[at] for at in columns] + ["Others"] * bool(len(rest)),
        "rows": [
            (counts.names[group], [*hits[columns, group].tolist(), *[int(hits[rest, group].sum())] * bool(len(rest))])
            for group in scarcity
        ],
    }


def _plans(opened: OpenLedger) -> list[dict[str, Any]]:
    """Each purchase with its real spend, and each decision to stop. `after` is the score that the next started from."""
    plan_of, spent = {order.order_id: order.plan for order in opened.facts.orders}, Counter[int]()
    for charge in opened.facts.charges:
        spent[plan_of.get(charge.order_id or "", 0)] += charge.nanos
    plans: list[dict[str, Any]] = [
        vars(plan)
        | {"quote": plan.detail["quote"], "spent": exact(from_nanos(spent[plan.plan]))}
        | {"spent_before": sum(spent[number] for number in range(1, plan.plan)) * NANO}
        for plan in opened.facts.plans
    ]
    for plan, following in pairwise(plans):
        plan["after"] = following["quote"].get("score")
    return [plan for plan in plans if plan["verdict"] in ("buy", "pilot", "counts") or plan["quote"]["reason"]]
