"""One run of a campaign, from its ledger to the next place where it can stop."""

import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from acquire.campaign.spec import Loaded
from acquire.core.errors import AcquireError
from acquire.core.money import about, from_nanos, to_nanos
from acquire.engine.buying import Buyer
from acquire.engine.course import Course
from acquire.engine.current import CurrentModel
from acquire.engine.desk import Desk, Receipt
from acquire.engine.labelling import Labelling
from acquire.engine.quote import Quote, Step, ceiling
from acquire.engine.state import State, opened
from acquire.engine.stops import Interrupted, Stop, Waiting
from acquire.engine.trainset import TrainingSet
from acquire.engine.watcher import Watcher
from acquire.ledger import status, versions
from acquire.ledger.journal import Journal
from acquire.ledger.store import now
from acquire.sources.base import Source

SNAPSHOT_SECONDS = 0.25


@dataclass(frozen=True)
class Options:
    yes: bool = False  # approve up to the budget
    wait: bool = False  # for slow orders, rather than stop
    pilot: bool = False  # stop after the pilots


def run(loaded: Loaded, options: Options, watcher: Watcher) -> status.Status:
    with status.writing_in_view(loaded.ledger) as ledger, opened(loaded, ledger) as state:
        version = versions.unchanged_version(ledger, loaded, state.terms)
        last = "SELECT final_at = (SELECT coalesce(sum(amount), 0) FROM charges) AND version = ? FROM runs ORDER BY run DESC"
        if not ledger.value(last, version):
            with closing(Run(state, options, watcher)) as this:
                this.go()
        return status.summarise(ledger) or {}


