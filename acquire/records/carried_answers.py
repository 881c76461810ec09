"""Gives records that await a label the answers that an earlier campaign bought for them, so that none is paid twice."""

import uuid
from collections import Counter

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

CARRIED = "carried over"  # the listing of the orders that bring them


def carry_answers(view: View, journal: Journal, version: int, start: int) -> None:
    """To the records from number `start`. What is still out, or in doubt, is not asked for again either.

    Each labeller's answers come as one order, which delivers nothing and costs nothing.
    """
    stored = view.stored
    labelled_later = [source.name for source in view.rules.sources.values() if source.spec.labelled_later]
    is_wanted = stored.usable & stored.is_from(*labelled_later) & (np.arange(len(stored.outcome)) >= start)
    if not is_wanted.any():
        return
    ours = _numbers([table for _, table in stored.scan(is_wanted)], "ours", view)
    for earlier in view.owned.predecessors:
        if not earlier.rows:
            continue
        theirs = _numbers([rows.table for rows in earlier.rows], "record", view)
        same = theirs.join(ours, "likeness", join_type="inner")
        for row in earlier.unanswered.join(same, "record", join_type="inner").to_pylist():
            name = earlier.todays_names.get(row["labeller"], row["labeller"])
            stored.asked_earlier[name] += [row["ours"]] * row["lacking"]
        answers = _not_yet_carried(earlier.answers.join(same, "record", join_type="inner").sort_by("row"), view)
        for labeller in sorted(answers["labeller"].unique().to_pylist()):
            given = answers.filter(answers["labeller"].to_numpy() == labeller)
            _book(given, earlier.todays_names.get(labeller, labeller), earlier, view, journal, version)
        if len(answers):
            journal.commit()
            stored.reload()
            view.is_behind = True


def _not_yet_carried(answers: pa.Table, view: View) -> pa.Table:
    """A record's answers only grow, so its first few are the ones that it has here."""
    here = view.stored.answers
    is_carried = np.array([order.listing == CARRIED for order in view.facts.orders], bool)[here.order]
    had = Counter(here.record[is_carried & here.is_for_todays_label].tolist())
    is_new = []
    for record in answers["ours"].to_pylist():
        had[record] -= 1
        is_new.append(had[record] < 0)
    return answers.filter(np.array(is_new, bool))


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
        listing=CARRIED,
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
