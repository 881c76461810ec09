"""Goals: each looks at the view and says what to do next. A new kind goes here, and in `make_goal`."""

from acquire.engine.buying.market import Market
from acquire.engine.goals.base import Goal
from acquire.engine.goals.counts import CountsGoal
from acquire.engine.scoring.scorer import Scorer

__all__ = ["Goal", "make_goal"]


def make_goal(market: Market, scorer: Scorer) -> Goal:
    if market.view.spec.goal is None:
        return CountsGoal(market)
    from acquire.engine.goals.score import ScoreGoal  # the planner takes time to import, and counts do without it

    return ScoreGoal(CountsGoal(market), scorer)
