"""What labellers have been asked and have answered, as today's campaign file reads it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.spec import OWN_RECORDS
from acquire.core import values
from acquire.ledger.facts import Facts, OrderRow
from acquire.records.columns import folded
from acquire.records.labellers import LabellerRules
from acquire.records.rules import RecordRules

MOST_TRIES = 2  # for a record that comes back with neither an answer nor an error
CLEARED = "(cleared)"  # the answer that stands for a label that the user has taken out of their own file


class Answers:
    """The ledger's answers when this was made. Arrays have an entry for each row of `table`, oldest first."""

    def __init__(self, facts: Facts, rules: RecordRules, asked_earlier: Mapping[str, list[int]]) -> None:
        """`asked_earlier` has, by labeller, a record for each answer that an earlier campaign may yet pay for."""
        self.facts, self.rules, self.table, self.asked_earlier = facts, rules, facts.labels(), asked_earlier
        self.size, requests = facts.next_record, facts.label_requests()
        self._requests = {name: requests[name].to_numpy() for name in requests.column_names}
        self.record, self.order = self.table["record"].to_numpy(), self.table["order"].to_numpy()
        self.confidence = self.table["confidence"].to_numpy()  # NaN where none is stated
        self.labellers = list(rules.labellers.values())
        numbers = {labeller.name: number for number, labeller in enumerate(self.labellers)}
        self.labeller = np.array([numbers.get(order.source, -1) for order in facts.orders], int)[self.order]
        self.column = pa.array([order.label_column for order in facts.orders], pa.string()).take(self.order)
        self.label = np.full(len(self.table), None, object)  # None for an answer that is no vote
        for number in np.unique(self.labeller):
            rows = np.flatnonzero(self.labeller == number)
            texts = self.table["label"].take(rows)
            self.label[rows] = labels_in(texts, self.confidence[rows], self.labellers[number], rules)
        self.is_withdrawn = self._withdrawn()
        self.label[self.is_withdrawn] = None
        self.is_vote = np.not_equal(self.label, None)  # type: ignore[call-overload]

    @cached_property
    def is_for_todays_label(self) -> np.ndarray:
        return np.asarray(pc.equal(self.column, pa.scalar(self.rules.data.label, pa.string())).fill_null(False))

    def has_voted(self, labeller: LabellerRules) -> bool:
        return bool(self.is_vote[self.labeller == self.labellers.index(labeller)].any())

    def may_ask(self, labeller: LabellerRules, listing: str | None) -> np.ndarray:
        """For each record, how many more answers this labeller can be asked for.

        What may have been paid for is never asked again. A failure holds only for the `listing` that had it.
        """
        mine = self._orders_to(labeller)
        is_same = mine & self._of_orders([order.listing == listing for order in self.facts.orders])
        # An order that brought nothing shows a fault of the labeller's, unless it works and gives no reason.
        has_worked = bool(self._requests["answered"][mine].any())
        was_fair_try = self._of_orders([_was_fair_try(order, has_worked) for order in self.facts.orders])
        record, asked, answered, failed = (self._requests[key] for key in ("record", "asked", "answered", "failed"))
        tries = np.bincount(record[is_same & was_fair_try & (answered < asked)], minlength=self.size)
        left = labeller.spec.most_per_record - self.taken(labeller)
        left -= np.bincount(np.array(self.asked_earlier.get(labeller.name, []), int), minlength=self.size)
        left[tries >= MOST_TRIES] = 0
        left[record[is_same & failed]] = 0
        return left.clip(0)

    def is_awaited(self) -> np.ndarray:
        """For each record, whether any order for its label is open."""
        is_open = self._of_orders([order.state == "open" for order in self.facts.orders])
        return np.bincount(self._requests["record"][is_open], minlength=self.size) > 0

    def taken(self, labeller: LabellerRules, plan: int | None = None) -> np.ndarray:
        """For each record, the answers that this labeller has given or may be paid for: in all, or in one plan."""
        orders, requests, mine = self.facts.orders, self._requests, self._orders_to(labeller)
        if plan is not None:
            mine &= self._of_orders([order.plan == plan for order in orders])
        is_unsettled = self._of_orders([may_be_paid_in_full(order) for order in orders])
        counts = np.where(is_unsettled, np.maximum(requests["asked"], requests["answered"]), requests["answered"])
        return np.bincount(requests["record"][mine], counts[mine], self.size).astype(np.int64)

    def _withdrawn(self) -> np.ndarray:
        """The labels that the user's own file once had, and has no longer."""
        own = [labeller.source == OWN_RECORDS and labeller.spec.trusted for labeller in self.labellers]
        found = np.array(own, bool)[self.labeller] & self.is_for_todays_label
        newest_first = np.flatnonzero(found)[::-1]
        latest = newest_first[np.unique(self.record[newest_first], return_index=True)[1]]
        found[latest] = np.asarray(pc.equal(self.table["label"].take(latest), CLEARED))
        return found

    def _orders_to(self, labeller: LabellerRules) -> np.ndarray:
        wanted = labeller.name, self.rules.data.label
        return self._of_orders([(order.source, order.label_column) == wanted for order in self.facts.orders])

    def _of_orders(self, marks: list[bool]) -> np.ndarray:
        """A mark for each order, spread over the requests."""
        return np.array(marks, bool)[self._requests["order"]]


def labels_in(
    answers: pa.Array | pa.ChunkedArray, confidence: np.ndarray, labeller: LabellerRules, rules: RecordRules
) -> np.ndarray:
    """The label that each answer gives. None if it names no class, or is not sure enough."""
    distinct, ours = pc.unique(answers), folded(labeller.spec.values)
    labels = [ours.get(values.fold(text), text) for text in distinct.to_pylist()]
    if classes := rules.data.listed_classes:
        labels = [label and classes.named_by(label, ours) for label in labels]
    found = np.array(labels, object)[np.asarray(pc.index_in(answers, distinct), int)]
    found[confidence < labeller.threshold] = None
    if labeller.is_machine and labeller.threshold:
        found[np.isnan(confidence)] = None
    if labeller.spec.exclude:
        found[:] = None
    return found


def may_be_paid_in_full(order: OrderRow) -> bool:
    """Whether answers that it has not brought may be paid for all the same."""
    return order.state in ("open", "in_doubt") or (order.state == "settled" and order.paid > order.delivered)


def _was_fair_try(order: OrderRow, has_worked: bool) -> bool:
    return order.state == "delivered" and bool(order.delivered or (has_worked and not order.note))
