"""Gives records that await a label the answers that an earlier campaign bought for them, so that none is paid twice."""

import uuid

import numpy as np
import pyarrow as pa

from acquire.campaign.prices import PriceList
from acquire.campaign.spec import LabellerSpec
from acquire.core import values
from acquire.ledger.database import now
from acquire.ledger.facts import OrderRow
from acquire.ledger.journal import Journal
from acquire.ledger.record_store import RECORD
from acquire.records.earlier import EarlierCampaign
from acquire.records.labellers import LabellerRules
from acquire.records.predecessors import likeness
from acquire.records.view import View


def carry_answers(view: View, journal: Journal, version: int, start: int) -> bool:
    """To the records from number `start` that nobody was asked about here. Returns whether there were any.

    Each labeller's answers come as one order, which delivers nothing and costs nothing.
    """
    stored, has_carried = view.stored, False
    is_new = stored.usable & stored.is_unlabelled & (np.arange(len(stored.outcome)) >= start)
    is_new[view.facts.label_requests()["record"].to_numpy()] = False
    for earlier in view.owned.predecessors:
        if len(earlier.answers) and is_new.any():
            ours = _numbers([table for _, table in stored.scan(is_new)], "ours", view)
            theirs = _numbers([rows.table for rows in earlier.rows], "record", view)
            answers = earlier.answers.join(
                theirs.join(ours, "likeness", join_type="inner"), "record", join_type="inner"
            )
            for labeller in sorted(answers["labeller"].unique().to_pylist()):
                given = answers.filter(answers["labeller"].to_numpy() == labeller).sort_by("row")
                _book(given, earlier.todays_names.get(labeller, labeller), earlier, view, journal, version)
            is_new[answers["ours"].to_numpy()] = False
            has_carried |= bool(len(answers))
    return has_carried


def _numbers(tables: list[pa.Table], name: str, view: View) -> pa.Table:
    """Of records that are alike, the first stands for all."""
    both = values.concat(
        pa.table({name: table[RECORD], "likeness": likeness(table, view.rules.identity).view(np.int64)})
        for table in tables
    ).sort_by(name)
    hashes, first = np.unique(both["likeness"].to_numpy(), return_index=True)
    return both.take(first[hashes != 0])


def _book(answers: pa.Table, name: str, earlier: EarlierCampaign, view: View, journal: Journal, version: int) -> None:
    view.rules.labellers.setdefault(name, LabellerRules(name, LabellerSpec(), None, is_gone=True))
    order = OrderRow(
        number=len(view.facts.orders),
        order_id=uuid.uuid4().hex,
        version=version,
        round=0,
        plan=0,
        placed_at=now(),
        source=name,
        origin=name,
        kind="labelled",
        pool="",
        task="labels",
        group=None,
        target=None,
        listing=None,
        label_column=view.spec.data.label,
        count=len(answers),
        state="delivered",
        cursor="null",
        prices=PriceList(starts=(0,), rates=(0,)),
        bought_before=0,
        received_before=0,
        note=f"Paid for in {earlier.path.name}.",
    )
    journal.order(order)
    for row in answers.to_pylist():
        journal.add("label_requests", row["ours"], order.number)
        answer = row["label"], row["confidence"], row["accepted"], name, False, view.facts.next_record, row["worker"]
        journal.add("labels", row["ours"], order.number, *answer)
