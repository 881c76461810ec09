"""One HTML page, with nothing to fetch and no script, for whoever answers for the budget."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import jinja2

from acquire.core.errors import InputError
from acquire.ledger.status import summarise
from acquire.ledger.store import Ledger, now, reading
from acquire.results import words

MOST_GROUPS = 120


def write_report(path: Path, out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm") or not out.parent.is_dir():
        raise InputError(f"{out} must be a .html file in a folder that exists.")
    with reading(path) as ledger:
        if not (status := summarise(ledger)):
            raise InputError("There is nothing to report yet. Run the campaign first.")
        points, plans = _points(ledger, status), _plans(ledger)
        charges = ledger.rows("SELECT reason, sum(amount) FROM charges GROUP BY reason ORDER BY 2 DESC")
    if status["state"] == "running":
        status |= {"state": "waiting", "reason": "The last run was cut off."}
    for plan in plans:
        after = [point for point in points if point["sizes"] == plan["after"]] or [
            p for p in points if p["round"] == plan["round"]
        ]
        plan["happened"] = after[-1] if after and plan["verdict"] == "buy" and plan["done"] else None
    chart = None
    if points:
        from acquire.results.curve_chart import draw_curve

        chart = draw_curve(points, plans, status)
    groups = sorted(status["groups"], key=lambda group: group["have"] / max(group["need"], 1))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("acquire.results", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(
        name=path.stem,
        made=now(),
        status=status,
        words=words,
        groups=groups[:MOST_GROUPS],
        sources=[
            _with_rates(source)
            for source in status["sources"]
            if source["queries"] or Decimal(source["spent"]) or source["labels"]
        ],
        charges=[(reason.replace("_", " "), str(amount)) for reason, amount in charges],
        plans=plans,
        chart=chart,
    )
    out.write_text(page, encoding="utf-8")


def _with_rates(source: dict[str, Any]) -> dict[str, Any]:
    useful = source["kept"] or source["labels"]
    return source | {
        "useful": useful,
        "amount": Decimal(source["spent"]),
        "each": words.roughly(str(Decimal(source["spent"]) / useful)) if useful else "\N{EN DASH}",
        "duplicate_rate": f"{source['duplicate'] / source['queries']:.1%}" if source["queries"] else "\N{EN DASH}",
    }


def _points(ledger: Ledger, status: dict[str, Any]) -> list[dict[str, Any]]:
    """The overall scores that still count, from the least data to the most."""
    rows = ledger.rows(
        "SELECT round, sizes, scores FROM trainings WHERE setting = ? AND scores IS NOT NULL", status.get("setting")
    )
    points = [{"round": number, "sizes": json.loads(sizes), **json.loads(scores)[0]} for number, sizes, scores in rows]
    return sorted(points, key=lambda point: sum(point["sizes"].values()))


def _plans(ledger: Ledger) -> list[dict[str, Any]]:
    plans = []
    for number, verdict, done, detail in ledger.rows("SELECT round, verdict, done, detail FROM plans ORDER BY plan"):
        quote = json.loads(detail)["quote"]
        after = {
            pool["pool"]: pool["have"] + pool["buy"] for pool in quote.get("pools", ()) if pool["have"] + pool["buy"]
        }
        if verdict in ("buy", "pilot", "counts") or quote["reason"]:
            plans.append({"round": number, "verdict": verdict, "done": done, "quote": quote, "after": after})
    return plans
