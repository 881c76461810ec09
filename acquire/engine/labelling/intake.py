"""Keeps the ledger's copy of `[data] unlabelled` the same as the user's file. Nothing is spent."""

import threading
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.hashing import mix
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.ledger.facts import Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.answers import CLEARED
from acquire.records.columns import CONTENT, WITHHELD, has_value, visible, with_column
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.connect import Sellers
from acquire.vendors.files import FileStock, occurrence
from acquire.vendors.live_source import LiveLabeller

GONE = "it is no longer in [data] unlabelled"


def take_in_own_records(opened: OpenLedger, sellers: Sellers) -> None:
    """New rows come as free orders, and so do the labels that rows have already."""
    if not (source := next((each for each in sellers.sources if each.rules.is_own), None)):
        return
    assert source.file
    dispatcher = OrderDispatcher(opened, sellers, threading.Event(), lambda _: None)
    last = opened.facts.runs[-1].inputs["files"].get(source.name) if opened.facts.runs else None
    if last == source.file.file.dataset.fingerprint and not source.supply:
        return
    if source.account.delivered:
        _follow_edits(opened, source.file.whole)
    while order := dispatcher.price(source.options[0], source.supply, 0):
        dispatcher.place([order], None)
    opened.catch_up()
    (labeller,) = (each for each in sellers.labellers if each.rules.source == source.name)
    for table in _with_new_labels(opened, labeller):
        while len(table) and (order := dispatcher.price(labeller.option, len(table), 0, table)):
            labels = pa.table({RECORD: table[RECORD], "label": table[WITHHELD]})[: order.count]
            dispatcher.place([replace(order, labels=("owned", labels))], None)
            table = table[order.count :]
    opened.catch_up()


def _follow_edits(opened: OpenLedger, stock: FileStock) -> None:
    """An edited row keeps its answers. One that was removed is rejected, so that nothing more is spent on it."""
    stored, rejected = opened.view.stored, opened.facts.rejected
    held = stored.scan_both(stored.outcome != Outcome.ERASED, only=stock.source)
    old, old_keys, old_cells = _described(((delivered, table) for _, delivered, table in held), stock)
    if not len(old):
        return
    new, new_keys, new_cells = _described(stock.tables(whole=True), stock)
    _, in_old, in_new = np.intersect1d(old_keys, new_keys, return_indices=True)
    records, is_edited = old[RECORD].to_numpy(), old_cells[in_old] != new_cells[in_new]
    if is_edited.any():
        edited = opened.view.rules.with_media(new.take(in_new[is_edited]), stock.source)
        opened.journal.replace_records(stock.source.name, records[in_old[is_edited]], edited)
    gone = [record for record in np.delete(records, in_old).tolist() if record not in rejected]
    back = [record for record in records[in_old].tolist() if rejected.get(record) == GONE]
    opened.journal.review([*gone, *back], [*[GONE] * len(gone), *[None] * len(back)])
    opened.view.is_behind = True


def _described(
    batches: Iterable[tuple[pa.Table, pa.Table]], stock: FileStock
) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    """The rows as they are in the file, what tells each from the others, and a hash of its cells."""
    rows, prints, cells = [], [np.zeros(0, np.uint64)], [np.zeros(0, np.uint64)]
    for delivered, table in batches:
        rows.append(delivered)
        prints.append(stock.fingerprints(stock.view.rules.evaluate(table, stock.source)))
        cells.append(hash_rows(delivered, visible(delivered).column_names))
        if CONTENT in table.column_names:
            cells[-1] ^= hash_rows(table, [CONTENT])
    keys = np.concatenate(prints)
    return values.concat(rows), keys ^ mix(occurrence(keys), 1), np.concatenate(cells)


def _with_new_labels(opened: OpenLedger, labeller: LiveLabeller) -> list[pa.Table]:
    """The records whose label in the file is not the one that the ledger last had from it."""
    stored, data, source = opened.view.stored, opened.spec.data, opened.view.rules.sources[labeller.origin]
    answers, found = stored.answers, []
    mine = answers.table.filter(answers.labeller == answers.labellers.index(labeller.rules))
    known = dict(zip(mine["record"].to_pylist(), mine["label"].to_pylist(), strict=True))
    for _, table in stored.scan(stored.usable, whole=False, only=source):
        if WITHHELD in table.column_names:
            texts = values.as_text(table[WITHHELD]).to_pylist()
            # A class may be called "N/A", which is otherwise a mark for no label.
            is_labelled = has_value(table, WITHHELD) | np.array([text in data.classes for text in texts], bool)
            labels = [text if has_one else CLEARED for text, has_one in zip(texts, is_labelled, strict=True)]
            records = table[RECORD].to_pylist()
            is_new = [known.get(record, CLEARED) != label for record, label in zip(records, labels, strict=True)]
            found.append(
                with_column(table, WITHHELD, pa.array(labels, pa.string())).filter(pa.array(is_new, pa.bool_()))
            )
    return found
