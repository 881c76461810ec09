"""Decides when a vendor is sold out, or has failed so often that it is set aside."""

from collections import Counter
from collections.abc import Callable

from acquire.engine.orders.vendor import Offer, Vendor
from acquire.engine.state import State
from acquire.ledger.entry import Entry
from acquire.ledger.journal import Journal
from acquire.ledger.store import now

EMPTY_REPLIES = 4
FAILURES, FAILURES_OF_A_PROVEN_VENDOR = 4, 8
REJECTED_RECORDS = REPEATS = 50
ENOUGH_TO_SEE_COLUMNS = 20  # a vendor may leave out a field that is empty
REPEATS_FOR_EACH_NEW = 5  # the last record of a small stock takes about as many draws as the stock has records


class Standing:
    """Each count is of events in a row."""

    def __init__(self, state: State, journal: Journal, say: Callable[[str], None]) -> None:
        self.state, self.journal, self.say = state, journal, say
        self.rejected: Counter[Vendor] = Counter()
        self.repeats: Counter[Offer] = Counter()
        self.changes = 0  # how often the offers or their worth have changed

    def delivered(self, offer: Offer, entry: Entry, is_last: bool) -> None:
        vendor = offer.vendor
        vendor.answered += 1
        vendor.failures, offer.empties = 0, 0 if entry.delivered else offer.empties + 1
        if is_last or offer.empties >= EMPTY_REPLIES:
            self._sold_out(offer)
        self.rejected[vendor] = self.rejected[vendor] + entry.rejected if entry.rejected == entry.delivered else 0
        if vendor.line and self.rejected[vendor] >= REJECTED_RECORDS:
            why = "they lack an id, a label or a size, or fail [data] accept"
            self.set_aside(vendor, f"its last {self.rejected[vendor]} records were all rejected: {why}")

    def inspect(self, offer: Offer, entry: Entry, columns: list[str]) -> None:
        """Stop paying a connector for records that cannot count."""
        vendor, intake = offer.vendor, self.state.intake
        self.repeats[offer] = self.repeats[offer] + entry.duplicate if entry.duplicate == entry.delivered else 0
        new = sum(queries - duplicates for queries, _, duplicates in offer.spells)
        if self.repeats[offer] >= max(REPEATS, REPEATS_FOR_EACH_NEW * new):
            self.say(
                f"{vendor.name} is taken to be sold out: its last {self.repeats[offer]:,} records were duplicates."
            )
            self._sold_out(offer)
        vendor.columns.update(columns, filter(None, [intake.data.label]))
        absent = intake.absent_columns(vendor.columns)
        if (
            all(absent)
            and not intake.pools
            and offer.received >= ENOUGH_TO_SEE_COLUMNS
            and not self._has_counted(offer)
        ):
            self.set_aside(vendor, f'its records have no column "{absent[0]}". If it has another name, use `rename`')

    def _has_counted(self, offer: Offer) -> bool:
        return any(hits.any() for _, hits, _ in offer.spells)

    def failed(self, offer: Offer, sold_out: bool, note: str) -> None:
        vendor = offer.vendor
        if sold_out:
            return self._sold_out(offer)
        vendor.failures += 1
        if vendor.failures >= (FAILURES_OF_A_PROVEN_VENDOR if offer.received else FAILURES):
            self.set_aside(vendor, f"{vendor.failures} orders in a row failed, the last with: {note[:300]}")

    def doubted(self, entry: Entry) -> None:
        if vendor := self.state.vendor(entry.source):
            vendor.lost += 1
            self.changes += 1
        self.say(f"Order {entry.order_id} to {entry.source} is in doubt, and booked at full price. {entry.note[:300]}")

    def set_aside(self, vendor: Vendor, why: str) -> None:
        vendor.aside = why = why.rstrip(".")
        self.say(f"{vendor.name} is set aside: {why}")
        self._event(vendor.name, None, "set_aside", why)

    def _sold_out(self, offer: Offer) -> None:
        offer.sold_out = True
        self._event(offer.vendor.name, offer.group_name, "sold_out", "")

    def _event(self, source: str, group: str | None, event: str, message: str) -> None:
        self.changes += 1
        self.journal.line("events", now(), self.state.version, source, group, event, message)
