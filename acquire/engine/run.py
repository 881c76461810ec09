"""One run of a campaign, from its ledger to the next place where it can stop."""

from contextlib import closing
from dataclasses import dataclass

from acquire.campaign.spec import Loaded
from acquire.core.errors import AcquireError
from acquire.engine.approval import Approval
from acquire.engine.course import Course
from acquire.engine.orders.desk import Desk, Receipt
from acquire.engine.progress import Progress
from acquire.engine.quote import Quote, Step
from acquire.engine.scoring.current import CurrentModel
from acquire.engine.scoring.rounds import Rounds
from acquire.engine.sourcing.buying import Buyer
from acquire.engine.sourcing.generators import teach_generators
from acquire.engine.sourcing.labelling import Labelling
from acquire.engine.state import State, opened
from acquire.engine.stops import Interrupted, Short, Stop, Waiting, ctrl_c_sets
from acquire.engine.watcher import Watcher
from acquire.ledger import status, versions
from acquire.ledger.journal import Journal

LONGEST_WAIT = 60  # seconds between polls
_IS_FINISHED = """
    SELECT version = ? AND final_at = (SELECT coalesce(sum(amount), 0) FROM charges) FROM runs ORDER BY run DESC
"""


@dataclass(frozen=True)
class Options:
    yes: bool = False  # approve up to the budget
    wait: bool = False  # for slow orders, rather than stop
    pilot: bool = False  # stop after the pilots


def run(loaded: Loaded, options: Options, watcher: Watcher) -> status.Status:
    with status.writing_in_view(loaded.ledger) as ledger, opened(loaded, ledger) as state:
        if not ledger.value(_IS_FINISHED, versions.unchanged_version(ledger, loaded, state.terms)):
            with closing(Run(state, options, watcher)) as this:
                this.go()
        return status.summarise(ledger) or {}


class Run:
    def __init__(self, state: State, options: Options, watcher: Watcher) -> None:
        self.state, self.options, self.watcher = state, options, watcher
        for file in state.files.values() if len(state.spec.sources) == 1 else ():
            file.shuffle()  # the only source is sure to be read, so it is shuffled while the quote is made
        self.course, self.approval = Course(state, self._clear), Approval(state, watcher, options.yes)
        self.progress = Progress(self.course, watcher)
        self.journal = Journal(state.ledger, state.tally.have.tolist, self.progress.show)
        self.desk = Desk(state, self.journal, self._clear, lambda text: watcher.say(state.redact(text)))
        self.labelling = Labelling(self.desk, CurrentModel(self.course.gauge), self._pause)
        self.buyer = Buyer(self.course.market, self.desk, self.labelling, self._pause)
        self.step: Step | None = None
        self.void_rounds = 0

    def go(self) -> None:
        try:
            for note in self.course.notes:
                self.watcher.say(note)
            self._settle_open_orders()
            self._loop()
        except KeyboardInterrupt:
            self.journal.close()  # it may have come in the middle of booking something
            self.progress.save("waiting", str(Interrupted()))
        except Stop as stop:
            self.journal.commit()
            self.progress.save(stop.state, str(stop), {"quote": self.step.quote} if self.step else None)
        except AcquireError as error:
            self.journal.wait()
            self.progress.save("waiting", f"The last run stopped: {error}")
            raise

    def close(self) -> None:
        self.desk.stop.set()
        self.journal.close()

    def _loop(self) -> None:
        course, pursuit = self.course, self.course.pursuit
        while (step := course.next_step()).action != "none":  # forecast and plan
            self.step = step
            self.progress.save("running")
            if step.action == "measure" and pursuit:
                self.watcher.say(f"Training on {len(step.subsets)} subset{'s' * (len(step.subsets) > 1)}.")
                course.gauge.measure(pursuit.data, step.subsets)
            elif self.options.pilot and step.action != "pilot":
                raise Waiting("The pilots are bought and measured. `acquire plan` shows what would come next.")
            else:
                self._buy(step)  # source and receive
        self._finish(step)

    def _buy(self, step: Step) -> None:
        tally, pursuit = self.state.tally, self.course.pursuit
        self.approval.begin(step.quote)
        if pursuit:
            pursuit.begin(step)
        else:
            Rounds(self.state, "").note(step)
        tally.need[tally.groups :] = 0 if step.own is None else step.own
        teach_generators(self.state)
        with ctrl_c_sets(self.desk.stop):
            stopped = self.buyer.fill()
            self.journal.commit()
        tally.need[tally.groups :] = 0
        if not self.course.counts_are_met:
            self.course.counts_stopped = stopped
        if pursuit:
            is_void = bool(stopped) and (tally.records[tally.groups :] == pursuit.data.sizes).all()
            pursuit.rounds.end(bool(is_void))
            self.void_rounds += is_void and step.action == "buy"
            if self.void_rounds > len(pursuit.pools):
                raise Short(f"Nothing that the plan asks for can be bought. {stopped}")

    def _finish(self, step: Step) -> None:
        course, pursuit = self.course, self.course.pursuit
        if pursuit and not course.lacking:
            pursuit.begin(step)
        if course.counts_are_met and (not pursuit or pursuit.is_met):
            return self.progress.save("met", is_final=True)
        vendors = [*self.state.vendors, *self.state.labellers]
        aside = [f"{vendor.name} was set aside: {vendor.aside}." for vendor in vendors if vendor.aside]
        counts, cost = course.shortfall()
        outlook = {key: step.quote[key] for key in ("chance", "best_score", "cost_to_finish") if key in step.quote}
        reason = " ".join(filter(None, [step.quote["reason"], *aside, counts]))
        self.progress.save("short", reason, {"cost_to_finish": cost} | outlook, is_final=not aside)

    def _settle_open_orders(self) -> None:
        if self.state.open:
            teach_generators(self.state)
            with ctrl_c_sets(self.desk.stop):
                for receipt in self._pause():
                    self.course.market.record(self.labelling.credit(receipt))
                self.journal.commit()

    def _clear(self, nanos: int) -> None:
        """Called with the worst case of whatever is about to be ordered or trained."""
        self.approval.require(nanos, self._requote)

    def _requote(self) -> Quote:
        assert self.step
        self.journal.commit()
        if self.step.action != "measure":
            self.step.quote = self.course.requote(self.step)
        self.watcher.quote(self.step.quote)
        return self.step.quote

    def _pause(self) -> list[Receipt]:
        """Between orders: stop for Ctrl-C, and see slow orders through or leave them for a later run."""
        receipts, seconds, still_open = [], 0.0, self.state.open
        while not self.desk.stop.wait(seconds):
            receipts += self.desk.resume()
            if not still_open:
                return receipts
            if not self.options.wait:
                awaited = "; ".join(entry.awaited for entry in still_open.values())
                raise Waiting(f"Waiting for deliveries: {awaited}. Run it again later, or pass --wait.")
            seconds = min(2 * seconds + 0.1, LONGEST_WAIT)
        raise Interrupted
