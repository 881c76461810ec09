"""Puts the measured points and the market's prices to the planner, and its answer into a quote."""

from typing import TYPE_CHECKING, Any

import numpy as np

from acquire.core import plugins
from acquire.core.money import about, show
from acquire.engine.quote import Quote, Step, purchase_quote
from acquire.engine.scoring.measure import Scores, Sizes
from acquire.engine.scoring.pools import price_pools
from acquire.engine.sourcing.market import NANO
from acquire.engine.state import State
from acquire.strategies.planners import PLANNERS, Plan, plan_purchase

if TYPE_CHECKING:
    from acquire.engine.scoring.goal import Pursuit

BAND = [0.05, 0.5, 0.95]


def find_planner(state: State) -> Any:
    name = state.spec.strategy.planner
    return name if name in PLANNERS else plugins.load(name, state.loaded.folder, "acquire.planners", PLANNERS)


class Planning:
    def __init__(self, pursuit: "Pursuit", known: dict[Sizes, Scores], rounds: int) -> None:
        self.pursuit, self.market, self.known = pursuit, pursuit.market, known
        state, goal, targets, strategy = pursuit.state, pursuit.goal, pursuit.targets, pursuit.state.spec.strategy
        self.owned, self.sizes = pursuit.data.sizes, np.array(list(known))
        self.terms = terms = price_pools(self.market, self.owned, pursuit.with_counts)
        # The planner prices the floors as pool records; the counts may cost more than that.
        self.beyond = terms.counts_cost - terms.floors @ terms.costs
        self.question: dict[str, Any] = {
            **self._columns(targets.aimed, targets.values),
            "owned": self.owned,
            "costs": terms.costs,
            "setup": terms.setup,
            "limits": self.owned + terms.supply,
            "floors": self.owned + terms.floors,
            "budget": max(state.left * NANO - self.beyond, 0),
            "round_cost": pursuit.gauge.run_cost * NANO * min(2 + len(self.owned), pursuit.gauge.runs_left / rounds),
            "rounds": rounds,
            "risk": goal.risk,
            "penalty": goal.penalty,
            "metric": targets.metric,
            "method": find_planner(state),
            "seed": state.spec.seed,
            "committed": pursuit.rounds.done("buy") > 0,
            **strategy.model_dump(include={"family", "correction"}, exclude_none=True),
        }

    def step(self) -> Step:
        plan = self._ask()
        if plan.verdict in ("buy", "pilot") and (plan.buy > self.terms.floors).any():
            plan.reason *= plan.verdict == "pilot"  # the quote's own figures are the reason to buy
            return self._purchase(plan, plan.buy, plan.schedule)
        quote = {"reason": plan.reason, **self._outlook(plan)}
        if self.terms.floors.any():  # the counts come first, and the goal is looked at again after them
            return self.pursuit.stop(quote | {"pools": self.pursuit.by_pool(self.terms.floors)})
        return self.pursuit.stop(quote | self.finishing(plan.reason))

    def like(self, name: str) -> Step | None:
        """Plan one pool from the scores that a similar one has had at each size."""
        names, tracked = self.pursuit.pools, self.pursuit.targets.tracked
        pool = self.pursuit.state.spec.pools[name]
        new, similar = names.index(name), names.index(pool.like or "")
        column = [each.group for each in tracked].index(f"pool {names[similar]}")
        alone = {key: self.question[key][[new]] for key in ("owned", "costs", "setup", "limits", "floors")}
        target = np.array([pool.target])
        self.sizes = self.sizes[:, [similar]]
        plan = self._ask(**alone, **self._columns([column], target), proxy=True)
        if plan.verdict != "buy":
            return None
        only = np.arange(len(names)) == new
        plan.reason, plan.forecast = (
            f"{name} has no records yet, so it is planned from the curve of {names[similar]}.",
            None,
        )
        return self._purchase(plan, only * plan.buy, only * plan.schedule)

    def finishing(self, reason: str) -> dict[str, Any]:
        """Adds to the reason for stopping what it would take, were there more money and rounds."""
        goal = self.pursuit.goal
        plan = self._ask(budget=None, penalty=None, risk=goal.risk, rounds=goal.rounds, committed=False)
        if plan.verdict != "buy" or not np.isfinite(plan.chance):
            return {"reason": reason + " No larger budget is likely to be enough." * (plan.verdict == "out_of_reach")}
        cost = f"about {show(plan.cost)} ({show(plan.cost_low)} to {show(plan.cost_high)})"
        return {
            "reason": f"{reason} Finishing would cost {cost}, with a chance of {plan.chance:.0%}.",
            "cost_to_finish": about(plan.cost),
        }

    def alternatives(self) -> list[dict[str, Any]]:
        """The plan if only one pool could be bought, as in choosing between autolabelling and people's labels."""
        found = []
        for place in np.flatnonzero(self.terms.supply) if np.count_nonzero(self.terms.supply) > 1 else ():
            only = np.arange(len(self.owned)) == place
            plan = self._ask(limits=np.where(only, self.question["limits"], self.question["floors"]))
            can = plan.verdict == "buy"
            found.append(
                {
                    "only": self.pursuit.pools[place],
                    "buy": int(plan.buy[place]) if can else 0,
                    "cost": about(plan.cost + self.beyond) if can else None,
                    "chance": _number(plan.chance),
                    "reason": plan.reason,
                }
            )
        return found

    def _ask(self, **changes: Any) -> Plan:
        return plan_purchase(self.sizes, **self.question | changes)

    def _columns(self, columns: list[int], targets: np.ndarray) -> dict[str, Any]:
        scores = np.array([[found[column]["value"] for column in columns] for found in self.known.values()])
        latest = self.known[max(self.known, key=sum)]
        noise = np.array([latest[column]["error"] or 0 for column in columns])
        if len(columns) == 1:
            return {"scores": scores[:, 0], "target": targets[0], "noise": noise[0]}
        return {"scores": scores, "target": targets, "noise": noise}

    def _purchase(self, plan: Plan, buy: np.ndarray, schedule: np.ndarray) -> Step:
        pursuit, action = self.pursuit, "pilot" if plan.verdict == "pilot" else "buy"
        more = np.where(buy > self.terms.floors, buy, 0)  # a floor alone is only what the counts are likely to bring
        quote: Quote = pursuit.quote(action, more, plan.reason) | {"pools": pursuit.by_pool(buy)}
        for pool, price in zip(quote["pools"], self.terms.costs, strict=True):
            pool["price"] = about(price)
        rounds = [quote]
        for later in filter(np.any, schedule[1:]):
            rounds.append(purchase_quote(self.market, "buy", later, counts=False) | {"pools": pursuit.by_pool(later)})
        ahead = {
            "cost_now": quote["cost"],
            "rounds": [
                {"round": number, "chance": _number(chance)} | {key: each[key] for key in ("cost", "pools", "sources")}
                for number, (each, chance) in enumerate(
                    zip(rounds, plan.chances, strict=False), pursuit.state.round + 1
                )
            ],
            "rounds_left": self.question["rounds"],
            "forecast": plan.forecast and plan.forecast.quantiles((self.owned + buy)[None], BAND)[0].tolist(),
        }
        quote = quote | self._totals(plan, buy, quote) | self._outlook(plan) | ahead
        return Step(action, quote, np.where(more > 0, self.owned + more, 0))

    def _totals(self, plan: Plan, buy: np.ndarray, quote: Quote) -> dict[str, str | None]:
        """The planner's range is over how much will be needed, and the quote's over the luck of this round's draws."""
        planned, left = buy @ self.terms.costs + (buy > 0) @ self.terms.setup, self.pursuit.state.left * NANO
        later = {
            "cost": plan.cost - planned,
            "cost_low": plan.cost_low - planned,
            "cost_high": plan.cost_high - planned,
        }
        return {key: about(min(float(quote[key] or "inf") + max(cost, 0), left)) for key, cost in later.items()}

    def _outlook(self, plan: Plan) -> dict[str, Any]:
        best = plan.best_score.tolist() if np.isfinite(plan.best_score).all() else None
        return {"verdict": plan.verdict, "chance": _number(plan.chance), "best_score": best}


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
