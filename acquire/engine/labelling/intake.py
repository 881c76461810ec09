"""Takes the user's own unlabelled records into the ledger. Nothing is spent."""

import threading
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.ledger.record_store import RECORD
from acquire.records.columns import WITHHELD, has_value
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.connect import Sellers


def take_in_own_records(opened: OpenLedger, sellers: Sellers) -> None:
    """The new rows of `[data] unlabelled` come as free orders, and so do any labels that they have already."""
    if not (source := next((each for each in sellers.sources if each.rules.is_own), None)):
        return
    dispatcher = OrderDispatcher(opened, sellers, threading.Event(), lambda _: None)
    while order := dispatcher.price(source.options[0], source.supply, 0):
        dispatcher.place([order], None)
    opened.catch_up()
    stored, (labeller,) = opened.view.stored, (each for each in sellers.labellers if each.rules.source == source.name)
    unasked = stored.usable & stored.is_from(source.name) & (stored.answers.may_ask(labeller.rules, None) > 0)
    for _, table in list(stored.scan(unasked)) if _has_labels(opened, source.name) else []:
        table = table.filter(_is_labelled(table, opened))
        while len(table) and (order := dispatcher.price(labeller.option, len(table), 0, table)):
            labels = pa.table({RECORD: table[RECORD], "label": table[WITHHELD]})[: order.count]
            dispatcher.place([replace(order, labels=("owned", labels))], None)
            table = table[order.count :]
    opened.catch_up()


def _has_labels(opened: OpenLedger, source: str) -> bool:
    stored, label = opened.view.stored, opened.spec.data.label or ""
    return any(values.find_column(table.names, label) for table in stored.store.tables if table.origin == source)


def _is_labelled(table: pa.Table, opened: OpenLedger) -> np.ndarray:
    """A class may be called "N/A", which is otherwise a mark for no label."""
    is_labelled, classes = has_value(table, WITHHELD), opened.spec.data.classes
    if classes and WITHHELD in table.column_names:
        is_labelled |= np.isin(np.asarray(values.as_text(table[WITHHELD]).fill_null("")), list(classes))
    return is_labelled
