"""Decides when a source is sold out, or has failed so often that it is set aside."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from acquire.core.errors import listed
from acquire.engine.orders.label_request import NewAnswers
from acquire.ledger.facts import OrderRow, Outcome
from acquire.records.open_ledger import OpenLedger
from acquire.sources.base import Delivery
from acquire.vendors.connector_thread import FIRST_PAUSE, LONGEST_PAUSE, Answer, Reply
from acquire.vendors.live_source import LiveLabeller, OrderOption, Seller

EMPTY_REPLIES, EXPLAINED_EMPTY_REPLIES = 4, 2
FAILURES, FAILURES_OF_A_PROVEN_SOURCE = 4, 8
LONGEST_PAUSE_IN_DOUBT = 60  # seconds, for a source that has never delivered: each further try may be booked too
REPEATS = 50
REPEATS_FOR_EACH_NEW = 5  # the last record of a small stock takes about as many draws as the stock has records
FIRST_ANSWERS = 50  # a labeller none of whose first answers can be used is set aside after this many
ANSWERS_AFTER_FAILURE = 5  # in an order to one that has only failed: each may be booked in doubt, and never asked again
LONG_PAUSE = 10  # seconds, past which the user is told what is waited for
CANCELLED = "its order was cancelled. To order from it again, run with --reopen"


def close_from_facts(sources: list[Seller], opened: OpenLedger) -> None:
    """Sold out holds until the campaign file is edited, and cancelled until the source is reopened."""
    by_name = {source.name: source for source in sources}
    for event in opened.facts.events:
        if (source := by_name.get(event.source)) and event.event in ("cancelled", "reopened"):
            source.closed = f"{CANCELLED} {source.origin}" if event.event == "cancelled" else ""
        if source and event.event in ("sold_out", "reopened") and event.version == opened.version.version:
            for option in source.every_option:
                if event.event == "reopened" or event.group == option.name:
                    option.sold_out = event.event == "sold_out"
    for source in sources:
        entry = opened.spec.sources.get(source.origin) or opened.spec.labellers[source.origin]
        if entry.exclude or {source.name, source.origin} & set(opened.campaign.without):
            source.limit = 0


class SourceHealth:
    """Each count is of events in a row."""

    def __init__(self, opened: OpenLedger, say: Callable[[str], None]) -> None:
        self.opened, self.view, self.say = opened, opened.view, say
        self.empties, self.repeats, self.owned = Counter[OrderOption](), Counter[OrderOption](), Counter[OrderOption]()
        self.failing_since: dict[Seller, float] = {}
        self.failed_with = Counter[Seller]()  # the orders before this number were under way at the last failure
        answers = self.view.stored.answers
        self.have_voted = {labeller.name for labeller in answers.labellers if answers.has_voted(labeller)}
        self.unusable: defaultdict[Seller, list[NewAnswers]] = defaultdict(list)  # of those that have not
        self.known_to_pause = set[Seller]()
        self.changes = 0  # how often the options or their worth have changed

    def delivered(self, option: OrderOption, order: OrderRow, delivery: Delivery) -> None:
        source = option.source
        self.changes += bool(source.failures)
        source.failures = 0
        is_fault_of_records = order.task == "labels" and source.account.delivered and not delivery.note
        if order.delivered or is_fault_of_records:
            self.empties[option] = 0
        elif not self._is_out_of_turn(option, order):
            self.empties[option] += 1
        self.failing_since.pop(source, None)
        if order.note and self.empties[option] >= EXPLAINED_EMPTY_REPLIES and source.connector:
            self.set_aside(source, f"its last orders brought nothing that can be used: {order.note[:300]}")
        elif delivery.sold_out or (self.empties[option] >= EMPTY_REPLIES and (source.connector or source.file)):
            self._came_to_the_end(option, order)

    def received(self, option: OrderOption, outcomes: np.ndarray) -> None:
        """A source that only repeats itself has ended. A run of records that were owned before is no sign of that."""
        is_owned, is_repeat = outcomes == Outcome.OWNED_BEFORE, outcomes == Outcome.DUPLICATE
        for counter, marked in ((self.repeats, is_repeat), (self.owned, is_owned)):
            counter[option] = counter[option] + int(marked.sum()) if (is_owned | is_repeat).all() else 0
        history = self.view.history[option.source.name, option.target]
        held = sum(map(len, self.view.owned.batches.values()))
        most = max(REPEATS, REPEATS_FOR_EACH_NEW * (history.queries - history.duplicates))
        if self.repeats[option] >= most or self.owned[option] >= held + REPEATS:
            count = self.repeats[option] + self.owned[option]
            self.say(f"{option.source.name} is taken to be sold out: its last {count:,} records were duplicates.")
            self._sold_out(option)

    def largest_order(self, labeller: LiveLabeller) -> float:
        """Its first orders are small, where that costs no fee or wait."""
        if labeller.name in self.have_voted or not labeller.connector or labeller.is_slow or labeller.price_list.fee:
            return math.inf
        return max(ANSWERS_AFTER_FAILURE if labeller.failures else FIRST_ANSWERS, labeller.terms.min_order)

    def answered(self, labeller: LiveLabeller, new: NewAnswers, has_vote: bool) -> None:
        """A labeller none of whose answers can be used is soon stopped. An edit may yet make them count."""
        if has_vote:
            self.have_voted.add(labeller.name)
        if labeller.name in self.have_voted or labeller.closed:
            return
        self.unusable[labeller].append(new)
        rules, confidence = labeller.rules, np.concatenate([each.confidence for each in self.unusable[labeller]])
        is_on_trial = labeller.connector and (not rules.source or self.view.spec.sources[rules.source].trial)
        if rules.is_machine and rules.threshold and np.isnan(confidence).all():
            self.set_aside(labeller, "its labels come with no confidence, so none can reach the threshold")
        elif len(confidence) < FIRST_ANSWERS or not is_on_trial:
            return
        elif (confidence < rules.threshold).any():
            self.set_aside(
                labeller,
                f"none of its {len(confidence):,} labels has reached threshold = {rules.threshold:g}; the surest had "
                f"{np.nanmax(confidence):g}. Lower the threshold and they will count, or set trial = false to go on",
            )
        else:
            said = Counter(text[:40] for each in self.unusable[labeller] for text in each.texts.to_pylist())
            commonest = listed([f'"{text}"' for text, _ in said.most_common(3)])
            self.set_aside(
                labeller,
                f"none of its {len(confidence):,} answers names a class. It has said {commonest}. "
                "List such words under [data], or map them with the labeller's `values`, and those answers will count",
            )

    def tell_of_pauses(self, sources: list[Seller]) -> None:
        for source in sources:
            if source.pause > LONG_PAUSE and source not in self.known_to_pause:
                self.known_to_pause.add(source)
                self.say(f"{source.name} is busy or limits its rate, so its next call waits {source.pause:,.0f} s.")

    def failed(self, option: OrderOption, order: OrderRow, reply: Reply, note: str) -> None:
        """Orders that were under way together fail as one."""
        source, connector = option.source, option.source.connector
        if reply.answer is Answer.SOLD_OUT or not connector:
            return self._came_to_the_end(option, order)
        if source.closed:
            return
        if order.number >= self.failed_with[source] or not source.failures:
            source.failures += 1
            self.failed_with[source] = len(self.opened.facts.orders)
        self.changes += 1
        waited = time.monotonic() - self.failing_since.setdefault(source, time.monotonic())
        if source.account.delivered:  # refusals are free, so an outage of a source that has worked is sat out
            is_costly = reply.answer is Answer.UNKNOWN and source.failures >= FAILURES_OF_A_PROVEN_SOURCE
            has_failed = is_costly or (source.failures >= FAILURES and waited > source.terms.patience)
        else:
            has_failed = source.failures >= FAILURES
        is_worth_waiting = source.account.delivered or reply.answer is not Answer.UNKNOWN
        if reply.last_answer in (Answer.REFUSED_FOR_GOOD, Answer.NOT_YET):
            self.set_aside(source, f"it answered: {note[:300]}")
        elif source.pause > (LONGEST_PAUSE if is_worth_waiting else LONGEST_PAUSE_IN_DOUBT):
            self.set_aside(source, f"it asked not to be called for {source.pause:,.0f} seconds: {note[:300]}")
        elif has_failed:
            self.set_aside(source, f"{source.failures} orders in a row failed, the last with: {note[:300]}")
        else:
            connector.pause(min(FIRST_PAUSE * 3 ** (source.failures - 1), source.terms.patience / 4))

    def set_aside(self, source: Seller, why: str) -> None:
        source.closed = why = why.rstrip(".")
        self.say(f"{source.name} is set aside: {why}")
        self._event(source.name, None, "set_aside", why)

    def _came_to_the_end(self, option: OrderOption, order: OrderRow) -> None:
        if not self._is_out_of_turn(option, order):
            self._sold_out(option)

    def _is_out_of_turn(self, option: OrderOption, order: OrderRow) -> bool:
        """If records before this order's are still to be had, they are bought one order at a time from now on."""
        if option.source.is_slow or option.source.is_labeller or order.received_before <= option.received:
            return False
        option.is_by_offset = False
        return True

    def _sold_out(self, option: OrderOption) -> None:
        if option.sold_out:
            return
        option.sold_out = True
        self._event(option.source.name, option.name, "sold_out", "")

    def _event(self, source: str, group: str | None, event: str, message: str) -> None:
        self.changes += 1
        self.opened.journal.event(self.opened.version.version, source, group, event, message)
