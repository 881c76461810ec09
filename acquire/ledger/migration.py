"""Writes a ledger of an earlier format anew in today's format."""

import ast
import json
import os
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.ledger.database import Ledger, create_tables, quoted, replacing
from acquire.ledger.record_store import RECORD, RecordStore

_COPY = """
    INSERT INTO charges BY NAME FROM old.charges;
    INSERT INTO deliveries BY NAME FROM old.deliveries;
    INSERT INTO label_requests BY NAME FROM old.label_requests;
    INSERT INTO replies BY NAME FROM old.replies;
    INSERT INTO events BY NAME FROM old.events;
    INSERT INTO plans BY NAME FROM old.plans;
    INSERT INTO trainings BY NAME SELECT *, 1 AS starts FROM old.trainings;

    INSERT INTO order_changes
    SELECT number, number, json_merge_patch(to_json(terms), '{"note": null, "number": null}'), note FROM (
        SELECT o.* EXCLUDE (kept, surplus, duplicate, rejected) REPLACE (reserved::VARCHAR AS reserved),
            coalesce(v.version, 1) AS version, -- a clock may have been set back
            coalesce(p.plan, 0) AS plan, NULL AS target, NULL AS listing,
            if(task = 'labels', coalesce(v.terms, (SELECT arg_min(terms, version) FROM old.versions)) ->> 'label', NULL)
                AS label_column,
            (sum(delivered) OVER (PARTITION BY source, "group" ORDER BY number) - delivered)::BIGINT AS received_before
        FROM old.orders o ASOF LEFT JOIN old.versions v ON placed_at >= saved_at
        ASOF LEFT JOIN old.plans p ON placed_at >= made_at
    ) terms;

    INSERT INTO labels BY NAME
    SELECT labels.* EXCLUDE (place), made_by = origin AS came_with_record, next_record
    FROM (SELECT *, rowid AS place FROM old.labels) labels JOIN old.orders ON labels."order" = number
    ASOF JOIN (SELECT "order", max(record) + 1 AS next_record FROM old.deliveries GROUP BY 1) d ON number > d."order"
    ORDER BY place;
"""
_NOT_DETAIL = ("budget", "places", "setting", "scale", "tracked", "manual")


def migrate(path: Path) -> None:
    with replacing(path) as database:
        copy_old(database, path)


