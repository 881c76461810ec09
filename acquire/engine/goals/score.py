"""The goals of a score: reach a target for the least money or, with no target, the best score for the budget."""

from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core import plugins
from acquire.core.errors import InputError, listed
from acquire.core.hashing import stable_hash
from acquire.core.money import NANO, about
from acquire.engine.buying.quotes import blank_quote
from acquire.engine.goals.base import Goal
from acquire.engine.goals.counts import CountsGoal
from acquire.engine.goals.pool_orders import PoolOrders
from acquire.engine.scoring.earlier_scores import read_earlier_scores
from acquire.engine.scoring.label_trials import next_trial
from acquire.engine.scoring.pool_prices import PoolPrices, price_pools
from acquire.engine.scoring.pools import rules_of, shares_pool
from acquire.engine.scoring.scorecard import scorecard
from acquire.engine.scoring.scorer import Scorer
from acquire.engine.scoring.source_labels import SourceLabels
from acquire.engine.scoring.surplus import next_cut
from acquire.engine.scoring.training_set import REAL
from acquire.engine.steps import Buy, ScoreOutlook, ScoreStanding, Step, Stop, StopReason, Train, finite
from acquire.ledger.facts import PlanRow
from acquire.strategies.metrics import meets
from acquire.strategies.planners import PLANNERS, Plan, Situation, Stage, next_stage, score_by_budget

BAND = [0.05, 0.5, 0.95]
MOST_NOISY_POOLS, MOST_GROUP_POOLS = 6, 4  # each pool takes more training runs


