"""The plans that a goal has had, and so how many of its rounds are used."""

import json
from typing import NamedTuple

from acquire.engine.quote import Step
from acquire.engine.state import State
from acquire.ledger.store import now

FREE_PILOTS = 2  # further ones take a round each


class Begun(NamedTuple):
    action: str
    own: dict[str, int]  # records to have in each pool afterwards


class Rounds:
    def __init__(self, state: State, goal: str) -> None:
        self.state, self.ledger, self.goal = state, state.ledger, goal

    def done(self, verdict: str) -> int:
        return self.ledger.value(
            "SELECT count(*) FROM plans WHERE goal = ? AND verdict = ? AND done", self.goal, verdict
        )

    @property
    def used(self) -> int:
        return self.done("buy") + max(self.done("pilot") - FREE_PILOTS, 0)

    @property
    def last_number(self) -> int:
        """Rounds are numbered through the campaign, whatever their goal was."""
        return self.ledger.value("SELECT count(*) FROM plans WHERE verdict = 'buy' AND done")

    @property
    def piloted(self) -> set[str]:
        """The pools that have had their pilot, or as much of it as this version of the campaign could buy."""
        found = self.ledger.rows(
            "SELECT detail FROM plans WHERE verdict = 'pilot' AND done AND version = ?", self.state.version
        )
        return {pool for (detail,) in found for pool in json.loads(detail)["own"]}

    @property
    def unfinished(self) -> Begun | None:
        """A purchase that was begun, unless the campaign has been edited since."""
        last = "SELECT verdict, detail, NOT done AND version = ? FROM plans ORDER BY plan DESC LIMIT 1"
        for verdict, detail, is_open in self.ledger.rows(last, self.state.version):
            if is_open and (own := json.loads(detail)["own"]):
                return Begun(verdict, own)
        return None

    def begin(self, step: Step, own: dict[str, int]) -> None:
        """Put the plan on disk, so that a rerun finishes this purchase before it plans another."""
        self.state.round = self.last_number + (step.action == "buy")
        if not self.unfinished:
            self.note(step, own)

    def note(self, step: Step, own: dict[str, int] | None = None) -> None:
        """Keep the step's quote, for the report. With nothing to own, there is nothing to finish later."""
        state, number = self.state, self.ledger.value("SELECT count(*) + 1 FROM plans")
        verdict = step.quote.get("verdict", "stop") if step.action == "none" else step.action
        detail = json.dumps({"own": own or {}, "quote": step.quote})
        self.ledger.insert("plans", (number, now(), state.version, self.goal, state.round, verdict, not own, detail))

    def end(self, is_void: bool) -> None:
        """A round that could buy nothing is void, and is not counted."""
        self.ledger.rows(
            "UPDATE plans SET done = true, verdict = if(? AND verdict = 'buy', 'void', verdict) "
            "WHERE plan = (SELECT max(plan) FROM plans)",
            is_void,
        )