def copy_old(database: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Fill an empty database from the ledger that is attached to it as `old`."""
    ((old_format, campaign),) = database.execute("SELECT format, campaign FROM old.meta").fetchall()
    create_tables(database, campaign)
    ledger = Ledger(database, path)
    {1: _from_format_1, 2: _from_format_2}[old_format](ledger)
    _decisions(ledger)


def _from_format_2(ledger: Ledger) -> None:
    """Its tables have only gained columns. The summary is left out, so that all that is derived is derived anew."""
    listed = "SELECT table_name FROM duckdb_tables() WHERE database_name = "
    todays = {name for (name,) in ledger.rows(f"{listed} current_database()")}
    for (name,) in ledger.rows(f"{listed} 'old' AND table_name NOT IN ('meta', 'summary')"):
        copy = "INSERT INTO {0} BY NAME FROM old.{0}" if name in todays else "CREATE TABLE {0} AS FROM old.{0}"
        ledger.rows(copy.format(quoted(name)))
    views = "SELECT sql FROM duckdb_views() WHERE database_name = 'old' AND view_name IN ('records', 'delivered')"
    for (definition,) in ledger.rows(views):
        ledger.rows(definition)


def _decisions(ledger: Ledger) -> None:
    """Formats 1 and 2 kept them as JSON keys: a purchase's in its own detail, and the layout in the last run's."""
    for version, made_at, text in ledger.rows("SELECT version, started_at, detail FROM runs ORDER BY run DESC LIMIT 1"):
        layout = json.loads(text).get("layout") or {}
        if any(layout.values()):
            lists = [layout.get(key, []) for key in ("groups", "noisy", "junk")]
            ledger.rows("INSERT INTO layouts VALUES (1, ?, ?, ?, ?, ?, 'As it stood.')", made_at, version, *lists)
            ledger.rows("UPDATE plans SET layout = 1")
    plans = [(plan, json.loads(text)) for plan, text in ledger.rows("SELECT plan, detail FROM plans ORDER BY plan")]
    # Their totals took in the owned records, which are all that the first purchase found in each pool.
    before: list[Any] = next((found for _, detail in plans if (found := (detail["quote"] or {}).get("pools"))), [])
    owned = {pool["pool"]: pool["have"] for pool in before}
    for plan, detail in plans:
        totals = {pool: max(count - owned.get(pool, 0), 0) for pool, count in detail["own"].items()}
        purpose = "score" if totals else "counts"
        cells = {
            "detail": json.dumps({"quote": detail["quote"]}),
            "purpose": "trial" if "trial" in detail else purpose,
            "pools": detail.get("pools", list(totals)),
            "pool_totals": json.dumps(totals),
            "group_totals": json.dumps(detail.get("cells", {})),
            "barred": detail.get("barred", []),
            "trial": detail.get("trial"),
            "ended": detail["ended"].lower() if "ended" in detail else None,
            "ended_in": detail.get("run"),
        }
        changes = ", ".join(f"{name} = ?" for name in cells)
        ledger.rows(f"UPDATE plans SET {changes} WHERE plan = ?", *cells.values(), plan)


def _from_format_1(ledger: Ledger) -> None:
    ledger.database.execute(_COPY)
    terms = {number: json.loads(text) for number, text in ledger.rows("SELECT version, terms FROM old.versions")}
    _versions_and_runs(ledger, terms)
    _records(ledger, terms)


def _versions_and_runs(ledger: Ledger, terms: dict[int, Any]) -> None:
    """The fingerprints of the model and of the files on sale now belong to a run, not to a version."""
    for number, saved_at, text in ledger.rows("SELECT version, saved_at, text FROM old.versions"):
        kept = {key: terms[number][key] for key in ("id", "id_scope", "media", "owned", "validation")}
        ledger.append("versions", [(number, saved_at, text, json.dumps(kept | {"currency": None, "quotas": []}))])
    for *run, detail in ledger.rows("FROM old.runs ORDER BY run"):
        was = terms[run[1]]
        files = {name: source["rows"] for name, source in was["sources"].items() if source["rows"]}
        inputs = {"model": was["model"], "metric": was["metric"], "files": files}
        detail = {key: value for key, value in json.loads(detail).items() if key not in _NOT_DETAIL}
        ledger.append("runs", [(*run, json.dumps(inputs), json.dumps(detail))])


def _records(ledger: Ledger, terms: dict[int, Any]) -> None:
    """Format 1 kept records after `rename`, which can be undone, and after `values`, which cannot."""
    store, readings = (
        RecordStore(ledger),
        ledger.rows("SELECT DISTINCT origin, version FROM latest_orders ORDER BY 2, 1"),
    )
    place = {reading: number for number, reading in enumerate(readings)}
    of_order = np.array(
        [place[row] for row in ledger.rows("SELECT origin, version FROM latest_orders ORDER BY number")]
    )
    names = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'old' AND starts_with(table_name, 'rows_')"
    order_of = ledger.table('SELECT "order" FROM deliveries ORDER BY record')["order"].to_numpy()
    for (name,) in ledger.rows(f"{names} ORDER BY table_name[6:]::INTEGER"):
        for batch in ledger.batches(f"FROM old.{name}"):
            which = of_order[order_of[batch[RECORD].to_numpy()]]
            for number in np.unique(which):
                origin, version = readings[number]
                rows = pa.table(batch.filter(which == number))
                rename, mapped, _ = ast.literal_eval(terms[version]["sources"][origin]["intake"])
                delivered = _as_delivered(rows.drop_columns(RECORD), rename, terms[version], ledger.path.parent)
                table, encoded = store.encode(origin, delivered, mapped or None)
                store.write(table, encoded.add_column(0, "record", rows[RECORD]))


def _as_delivered(rows: pa.Table, rename: dict[str, str], terms: dict[str, Any], folder: Path) -> pa.Table:
    if terms["media"] in rows.column_names:
        paths = [path and Path(path) for path in rows[terms["media"]].to_pylist()]
        near = [
            path and (os.path.relpath(path, folder) if path.is_relative_to(folder) else str(path)) for path in paths
        ]
        rows = rows.append_column("_media", pa.array(near, pa.string()))
        rows = rows.set_column(rows.column_names.index(terms["media"]), terms["media"], rows["_media"])
    names = [terms["label"] if name == "_withheld" else name for name in rows.column_names]
    theirs = {values.find_column(names, ours): their for their, ours in rename.items()}
    return rows.rename_columns([theirs.get(name, name) for name in names])
