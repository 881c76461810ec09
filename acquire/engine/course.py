"""What a campaign should do next, given its ledger. `plan` shows the answer, and `run` acts on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from acquire.core.money import show
from acquire.engine import checks
from acquire.engine.market import Market
from acquire.engine.measure import Gauge
from acquire.engine.quote import Quote, Step, blank_quote, listed, purchase_quote
from acquire.engine.replay import Replay
from acquire.engine.state import State
from acquire.ledger import rows, versions

if TYPE_CHECKING:
    from acquire.engine.goal import Pursuit


class Course:
    def __init__(self, state: State, clear: Callable[[int], None]) -> None:
        self.state, self.notes = state, checks.check_campaign(state)
        self.replay = Replay(state)
        self.market, self.gauge = Market(state), Gauge(state, clear)
        self.lacking = checks.lacking(self.market)
        self.counts_stopped = ""  # why buying for the required counts ended short
        self.pursuit: Pursuit | None = None
        if state.spec.goal:
            from acquire.engine import goal  # brings torch, which a campaign of counts does without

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
            "manual": self.state.spec.model.type == "manual",
        }

    def shortfall(self) -> tuple[str, str | None]:
        """What the counts lack and why, and about what finishing would cost."""
        if self.counts_are_met:
            return "", None
        quote, vendors = purchase_quote(self.market, "none"), [*self.state.vendors, *self.state.labellers]
        missing = [group for group in quote["groups"] if group["have"] < group["need"]]
        names = listed([f"{group['group']} has {group['have']:,} of {group['need']:,}" for group in missing])
        sentences = [
            self.counts_stopped,
            *(f"{vendor.name} was set aside: {vendor.aside}." for vendor in vendors if vendor.aside),
            f"Short: {names}.",
        ]
        beyond = sum(group["short"] for group in missing)
        if quote["cost"] is None:
            sentences.append(
                f"Finishing would cost at least {show(float(quote['cost_low']))}; some of these groups have not been seen yet."
            )
        elif float(quote["cost"]):
            low, cost, high = (show(float(quote[key])) for key in ("cost_low", "cost", "cost_high"))
            sentences.append(
                f"{'Buying what is still on sale' if beyond else 'Finishing'} would cost about {cost} ({low} to {high})."
            )
        if beyond:
            sentences.append(f"{beyond:,} of the missing records are not on sale{self._going_rate(missing)}.")
        return " ".join(filter(None, sentences)), quote["cost"] if float(quote["cost"] or 0) or not beyond else None

    def _going_rate(self, missing: list[dict[str, Any]]) -> str:
        market, names = self.market, self.state.tally.names
        found = sum(market.history(offer)[1] for offer in market.offers)
        rates = [group["short"] / max(found[names.index(group["group"])], 1e-300) for group in missing]  # type: ignore[index]
        if not self.state.spent or max(rates) > 1e200:
            return ""
        return f"; from a source like these they would cost about {show(max(rates) * self.state.spent * 1e-9)}"
