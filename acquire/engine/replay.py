"""Brings a campaign's state up to date with its ledger."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from acquire.core.errors import InputError
from acquire.core.money import to_nanos
from acquire.engine.orders.vendor import MOST_SPELLS, Offer
from acquire.engine.state import State
from acquire.engine.stored import Stored
from acquire.ledger import versions
from acquire.ledger.entry import Entry, read_entries
from acquire.ledger.store import DUPLICATE, KEPT, OUTCOMES, Ledger
from acquire.records.columns import RECORD
from acquire.records.identity import OWNED
from acquire.records.intake import Batch, Origin
from acquire.records.keys import NOBODY


class Replay:
    """Counts again every usable record, under today's requirements."""

    def __init__(self, state: State) -> None:
        self.state, ledger = state, state.ledger
        self.entries = read_entries(ledger)
        self.reader = Stored(state)
        self.changed: list[tuple[np.ndarray, int]] = []  # records whose outcome an edit has changed
        self._money()
        self._orders()
        self._records()

    def save_changes(self, ledger: Ledger) -> None:
        """A bought record may have become validation data, or an id may have stopped being a duplicate."""
        changed = [(records, outcome) for records, outcome in self.changed if len(records)]
        for records, outcome in changed:
            ledger.rows(
                "UPDATE deliveries SET outcome = ? WHERE record IN (SELECT unnest(?))", outcome, records.tolist()
            )
        if changed:
            counts = ", ".join(f"count_if(outcome = {n}) AS {name}" for n, name in enumerate(OUTCOMES[:4]))
            ledger.rows(
                f"UPDATE orders SET {', '.join(f'{name} = counted.{name}' for name in OUTCOMES[:4])} "
                f'FROM (SELECT "order", {counts} FROM deliveries GROUP BY ALL) counted WHERE number = counted."order"'
            )

    def _money(self) -> None:
        state = self.state
        for source, amount in state.ledger.rows("SELECT source, sum(amount) FROM charges GROUP BY source"):
            state.spent += to_nanos(amount)
            if vendor := state.vendor(source):
                vendor.owed += to_nanos(amount)
        same = versions.unchanged_version(state.ledger, state.loaded, state.terms)
        if refusal := state.ledger.value("SELECT message FROM events WHERE event = 'refusal' AND version = ?", same):
            raise InputError(refusal)
        for name in state.ledger.rows(
            """SELECT source, "group" FROM events WHERE event = 'sold_out' AND version = ?""", same
        ):
            state.by_name[name].sold_out = True

    def _orders(self) -> None:
        state = self.state
        for entry in self.entries:
            state.committed += entry.reserved
            if entry.state == "open":
                state.open[entry.number] = entry
            if vendor := state.vendor(entry.source):
                vendor.bought += entry.paid
                vendor.owed += entry.reserved
                vendor.answered += entry.state == "delivered"
                vendor.lost += entry.state in ("in_doubt", "settled")
                vendor.started |= entry.state not in ("open", "refused") or entry.delivered > 0
            if offer := state.by_name.get((entry.source, entry.group)):
                offer.received += entry.delivered
                offer.cursor = entry.next_cursor or offer.cursor

    def _records(self) -> None:
        state, reader = self.state, self.reader
        spell_of, spells = self._spells()
        hits = np.zeros((len(spells) + 1, len(state.tally.names) + 1), np.int64)
        state.identity.keys.reserve(int(reader.usable.sum()))
        was_scoped = versions.last_terms(state.ledger).get("id_scope") == "source"
        for were_usable in (True, False) if state.intake.rules.scoped and not was_scoped else (True,):
            for origin, records, batch in self._batches(reader.usable if were_usable else reader.outcome == DUPLICATE):
                before = state.identity.admit(batch.marks, origin.number)
                counts = (before == NOBODY) | (were_usable & (before > OWNED))
                self.changed.append((records[~counts], DUPLICATE) if were_usable else (records[counts], KEPT))
                orders = reader.order[records]
                if origin.labelled_later:
                    places = reader.label_places(records)
                    counts &= places >= 0
                    orders = np.append(reader.labels["order"].to_numpy(), 0)[places]
                state.tally.count(batch.groups[counts], None if batch.sizes is None else batch.sizes[counts])
                np.add.at(hits, (spell_of[orders[counts], None], batch.groups[counts]), 1)
        for (offer, queries, duplicates), found in zip(spells, hits, strict=False):
            offer.remember(queries, np.minimum(found[:-1], queries - duplicates), duplicates)

    def _spells(self) -> tuple[np.ndarray, list[tuple[Offer, int, int]]]:
        """Each offer's orders in a few runs, from which a sampler can learn what it had learnt."""
        state, orders = self.state, defaultdict(list)
        by_labeller = {offer.vendor.labeller.name: offer for offer in state.offers if offer.vendor.labeller}
        for entry in self.entries:
            offer = by_labeller.get(entry.source) or state.by_name.get((entry.source, entry.group))
            if offer and entry.task != "candidates":
                orders[offer].append(entry)
        spell_of = np.full(len(self.entries), -1)
        spells: list[tuple[Offer, int, int]] = []
        for offer, entries in orders.items():
            step = len(entries) // MOST_SPELLS + 1
            for start in range(0, len(entries), step):
                run: list[Entry] = entries[start : start + step]
                spell_of[[entry.number for entry in run]] = len(spells)
                queries = sum(entry.delivered for entry in run)
                spells.append((offer, queries, sum(entry.duplicate for entry in run)))
        return spell_of, spells

    def _batches(self, wanted: np.ndarray) -> Iterator[tuple[Origin, np.ndarray, Batch]]:
        intake = self.state.intake
        generated = any(origin.kind == "synthetic" for origin in self.state.origins.values())
        columns = None if intake.rules.needs_content or generated or intake.data.media else list(intake.named_columns)
        for origin, table in self.reader.by_origin(wanted, columns):
            yield origin, table[RECORD].to_numpy(), intake.judge(table, origin)