class Run:
    def __init__(self, state: State, options: Options, watcher: Watcher) -> None:
        self.state, self.ledger, self.options, self.watcher = state, state.ledger, options, watcher
        self.course = Course(state, self._clear)
        self.journal = Journal(self.ledger, state.tally.have.tolist, self._written)
        self.desk = Desk(state, self.journal, self._clear, lambda text: watcher.say(state.redact(text)))
        labelling = Labelling(self.desk, CurrentModel(self.course.gauge), self._pause)
        self.buyer = Buyer(self.course.market, self.desk, labelling, self._pause)
        self.approved = state.budget if options.yes else 0  # the most that spent and committed may come to
        self.step: Step | None = None
        self.shown = 0.0

    def go(self) -> None:
        self._begin()
        try:
            with self._stopping_cleanly():
                for receipt in [*self.desk.resume(), *self._pause()]:
                    self.course.market.record(self.buyer.labelling.credit(receipt))
            self._loop()
        except KeyboardInterrupt:
            self.journal.close()  # it may have come in the middle of booking something
            self._save("waiting", str(Interrupted()), interrupted=True)
        except Stop as stop:
            self.journal.commit()
            quote = {"quote": self.step.quote} if self.step and isinstance(stop, Waiting) else {}
            self._save(stop.state, str(stop), interrupted=isinstance(stop, Interrupted), **quote)
        except AcquireError as error:
            self.journal.wait()
            self._save("waiting", f"The last run stopped: {error}")
            raise

    def close(self) -> None:
        self.desk.stop.set()
        self.journal.close()

    def _loop(self) -> None:
        """Measure, forecast and plan are `next_step`; source and receive are `_buy`."""
        course, pursuit = self.course, self.course.pursuit
        while (step := course.next_step()).action != "none":
            self.step = step
            self._save("running", "")
            if step.action == "measure" and pursuit:
                self.watcher.say(f"Training on {len(step.subsets)} subset{'s' * (len(step.subsets) > 1)}.")
                course.gauge.measure(pursuit.data, step.subsets)
            elif self.options.pilot and step.action != "pilot":
                raise Waiting("The pilots are bought and measured. `acquire plan` shows what would come next.")
            else:
                self._buy(step)
        if pursuit and not course.lacking:
            pursuit.begin(step)
        counts, cost = course.shortfall()
        is_met = course.counts_are_met and (not pursuit or pursuit.is_met)
        reason = " ".join(filter(None, [step.quote["reason"], counts]))
        may_recover = any(vendor.aside for vendor in [*self.state.vendors, *self.state.labellers])
        outlook = {key: step.quote[key] for key in ("chance", "best_score", "cost_to_finish") if key in step.quote}
        self._save(
            "met" if is_met else "short",
            "" if is_met else reason,
            final=is_met or not may_recover,
            **{"cost_to_finish": cost} | outlook,
        )

    def _buy(self, step: Step) -> None:
        state, pursuit = self.state, self.course.pursuit
        self.watcher.quote(step.quote)
        is_known = step.quote["cost_high"] is not None
        self._clear(
            to_nanos(Decimal(step.quote.get("cost_now", step.quote["cost"]) or 0)) if is_known else 1, step.quote
        )
        if pursuit:
            pursuit.begin(step)
            state.tally.need[state.tally.groups :] = 0 if step.own is None else step.own
        self._teach_generators()
        with self._stopping_cleanly():
            stopped = self.buyer.fill()
            self.journal.commit()
        if pursuit:
            pursuit.end()
            state.tally.need[state.tally.groups :] = 0
        if not self.course.counts_are_met:
            self.course.counts_stopped = stopped

    def _teach_generators(self) -> None:
        state = self.state
        lines = [
            vendor.line
            for vendor in state.vendors
            if vendor.line and type(vendor.line.source).learn is not Source.learn
        ]
        if lines and len((data := TrainingSet(state)).real_rows):
            real = data.real()
            real = real.drop(columns=[name for name in real if name.startswith("_") or name in state.spec.data.id])
            for line in lines:
                try:
                    line.call(line.source.learn, real.copy())
                except Exception as error:
                    raise AcquireError(
                        f"[sources.{line.source.context.name}] could not learn: {type(error).__name__}: {error}"
                    ) from None

    def _clear(self, nanos: int, quote: Quote | None = None) -> None:
        """Get approval, unless it has been given already, to commit this much more."""
        state, used = self.state, self.state.spent + self.state.committed
        if not nanos or used + min(nanos, state.left) <= self.approved:
            return
        self.journal.commit()
        if quote is None:
            assert self.step
            if self.step.action != "measure":  # the quote has been used up: say what the rest would cost
                self.step.quote = self.course.requote(self.step)
            self.watcher.quote(quote := self.step.quote)
        most = min(max(to_nanos(Decimal(about(ceiling(quote, self.course.market)) or 0)), nanos), state.left)
        with self._stopping_cleanly(at_once=True):
            is_approved = self.watcher.approve(from_nanos(most), quote)
        if not is_approved:
            raise Waiting(
                "Waiting for approval. Run it on a terminal and answer yes, or pass --yes to approve up to the budget."
            )
        self.approved = used + most

    def _pause(self) -> list[Receipt]:
        """Between orders: stop for Ctrl-C, and see slow orders through or leave them for a later run."""
        receipts, seconds = [], 0.0
        while not self.desk.stop.wait(seconds):
            receipts += self.desk.resume() if self.state.open else []
            if not self.state.open:
                return receipts
            if not self.options.wait:
                awaited = [
                    f"{e.source} has delivered {e.delivered:,} of {e.count:,}{e.note and f' ({e.note})'}"
                    for e in self.state.open.values()
                ]
                raise Waiting(f"Waiting for deliveries: {'; '.join(awaited)}. Run it again later, or pass --wait.")
            seconds = min(2 * seconds + 0.1, 60)
        raise Interrupted

    @contextmanager
    def _stopping_cleanly(self, at_once: bool = False) -> Iterator[None]:
        """The first Ctrl-C lets the orders under way finish and be booked. A second does not wait."""

        def interrupt(*_: object) -> None:
            if at_once or self.desk.stop.is_set():
                raise KeyboardInterrupt
            self.desk.stop.set()

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _begin(self) -> None:
        state, ledger = self.state, self.ledger
        with ledger.transaction():
            self.course.record_version()
            self.number = ledger.value("SELECT coalesce(max(run), 0) + 1 FROM runs")
            ledger.insert("runs", (self.number, state.version, now(), "running", "", None, json.dumps(state.detail())))
            ledger.rows("UPDATE progress SET have = ?", json.dumps(state.tally.have.tolist()))
        self._written()
        for note in self.course.notes:
            self.watcher.say(note)

    def _save(self, outcome: str, reason: str, final: bool = False, **more: Any) -> None:
        state = self.state
        detail = json.dumps(state.detail() | self.course.detail() | {"round": state.round} | more)
        final_at = from_nanos(state.spent) if final else None
        self.ledger.rows(
            "UPDATE runs SET state = ?, reason = ?, final_at = ?, detail = ? WHERE run = ?",
            outcome,
            state.redact(reason),
            final_at,
            detail,
            self.number,
        )
        self.shown = 0
        self._written()

    def _written(self) -> None:
        if time.monotonic() - self.shown > SNAPSHOT_SECONDS and (current := status.summarise(self.ledger)):
            status.write_snapshot(self.ledger.path, current)
            self.watcher.progress(current)
            self.shown = time.monotonic()
