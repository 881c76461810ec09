"""What a campaign should do next, given its ledger. `plan` shows the answer, and `run` acts on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from acquire.core.money import show
from acquire.engine import checks
from acquire.engine.quote import Quote, Step, blank_quote, listed, own_limits, purchase_quote
from acquire.engine.replay import Replay
from acquire.engine.scoring.measure import Gauge
from acquire.engine.sourcing.market import NANO, Market
from acquire.engine.state import State
from acquire.ledger import rows, versions

if TYPE_CHECKING:
    from acquire.engine.scoring.goal import Pursuit


class Course:
    def __init__(self, state: State, clear: Callable[[int], None]) -> None:
        self.state, self.notes = state, checks.check_campaign(state)
        self.replay = Replay(state)
        self.market, self.gauge = Market(state), Gauge(state, clear)
        self.lacking = checks.lacking(self.market)
        self.counts_stopped = ""  # why buying for the required counts ended short
        self.pursuit: Pursuit | None = None
        if state.spec.goal:
            from acquire.engine.scoring import goal  # brings torch, which a campaign of counts does without

            self.pursuit = goal.Pursuit(self.market, self.gauge)

    @property
    def counts_are_met(self) -> bool:
        return not self.state.tally.missing[: self.state.tally.groups].any()

    def next_step(self) -> Step:
        if self.lacking:
            quote = purchase_quote(self.market, "none")
            return Step("none", quote | {"reason": self.lacking, "short": [self.lacking]})
        if self.pursuit:
            self.pursuit.with_counts = not self.counts_stopped
            return self.pursuit.next_step()
        self.state.round = 1
        if self.counts_are_met or self.counts_stopped:
            return Step("none", blank_quote(self.market, "none"))
        return Step("counts", purchase_quote(self.market, "counts"))

    def requote(self, step: Step) -> Quote:
        """For what is left of a purchase that is under way."""
        more = self.state.tally.missing[self.state.tally.groups :].astype(int)
        if self.pursuit and step.own is not None:
            return self.pursuit.quote(step.action, more, "This is what is left of the round.")
        return purchase_quote(self.market, "counts")

    def record_version(self) -> None:
        """Keep this version of the campaign, with the owned and validation records that it was run with."""
        state, ledger = self.state, self.state.ledger
        before = versions.last_terms(ledger)
        state.version = versions.save_version(ledger, state.loaded, state.terms)
        self.replay.save_changes(ledger)
        if before != state.terms:
            for name, table in state.held.tables().items():
                rows.replace_table(ledger, name, table)

    def detail(self) -> dict[str, Any]:
        """What `status`, `score` and `report` need to know of the goal."""
        if not self.pursuit:
            return {}
        targets = self.gauge.targets
        return self.pursuit.standing() | {
            "setting": self.gauge.setting,
            "scale": targets.metric,
            "tracked": [each.group for each in targets.tracked],
            "manual": self.gauge.is_manual,
        }

    def shortfall(self) -> tuple[str, str | None]:
        """What the counts lack and why, and about what finishing would cost."""
        if self.counts_are_met:
            return "", None
        quote = purchase_quote(self.market, "none")
        missing = [group for group in quote["groups"] if group["have"] < group["need"]]
        names = listed([f"{group['group']} has {group['have']:,} of {group['need']:,}" for group in missing])
        sentences, beyond = [self.counts_stopped, f"Short: {names}."], [group for group in missing if group["short"]]
        cost, low, high = (quote[key] and show(float(quote[key])) for key in ("cost", "cost_low", "cost_high"))
        if cost is None:
            sentences.append(f"Finishing would cost at least {low}; some of these groups have not been seen yet.")
        elif float(quote["cost"]):
            what = "Buying what is still on sale" if beyond else "Finishing"
            sentences.append(f"{what} would cost about {cost} ({low} to {high}).")
        if beyond:
            count = sum(group["short"] for group in beyond)
            sentences.append(f"{count:,} of the missing records cannot be had{self._going_rate(beyond)}.")
            sentences.append(own_limits(self.market).strip())
        return " ".join(filter(None, sentences)), None if beyond else quote["cost"]

    def _going_rate(self, beyond: list[dict[str, Any]]) -> str:
        """What records that nobody sells any more would cost, at the rate paid for them so far."""
        bought = np.sum([self.market.history(offer)[1] for offer in self.market.offers], axis=0)
        found = bought[[self.state.tally.names.index(group["group"]) for group in beyond]]
        if not self.state.spent or not found.all():
            return ""
        cost = max([group["short"] for group in beyond] / found) * self.state.spent * NANO
        return f"; from another source like these they would cost about {show(float(cost))}"
