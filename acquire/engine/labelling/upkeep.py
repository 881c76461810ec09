"""Brings the ledger up to date with the user's own records, and with what the answers come to. Nothing is spent."""

import threading
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.money import about
from acquire.engine.labelling.cards import LabellerCards
from acquire.engine.labelling.jobs import LabelJobs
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


def keep_consensus(opened: OpenLedger, jobs: LabelJobs) -> None:
    """Have the view, and so the counts, the training set and the export, follow the latest consensus."""
    opened.catch_up()
    labels, kept = jobs.now().consensus_table(), opened.facts.consensus()
    if not labels.cast(kept.schema).equals(kept):
        opened.journal.save_consensus(labels)
        opened.view.is_behind = True
        opened.catch_up()


def keep_findings(opened: OpenLedger, jobs: LabelJobs) -> dict[str, Any]:
    """Also list the answers that are very likely wrong. Returns what the status says of the labels."""
    keep_consensus(opened, jobs)
    job = jobs.now()
    cards = LabellerCards(job)
    opened.journal.save_answer_doubts(cards.answers_doubts())
    found: dict[str, Any] = {"labellers": cards.describe(), "labelled_by": job.labelled_by()}
    if opened.spec.buys_validation:
        found["validation"] = {"records": len(opened.view.stored.validation or ()), "cost": about(job.validation_cost)}
    if opened.spec.wants_right_labels:
        opened.journal.save_label_doubts(cards.vendors_doubts())
        found |= {key: value for key, value in asdict(job.standing()).items() if key != "warnings"}
    return found


def _has_labels(opened: OpenLedger, source: str) -> bool:
    stored, label = opened.view.stored, opened.spec.data.label or ""
    return any(values.find_column(table.names, label) for table in stored.store.tables if table.origin == source)


def _is_labelled(table: pa.Table, opened: OpenLedger) -> np.ndarray:
    """A class may be called "N/A", which is otherwise a mark for no label."""
    is_labelled, classes = has_value(table, WITHHELD), opened.spec.data.classes
    if classes and WITHHELD in table.column_names:
        is_labelled |= np.isin(np.asarray(values.as_text(table[WITHHELD]).fill_null("")), list(classes))
    return is_labelled
