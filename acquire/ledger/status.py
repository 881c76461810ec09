"""Progress and spend: from the ledger or, while a run holds it, from that run's snapshot."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from acquire.core.money import exact
from acquire.ledger.store import Ledger, RunInProgress, reading, writing

Status = dict[str, Any]
_COUNTS = ("queries", "kept", "surplus", "duplicate", "rejected", "in_doubt", "labels")
_SOURCES = """
    SELECT source, queries, kept, surplus, duplicate, rejected, labels,
        queries - kept - surplus - duplicate - rejected AS in_doubt,
        coalesce(spent, 0) AS spent, coalesce(committed, 0) AS committed
    FROM (
        SELECT source, min(number) AS first, sum(reserved) AS committed,
            sum(if(task = 'labels', 0, greatest(delivered, paid))) AS queries,
            sum(if(task = 'labels', delivered, 0)) AS labels,
            sum(kept) AS kept, sum(surplus) AS surplus, sum(duplicate) AS duplicate, sum(rejected) AS rejected
        FROM orders GROUP BY source
    ) FULL JOIN (SELECT source, sum(amount) AS spent FROM charges GROUP BY source) USING (source)
    ORDER BY first NULLS LAST
"""


def read_status(path: Path, before_any_run: Callable[[], Status]) -> Status:
    try:
        with reading(path) as ledger:
            status = summarise(ledger)
    except RunInProgress:
        with suppress(OSError, ValueError):
            status = json.loads(_snapshot(path).read_text())
            return status | {"state": "running", "reason": ""}
        return before_any_run() | {"state": "running"}
    if status and status["state"] == "running":
        status |= {"state": "waiting", "reason": "The last run was cut off. Run it again to resume."}
    return status or before_any_run()


@contextmanager
def writing_in_view(path: Path) -> Iterator[Ledger]:
    """The ledger for writing, with a snapshot beside it for as long as others cannot open it."""
    with ExitStack() as afterwards, writing(path) as ledger:
        afterwards.callback(_snapshot(path).unlink, missing_ok=True)
        write_snapshot(path, summarise(ledger))
        yield ledger


def summarise(ledger: Ledger) -> Status | None:
    last = ledger.rows(
        "SELECT state, reason, detail, have, text FROM runs JOIN versions USING (version), progress "
        "ORDER BY run DESC LIMIT 1"
    )
    if not last:
        return None
    state, reason, detail, have, text = last[0]
    doubts = ledger.value("SELECT count(*) FROM orders WHERE state = 'in_doubt'")
    return describe(state, reason, json.loads(detail), json.loads(have), ledger.dicts(_SOURCES)) | {
        "orders_in_doubt": doubts,
        "text": text,
    }


def describe(state: str, reason: str, detail: dict[str, Any], have: list[float], used: list[dict[str, Any]]) -> Status:
    """`detail` is what a run knows of its campaign, and `used` the sources that have had orders or charges."""
    sources = {name: {"source": name, "spent": 0, "committed": 0} for name in detail["sources"]}
    sources |= {source["source"]: source for source in used}
    places = [place | {"have": _number(amount)} for place, amount in zip(detail["places"], have, strict=True)]
    return {
        "state": state,
        "reason": reason,
        **{key: exact(sum(source[key] for source in used)) for key in ("spent", "committed")},
        "queries": sum(source["queries"] or 0 for source in used),
        "score": None,
        "groups": [place for place in places if "group" in place],
        "pools": [place for place in places if "pool" in place],
        "sources": [
            source
            | {key: source.get(key) or 0 for key in _COUNTS}
            | {key: exact(source[key]) for key in ("spent", "committed")}
            for source in sources.values()
        ],
        "orders_in_doubt": 0,
    } | {key: value for key, value in detail.items() if key not in ("sources", "places")}


def write_snapshot(path: Path, status: Status | None) -> None:
    draft = _snapshot(path).with_suffix(".new")
    with suppress(OSError):  # it is disposable; a full disk is reported by the ledger's own next write
        draft.write_text(json.dumps(status) if status else "")
        draft.replace(_snapshot(path))


def _snapshot(path: Path) -> Path:
    return path.with_suffix(".status.json")


def _number(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount
