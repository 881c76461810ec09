"""Removes people for good, from the ledger and from every file that acquire wrote, and says what it could not reach."""

import shutil
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.terminal import counted
from acquire.corrections.mentions import Mentions, other_records
from acquire.corrections.people import People
from acquire.engine.scoring import manual
from acquire.engine.scoring.scores import cache_of
from acquire.ledger import erasure
from acquire.ledger.database import now
from acquire.ledger.facts import OrderRow, Outcome
from acquire.ledger.record_store import RECORD
from acquire.ledger.sent_log import SentLog
from acquire.records.erased import Marked
from acquire.records.open_ledger import OpenLedger
from acquire.records.rules import SourceRules
from acquire.training.scratch import remove_left_folders
from acquire.vendors.order_files import OrderFiles, Sweep


class Erasure:
    """Making one changes nothing."""

    def __init__(self, opened: OpenLedger, where: str) -> None:
        self.opened, self.ledger, self.orders = opened, opened.facts.ledger, opened.facts.orders
        self.people = people = People(opened.view, where)
        self.marks, clues = people.marks(), people.clues()
        self.known = Marked([self.marks], opened.view.rules.identity)
        self.mentions = Mentions(clues, self._names_of)
        # A message is no loss, so any text that only they had is enough to clear it.
        self.quotes = Mentions([*clues, *({column: text} for column, text in people.texts)], self._names_of)
        self.holding = erasure.orders_with(self.ledger, people.records)
        self.replies = self._replies_without_them()
        before = np.flatnonzero(opened.view.stored.outcome == Outcome.ERASED)
        self.files = OrderFiles(opened, np.concatenate([people.records, before]), self._is_erased)
        # An order that did not end in a delivery may have rows that the ledger has not.
        self.unfinished = [each for each in self.orders if each.task != "labels" and each.state != "delivered"]
        self.unreached_before = erasure.read_unreached(self.ledger)

    def found(self) -> dict[str, Any]:
        """What there is to erase. Unfinished orders are looked into only if nothing else is found."""
        people, waiting = self.people, 0
        if not people.rows and not self.replies:
            waiting = self.files.sweep(self.unfinished, only_look=True).rows
        return {
            "records": len(people.records),
            "owned": people.owned,
            "sources": people.sources,
            "replies": len(self.replies),
            "undelivered": waiting,
            "unreached": len(self.unreached_before),
        }

    def carry_out(self, found: dict[str, Any], was_owned: bool = False) -> dict[str, Any]:
        """The files go first, so that after a kill the same command finds the records again.

        With `was_owned`, they may have been trained on though no record of theirs is left.
        """
        opened, ledger, people = self.opened, self.ledger, self.people
        numbers = self.holding | self.unreached_before | {order.number for order in self.unfinished}
        sweep = self.files.sweep(self.orders[number] for number in sorted(numbers))
        if people.rows or was_owned:
            self._remove_training_files()
        cursors, needed = self._cursors()
        SentLog(opened.facts).replace_cursors(cursors, erasure.ERASED_TEXT)
        notes, began = self._notes(sweep, needed), now()
        with ledger.transaction():
            erasure.delete_records(ledger, people.records, self.marks, self.replies)
            erasure.clear_messages(ledger, self.quotes)
            erasure.clear_cursors(ledger, cursors)
            erasure.save_unreached(ledger, [order.number for order in sweep.unreached])
            erasure.log(ledger, opened.version.version, " ".join([f"Erased {what(found)}.", *notes]))
        SentLog(opened.facts).add_erasure(began)
        return {"notes": notes, "unreached": len(sweep.unreached)}

    def notes(self) -> list[str]:
        """What is worth knowing even where nothing was found."""
        kept = self.ledger.value("SELECT count(*) FROM replies") - len(self.replies)
        if kept and not all(self.people.asked):
            return [
                f"The table `replies` keeps {counted(kept, 'reply', 'replies')} that could not be read. "
                "Only a condition that gives a value, such as an id, can be looked for there."
            ]
        return []

    def _replies_without_them(self) -> dict[int, str]:
        """What is left of each kept reply that has them. One that was never read may be all there is of others."""
        keys = {self.orders[number].order_id for number in self.holding}
        for_several = {order.order_id for order in self.orders if order.task != "labels" and order.count > 1}
        left = {}
        for row, key, text in erasure.kept_replies(self.ledger):
            if key in keys:
                left[row] = ""
            elif self.mentions(text):
                left[row] = other_records(text, self.mentions) if key in for_several else ""
        return left

    def _names_of(self, column: str) -> list[str]:
        renamed = (pair for source in self.opened.view.rules.sources.values() for pair in source.spec.rename.items())
        return [column, *(theirs.rpartition(".")[2] for theirs, ours in renamed if values.find_column([ours], column))]

    def _is_erased(self, delivered: pa.Table, table: pa.Table, source: SourceRules) -> np.ndarray:
        found = self.known.among(delivered, table, source) | self.opened.view.is_erased(delivered, table, source)
        return found | self.people.fits(table, source) if self.people.can_be_asked_of(table) else found

    def _remove_training_files(self) -> None:
        remove_left_folders(cache_of(self.ledger.path))
        shutil.rmtree(cache_of(self.ledger.path).resolve(), ignore_errors=True)
        for pattern in ("*.csv", ".*"):
            for file in manual.folder_of(self.ledger.path).glob(pattern):
                if file.is_file() and file.name != manual.LIST:
                    file.unlink()

    def _cursors(self) -> tuple[set[str], list[OrderRow]]:
        """The cursors that name them and can go, and the orders whose cursor says where a source is to go on."""
        last = {(order.source, order.listing, order.target): order for order in self.orders if order.next_cursor}
        in_use = {order.next_cursor: order for order in last.values()}
        in_use |= {order.cursor: order for order in self.orders if order.state == "open"}
        every = {cursor for order in self.orders for cursor in (order.cursor, order.next_cursor) if cursor}
        counts = {str(order.received_before + more) for order in self.orders for more in (0, order.delivered)}
        theirs = set(filter(self.quotes, every - counts))
        return theirs - in_use.keys(), [order for cursor, order in in_use.items() if cursor in theirs]

    def _notes(self, sweep: Sweep, needed: list[OrderRow]) -> list[str]:
        notes = self.notes()
        for why in dict.fromkeys(sweep.unreached.values()):
            orders = counted(list(sweep.unreached.values()).count(why), "order")
            why = erasure.ERASED_TEXT if self.quotes(why) else why
            notes.append(f"What is kept for {orders} could not be reached, so run `acquire erase` again later. {why}")
        for name in dict.fromkeys(sweep.out_of_reach):
            notes.append(f"{name} was sent them to label, and may have kept them. Ask there.")
        for name in dict.fromkeys(order.source for order in needed):
            notes.append(f"The cursor of {name} names them. It stays, since without it records would be bought again.")
        for column in sorted(self.people.shared_addresses):
            notes.append(f"Another record has the same {column}, and stays. If it is theirs, erase by that column.")
        for column in self.people.unmarked_columns():
            notes.append(f"More records with that {column} may be bought, since it does not tell people apart.")
        for earlier in self.opened.view.owned.predecessors:
            if any(self._is_erased(rows.delivered, rows.table, rows.source).any() for rows in earlier.rows):
                notes.append(f"The earlier ledger {earlier.path} has them too. Erase them in that campaign.")
        if any(self.quotes(version.text) for version in self.opened.facts.versions):
            notes.append("The campaign file names them, or once did. The table `versions` keeps each of its texts.")
        if self.ledger.path.stat().st_nlink > 1:
            notes.append(f"{self.ledger.path.name} has a hard link elsewhere, which keeps them. Delete that name.")
        return notes


