"""The records of one source that have been bought and could still be sent for labels."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.engine.label_orders import LabelOrder
from acquire.ledger.facts import OrderRow, Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.open_ledger import OpenLedger
from acquire.records.rules import SourceRules

MOST_TRIES = 2  # for a record that comes back with neither a label nor an error


class Candidates:
    """They are kept in memory, so that an order for labels does not read the ledger."""

    def __init__(self, source: SourceRules, listing: str | None, opened: OpenLedger) -> None:
        """`listing` is the labeller's. A record that another labeller could not label may be sent to this one."""
        stored, orders = opened.view.stored, opened.facts.orders
        free, self.tries, answered = stored.usable, Counter[int](), set[tuple[OrderRow, int]]()
        asked: defaultdict[OrderRow, list[int]] = defaultdict(list)
        requests = opened.facts.label_requests()
        for record, number, labelled, failed in zip(*(column.to_pylist() for column in requests.columns), strict=True):
            if (order := orders[number]).origin != source.name:
                continue
            if order.state == "open":
                asked[order].append(record)
                answered.update([(order, record)] if labelled or failed else ())
            if order.label_column == opened.spec.data.label:
                is_same = order.listing == listing
                self.tries[record] += is_same and order.state == "delivered"
                may_be_paid = labelled or order.state == "open" or order.is_doubtful
                if may_be_paid or (failed and is_same) or self.tries[record] >= MOST_TRIES:
                    free[record] = False
        self.tables = [stored.table(free, source)]
        self.count = len(self.tables[0])
        labelled_by = stored.labels["order"].filter(stored.labels["usable"]).unique().to_pylist()
        self.has_labels = any(orders[number].origin == source.name for number in labelled_by)  # that can be used
        self.orders: dict[OrderRow, LabelOrder] = {}  # those that are open
        for order, records in asked.items():
            table = stored.table(np.isin(np.arange(len(free)), records) & (stored.outcome != Outcome.ERASED), source)
            places = pc.index_in(pa.array(records, pa.int64()), table[RECORD].combine_chunks())
            self.orders[order] = sent = LabelOrder(order, table.take(places.drop_null()), records)
            sent.awaited -= {record for record in records if (order, record) in answered}
            sent.unusable = {record for record in records if stored.outcome[record] > Outcome.SURPLUS}

    @property
    def table(self) -> pa.Table:
        self.tables = [values.concat([table for table in self.tables if len(table)] or self.tables[:1])]
        return self.tables[0]

    def add(self, table: pa.Table) -> None:
        self.tables.append(table)
        self.count += len(table)

    def take(self, rows: np.ndarray) -> pa.Table:
        """These rows of `table`, which then leave it."""
        table, rest = self.table, np.ones(self.count, bool)
        rest[rows] = False
        self.tables, self.count = [table.filter(rest)], self.count - len(rows)
        return table.take(rows)

    def ended(self, order: OrderRow) -> None:
        """Its unanswered records can be sent again, unless they may have been paid for."""
        if (sent := self.orders.pop(order, None)) and sent.awaited and order.state != "in_doubt":
            self.tries.update(sent.awaited if order.state == "delivered" else ())
            self.add(sent.only({record for record in sent.awaited - sent.unusable if self.tries[record] < MOST_TRIES}))
