"""Takes records' content out of a ledger's bytes."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.ledger.access import TO_BE_REWRITTEN
from acquire.ledger.database import Ledger, now, quoted
from acquire.ledger.facts import EventRow, Outcome

ERASED_TEXT = "(erased)"
_NO_CONTENT = ("deliveries", "label_requests", "owned", "validation")  # what was paid for; the user's own columns
_MESSAGES = ("note", "message", "reason", "error")  # columns of free text, in whatever table
_DETAILS = ("runs", "plans")


def orders_with(ledger: Ledger, records: np.ndarray) -> set[int]:
    """Those that brought these records, or were sent them."""
    mine = "WHERE record IN (SELECT unnest($1::BIGINT[]))"
    sql = f'SELECT "order" FROM deliveries {mine} UNION SELECT "order" FROM label_requests {mine}'
    return {number for (number,) in ledger.rows(sql, records.tolist())}


def kept_replies(ledger: Ledger) -> Iterator[tuple[int, str, str]]:
    """Each one's row, its order's key and its text."""
    for row, key, raw in ledger.rows("SELECT rowid, order_id, raw FROM replies"):
        yield row, key, raw.decode(errors="replace")


def delete_records(ledger: Ledger, records: np.ndarray, marks: pa.Table, replies: Mapping[int, str]) -> None:
    """Delete every row that has one of their numbers, and the notes of their orders. The charges stay.

    Their bytes go when the ledger is next opened for writing. `replies` has what is left of each that held them.
    """
    given, mine = pa.table({"record": records}), "record IN (FROM given)"
    noted = sorted(orders_with(ledger, records))
    for name in _tables_with(ledger, "record"):
        ledger.execute_on(given, f"DELETE FROM {quoted(name)} WHERE {mine}")
    ledger.execute_on(given, f"UPDATE deliveries SET outcome = {Outcome.ERASED:d} WHERE {mine}")
    ledger.rows("UPDATE order_changes SET note = ? WHERE note != '' AND number IN ?::BIGINT[]", ERASED_TEXT, noted)
    for row, rest in replies.items():
        if rest:
            ledger.rows("INSERT INTO replies SELECT order_id, ? FROM replies WHERE rowid = ?", rest.encode(), row)
    ledger.rows("DELETE FROM replies WHERE rowid IN ?::BIGINT[]", list(replies))
    ledger.execute_on(marks, "INSERT INTO erased BY NAME FROM given")
    may_quote = json.dumps({"quote": None, "labellers": None})
    ledger.rows("UPDATE runs SET final_at = NULL, detail = json_merge_patch(detail, ?)", may_quote)
    ledger.database.execute("DELETE FROM summary; DROP TABLE IF EXISTS owned; DROP TABLE IF EXISTS validation")
    ledger.rows(f"CREATE TABLE {TO_BE_REWRITTEN} (_ BOOLEAN)")


def clear_messages(ledger: Ledger, mentions: Callable[[str], bool]) -> None:
    """A vendor's message, or a warning of ours, may quote a record."""

    def cleared(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleared(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cleared(item) for item in value]
        is_sentence = isinstance(value, str) and " " in value.strip()  # and not an amount, a state or a name
        return ERASED_TEXT if is_sentence and mentions(value) else value

    for column in _MESSAGES:
        for name in set(_tables_with(ledger, column)) - {"charges"}:  # whose reasons are words of ours
            _replace(ledger, name, column, lambda text: ERASED_TEXT if mentions(text) else text)
    for name in _DETAILS:
        _replace(ledger, name, "detail", lambda text: json.dumps(cleared(json.loads(text))))


def clear_cursors(ledger: Ledger, cursors: Collection[str]) -> None:
    """A cursor may be the id of the last record that came. These must be of no more use."""
    for name in ("cursor", "next_cursor"):
        ledger.rows(
            f"UPDATE order_changes SET terms = json_merge_patch(terms, ?) WHERE (terms ->> '{name}') IN ?::VARCHAR[]",
            json.dumps({name: json.dumps(ERASED_TEXT)}),
            list(cursors),
        )


def log(ledger: Ledger, version: int, message: str) -> None:
    ledger.append("events", [EventRow(now(), version, "", None, "erased", message)])


def save_unreached(ledger: Ledger, orders: Collection[int]) -> None:
    ledger.rows("DELETE FROM unreached_orders")
    ledger.rows("INSERT INTO unreached_orders SELECT unnest(?::INTEGER[])", sorted(orders))


def read_unreached(ledger: Ledger) -> set[int]:
    return {number for (number,) in ledger.rows("FROM unreached_orders")}


def _tables_with(ledger: Ledger, column: str) -> list[str]:
    sql = """
        SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE database_name = current_database() AND column_name = ?
    """
    return [name for (name,) in ledger.rows(sql, column) if name not in _NO_CONTENT]


def _replace(ledger: Ledger, table: str, column: str, change: Callable[[str], str]) -> None:
    for (text,) in ledger.rows(f"SELECT DISTINCT {column}::VARCHAR FROM {quoted(table)} WHERE {column} IS NOT NULL"):
        if (changed := change(text)) != text:
            ledger.rows(f"UPDATE {quoted(table)} SET {column} = ? WHERE {column}::VARCHAR = ?", changed, text)