def erase(opened: OpenLedger, where: str, confirm: Callable[[dict[str, Any]], bool] | None) -> dict[str, Any]:
    planned = Erasure(opened, where)
    found = planned.found()
    is_new = any(found[key] for key in ("records", "owned", "replies", "undelivered"))
    if not is_new and not found["unreached"]:
        return found | {"erased": False, "notes": planned.notes()}
    if confirm and not confirm(found):
        return found | {"erased": False, "notes": []}
    return found | {"erased": True} | planned.carry_out(found)


def follow_earlier_erasures(opened: OpenLedger) -> list[str]:
    """Erase the very records that the campaigns that this one goes on from have erased. Returns the notes.

    Nobody confirms this, so a record that only shares a value with them stays.
    """
    view, stored = opened.view, opened.view.stored
    marks = [earlier.erased.filter(pc.is_null(earlier.erased["columns"])) for earlier in view.owned.predecessors]
    marked, records = Marked(marks, view.rules.identity), list[int]()
    for source, delivered, table in stored.scan_both(~np.isin(stored.outcome, (Outcome.IN_DOUBT, Outcome.ERASED))):
        records += table[RECORD].filter(marked.among(delivered, table, source)).to_pylist()
    planned = Erasure(opened, f"{RECORD} IN ({', '.join(map(str, records))})" if records else "false")
    notes: list[str] = planned.carry_out(planned.found(), was_owned=True)["notes"]
    return ["People whom an earlier campaign has erased are now erased here too.", *notes]


def what(found: dict[str, Any]) -> str:
    """For a sentence."""
    parts = []
    if found["sources"]:
        parts.append(f"{counted(found['records'] + found['owned'], 'record')} from {', '.join(found['sources'])}")
    if found["replies"]:
        parts.append(counted(found["replies"], "kept reply", "kept replies"))
    if found["undelivered"]:
        parts.append(f"{counted(found['undelivered'], 'row')} of unfinished orders")
    return " and ".join(parts) or "what an earlier erasure could not reach"