class ScoreGoal(Goal):
    """Puts the campaign to the planner as a `Situation`, and its answer into a step. Counts are floors in its plan."""

    def __init__(self, counts: CountsGoal, scorer: Scorer) -> None:
        super().__init__(counts.market)
        self.counts, self.scorer, self.targets = counts, scorer, scorer.targets
        self.spec, self.facts = self.market.view.spec, self.market.view.facts
        assert self.spec.goal
        self.goal, name = self.spec.goal, self.spec.strategy.planner
        self.planner = (
            name
            if name in PLANNERS
            else plugins.load(name, self.market.view.campaign.folder, "acquire.planners", PLANNERS)
        )
        if name == "corrected" and self.spec.strategy.correction is None:
            raise InputError('[strategy] planner = "corrected" needs a correction, such as 0.02.')
        aims = [each.target for each in self.targets.tracked if each.target is not None]
        self.key = f"{stable_hash(self.goal.metric, aims):016x}"
        self.labels, self.orders = SourceLabels(scorer), PoolOrders(counts, scorer)
        self.earlier = read_earlier_scores(self.market.view, self.targets.metric, len(self.targets.tracked) > 1)
        self._used: np.ndarray | None = None  # the subset that the last step would hand over
        self._prices: tuple[object, PoolPrices] | None = None

    def lacking(self) -> str:
        return self.counts.lacking()

    @property
    def pools(self) -> list[str]:
        return self.scorer.pools

    def next_step(self) -> Step:
        if self.lacking():
            return self.counts.next_step()
        last = self.facts.plans[-1] if self.facts.plans else None
        if last and not last.done and (last.version == self.market.opened.version.version or self.market.accounts.open):
            return self.orders.resumed(last, self._standing(None))
        self._follow_labels()
        if awaited := [sizes for sizes, scores in self.scorer.points().items() if scores is None]:
            return self._train(awaited, self._standing(None))
        stage = next_stage(situation := self._situation())
        if self._follow_groups(situation, stage):
            stage = next_stage(situation := self._situation())
        self._used, standing = stage.use, self._standing(stage.use)
        if len(stage.measure) or not stage.plan:
            return self._train(list(map(tuple, stage.measure.tolist())), standing)
        if stage.plan.verdict != "met" and (subset := next_cut(situation, self._group_columns())):
            return self._train([subset], standing)
        is_stuck = sum(
            plan.verdict == "void" and plan.detail.get("run") == self.counts.run for plan in self.facts.plans
        ) > len(self.pools)
        if (
            stage.plan.verdict in ("buy", "pilot")
            and (situation.owned + stage.plan.buy > situation.floors).any()
            and not is_stuck
        ):
            return self._purchase(stage.plan, situation, standing)
        return self.next_step() if self.labels.catch_up() else self._stop(stage.plan, standing, is_stuck)

    def unused_records(self, used: dict[str, int] | None) -> np.ndarray:
        data = self.scorer.data()
        return data.left_out(data.sizes if used is None else np.array([used.get(pool, 0) for pool in self.pools]))

    def label_doubts(self) -> pa.Table:
        return self.labels.doubtful()

    def details(self) -> dict[str, Any]:
        prices, situation, used = self._pool_prices(), self._situation(), self._used
        used = (
            used if used is not None and len(used) == len(self.pools) and situation.run_of(used) is not None else None
        )
        column = 0 if used is None else self._weakest(situation, used)
        found = zip(self.pools, prices.costs.tolist(), map(finite, prices.supply), situation.owned, strict=True)
        return {
            "on_sale": {
                pool: {"price": price, "records": more, "have": int(have)} for pool, price, more, have in found
            },
            "layout": asdict(self.scorer.layout),
            "scorecard_of": self.targets.tracked[column].group,
            **scorecard([source.name for source in self.market.sources], self.labels, situation, used, prices, column),
        }

    def comparisons(self) -> dict[str, Any]:
        """Score against money, and the plan if only one pool could be bought."""
        situation, alternatives = self._situation(), []
        on_sale = np.flatnonzero(situation.limits > situation.owned)
        for index in on_sale if len(on_sale) > 1 and len(situation.aimed) and len(situation.sizes) else ():
            only = np.arange(len(self.pools)) == index
            plan = next_stage(replace(situation, limits=np.where(only, situation.limits, situation.floors))).plan
            if plan and plan.verdict != "met":
                can = plan.verdict in ("buy", "pilot")
                found = {
                    "buy": int(plan.buy[index]) * can,
                    "cost": about(plan.cost) if can else None,
                    "chance": finite(plan.chance),
                }
                alternatives.append({"only": self.pools[index], **found, "reason": plan.reason})
        ladder = [
            {"budget": about(each.budget), "score": each.score.tolist(), "buy": self._by_name(each.buy)}
            for each in score_by_budget(situation)
        ]
        return {"alternatives": alternatives, "by_budget": ladder}

    def _follow_labels(self) -> None:
        """Junk is judged afresh each time, so it can come back. A source that has left a shared pool stays out."""
        layout, rules = self.scorer.layout, self.market.rules
        noisy = [name for name in self.labels.noisy() if shares_pool(name, rules)]
        noisy = list(dict.fromkeys([*layout.noisy, *noisy]))[:MOST_NOISY_POOLS]
        self.scorer.layout = replace(layout, noisy=tuple(noisy), junk=tuple(self.labels.junk()))

    def _follow_groups(self, situation: Situation, stage: Stage) -> bool:
        """Make a pool of the group that is furthest from its target: one more each round, or before giving up."""
        layout, rules = self.scorer.layout, self.market.rules
        if stage.use is None or rules.pool_rules or not rules.score_groups:
            return False
        weakest = self._weakest(situation, stage.use)
        name, score = self.targets.tracked[weakest].group, situation.scores[situation.run_of(stage.use), weakest]
        gives_up = stage.plan is not None and stage.plan.verdict not in ("buy", "pilot", "met")
        has_room = len(layout.groups) <= min(situation.rounds_done + gives_up, MOST_GROUP_POOLS - 1)
        if (
            not name
            or name in layout.groups
            or not has_room
            or meets(score, situation.targets[weakest], situation.metric)
        ):
            return False
        self.scorer.layout = replace(layout, groups=(*layout.groups, name))
        return True

    def _group_columns(self) -> dict[int, int]:
        """For each group that is a pool, the pool's number by the column of its score."""
        groups, columns = self.scorer.layout.groups, [each.group for each in self.targets.tracked]
        return {columns.index(name): at for at, name in enumerate(groups, len(self.pools) - len(groups))}

    def _weakest(self, situation: Situation, used: np.ndarray) -> int:
        """Of the scores that have a target, the one that is furthest behind it; or else the overall score."""
        if not len(situation.aimed):
            return 0
        return int(situation.aimed[situation.leads[situation.run_of(used)].argmin()])

    def _situation(self) -> Situation:
        market, scorer, data, strategy = self.market, self.scorer, self.scorer.data(), self.spec.strategy
        known = {sizes: scores for sizes, scores in scorer.points().items() if scores}
        prices, columns = self._pool_prices(), [each.group for each in self.targets.tracked]
        mine = [plan for plan in self.facts.plans if plan.goal == self.key and plan.done]
        numbers, counted = {plan.plan for plan in mine}, self._not_wasted(mine)
        rounds_done = sum(plan.verdict == "buy" for plan in counted)
        orders = {order.order_id for order in self.facts.orders if order.plan in numbers}
        sizes, earlier = self.earlier.as_subsets(data.given, data.sizes, self.pools.index(self.spec.home_pool))
        errors = [[score["error"] or 0 for score in scores] for scores in known.values()]
        return Situation(
            sizes=[*known, *sizes],
            scores=[*([score["value"] for score in scores] for scores in known.values()), *earlier[:, None]],
            errors=[*errors, *errors[-1:] * len(earlier)] or 0,
            targets=[np.nan if each.target is None else each.target for each in self.targets.tracked],
            metric=self.targets.metric,
            owned=data.sizes,
            given=data.given,
            keep=data.required,
            costs=prices.costs,
            setup=prices.setup,
            limits=data.sizes + prices.supply,
            floors=data.sizes + prices.floors,
            slow=prices.slow,
            wrong_labels=self.labels.in_pools(),
            pilots=self._pilots(prices),
            like={
                self.pools.index(name): (
                    self.pools.index(pool.like),
                    columns.index(f"pool {pool.like}"),
                    columns.index(f"pool {name}"),
                )
                for name, pool in self.spec.pools.items()
                if pool.like
            },
            budget=max(market.accounts.left * NANO - prices.counts_beyond_floors, 0),
            spent=max(sum(charge.nanos for charge in self.facts.charges if charge.order_id in orders) * NANO, 0),
            rounds=None if self.goal.rounds is None else max(self.goal.rounds - rounds_done, 0),
            rounds_done=rounds_done,
            pilots_done=sum(plan.verdict == "pilot" and "trial" not in plan.detail for plan in counted),
            risk=self.goal.risk,
            penalty=self.goal.penalty,
            run_cost=scorer.run_cost * NANO,
            runs_left=scorer.runs_left,
            slow_training=scorer.is_manual,
            method=self.planner,
            seed=self.spec.seed,
            trainable=lambda rows: np.array([data.without_leaks(row) for row in rows]),
            **strategy.model_dump(include={"family", "correction"}, exclude_none=True),
        )

    def _not_wasted(self, plans: list[PlanRow]) -> list[PlanRow]:
        """A purchase that brought nothing but junk uses up no round and no pilot."""
        junk, sources = set(self.scorer.layout.junk), defaultdict(set)
        for order in self.facts.orders if junk else ():
            if order.delivered and order.task != "labels":
                sources[order.plan].add(order.source)
        return [plan for plan in plans if plan.plan not in sources or sources[plan.plan] - junk]

    def _pool_prices(self) -> PoolPrices:
        """Worked out again only when something has been ordered, or a source has closed."""
        stamp = (len(self.facts.orders), self.market.accounts.spent, len(self.facts.events), len(self.counts.endings))
        layout, sizes = self.scorer.layout, self.scorer.data().sizes
        if not self._prices or self._prices[0] != (stamp, layout):
            prices = price_pools(self.market, layout.pools(self.market.rules), sizes, not self.counts.failure)
            self._prices = (stamp, layout), prices
        return self._prices[1]

    def _pilots(self, prices: PoolPrices) -> np.ndarray:
        """The size that the user set for each pool's pilot, or that is free; -1 where there can be no pilot now."""
        data, rules, version = self.scorer.data(), self.market.rules, self.market.opened.version.version
        pilots = np.where(prices.free > 0, data.sizes + prices.free, 0)
        for name, pool in self.spec.pools.items():
            if pool.pilot is not None:
                pilots[self.pools.index(name)] = rules.size.records(pool.pilot, f"[pools.{name}] pilot")
        tried = [plan for plan in self.facts.plans if plan.verdict == "pilot" and plan.done and plan.version == version]
        done = {pool for plan in self._not_wasted(tried) for pool in plan.detail.get("pools", plan.detail["own"])}
        real = {source.pool for source in rules.sources.values() if source.spec.kind in REAL}
        if real and not len(data.real_rows):  # nothing can be generated or labelled by a model yet
            done |= set(rules.pools) - real - set(rules.pool_rules)
        return np.where([pool in done for pool in self.pools], -1, pilots)

    def _standing(self, use: np.ndarray | None) -> ScoreStanding:
        scores = self.scorer.points().get(
            tuple((self.scorer.data().sizes if use is None else use).astype(int).tolist())
        )
        standing = self.targets.standing(scores, None if use is None else self._by_name(use))
        junk = [
            f"{name} is set aside, with its records: its labels seem no better than chance. "
            f"If you know them to be right, set trial = false in [sources.{rules_of(name, self.market.rules).name}]."
            for name in self.scorer.layout.junk
        ]
        return replace(standing, warnings=[*standing.warnings, *junk, *self.earlier.notes])

    def _train(self, subsets: list[tuple[int, ...]], standing: ScoreStanding) -> Step:
        runs = self.scorer.new_runs(subsets)
        if runs > self.scorer.runs_left:
            why = "The budget or [model] max_runs allows no more training runs."
            return self._after_counts(
                Stop(
                    StopReason.BUDGET, why, blank_quote(self.market, "none", reason=why, short=[why], standing=standing)
                )
            )
        costs = dict.fromkeys(("cost", "cost_low", "cost_high", "cost_now"), runs * self.scorer.run_cost * NANO)
        trainings = [dict(zip(self.pools, sizes, strict=True)) for sizes in subsets]
        why = "Nothing can be planned until the curve is measured."
        return Train(
            blank_quote(self.market, "measure", reason=why, trainings=trainings, standing=standing, **costs), subsets
        )

    def _purchase(self, plan: Plan, situation: Situation, standing: ScoreStanding) -> Buy:
        prices = self._pool_prices()
        # A floor alone is only what the counts are likely to bring.
        more = self.orders.at_once(np.where(situation.owned + plan.buy > situation.floors, plan.buy, 0), prices)
        if trial := next_trial(self.market, self.labels, prices, more):
            return self.orders.trial(*trial, prices, standing)
        plan = replace(plan, buy=np.maximum(more, np.minimum(plan.buy, prices.floors)).astype(np.int64))
        step, after = self.orders.buy(plan.verdict, more, prices), situation.owned + plan.buy
        step = replace(step, quote=replace(step.quote, standing=standing, reason=self._in_words(plan)))
        quote, first = step.quote, sum(each.verdict == "buy" for each in self.facts.plans) + 1
        rounds = [
            {
                "round": number,
                "chance": finite(chance),
                "cost": about(quote.cost if number == first else prices.price(buy)),
                "pools": self._by_pool(buy),
                "sources": prices.sources(buy, self.market),
            }
            for number, (buy, chance) in enumerate(zip(plan.schedule, plan.chances, strict=False), first)
            if buy.any() and plan.verdict == "buy"
        ]
        # The planner's range is over how much will be needed, and the quote's over the luck of this round's draws.
        left, planned = self.market.accounts.left * NANO, prices.price(plan.buy)
        totals: dict[str, Any] = {
            key: min(getattr(quote, key) + np.nan_to_num(max(getattr(plan, key) - planned, 0)), left)
            for key in ("cost", "cost_low", "cost_high")
        }
        is_overall = plan.forecast and plan.verdict == "buy" and not plan.short_column
        trained_on = after if plan.trained is None else plan.trained
        forecast = plan.forecast.quantiles(trained_on[None], BAND)[0].tolist() if plan.forecast and is_overall else None
        outlook = replace(self._outlook(plan), rounds=rounds, forecast=forecast, rounds_left=situation.rounds)
        return replace(
            step,
            quote=replace(quote, **totals, pools=self._by_pool(plan.buy), chance=finite(plan.chance), outlook=outlook),
        )

    def _stop(self, plan: Plan, standing: ScoreStanding, is_stuck: bool) -> Step:
        outlook, show, is_met = self._outlook(plan), self.spec.show, plan.verdict == "met"
        sentences = ["Nothing that the plan asks for can be bought." if is_stuck else self._in_words(plan)]
        if outlook.best_score and not is_met:
            low, middle, high = outlook.best_score
            mix = listed([f"{count:,} of {pool}" for pool, count in (outlook.best_mix or {}).items()])
            sentences.append(
                f"The best {self.goal.metric} that the budget is likely to buy is {middle:.4g} "
                f"({low:.4g} to {high:.4g}){f', with {mix}' * bool(mix)}."
            )
        if finish := plan.cost_to_finish:
            sentences.append(
                f"Finishing would cost about {show(finish.cost)} ({show(finish.low)} to {show(finish.high)}), "
                f"with a chance of {finish.chance:.0%}."
            )
        message = "" if is_met and self.targets.aimed else " ".join(sentences)
        quote = blank_quote(
            self.market,
            "none",
            reason=message,
            short=[message] * (not is_met),
            chance=finite(plan.chance),
            standing=standing,
            outlook=outlook,
        )
        return self._after_counts(
            Stop(StopReason.MET if is_met else StopReason.GAVE_UP, message, quote, outlook.cost_to_finish)
        )

    def _after_counts(self, stop: Stop) -> Step:
        """The score needs or allows nothing more, but the counts may. It is looked at again once they are bought."""
        step = self.counts.next_step(self.orders.junk)
        assert stop.quote and step.quote
        if isinstance(step, Stop) and step.reason is StopReason.MET:
            return stop
        quote = replace(
            step.quote,
            standing=stop.quote.standing,
            outlook=stop.quote.outlook,
            reason=stop.message,
            chance=stop.quote.chance,
        )
        if isinstance(step, Stop):
            return replace(step, message=f"{stop.message} {step.message}".strip(), quote=quote)
        return replace(step, quote=replace(quote, pools=self._by_pool(self._pool_prices().floors)))

    def _outlook(self, plan: Plan) -> ScoreOutlook:
        return ScoreOutlook(
            plan.verdict,
            best_score=plan.best_score.tolist() if np.isfinite(plan.best_score).all() else None,
            best_mix=None if plan.best_sizes is None else self._by_name(plan.best_sizes),
            cost_to_finish=about(plan.cost_to_finish.cost) if plan.cost_to_finish else None,
        )

    def _in_words(self, plan: Plan) -> str:
        short = None if plan.short_column is None else self.targets.tracked[plan.short_column].group
        return f"{f'{short} is what falls short. ' if short else ''}{plan.reason}"

    def _by_name(self, sizes: np.ndarray) -> dict[str, int]:
        return {pool: int(size) for pool, size in zip(self.pools, sizes, strict=True) if size}

    def _by_pool(self, more: np.ndarray) -> list[dict[str, Any]]:
        return self.orders.by_pool(more, self._pool_prices())
