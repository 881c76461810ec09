"""Reads the metric of `[goal]`."""

from acquire.campaign.spec import ScoreGoalSpec
from acquire.core.errors import InputError
from acquire.strategies import metrics


def planning_metric(goal: ScoreGoalSpec) -> str:
    """The goal's metric as the planners know it: your own is "score" or "loss". An unknown one is an `InputError`."""
    if goal.metric not in metrics.METRICS and goal.higher_is_better is not None:
        return "score" if goal.higher_is_better else "loss"
    if ":" in goal.metric or "." in goal.metric:
        raise InputError("[goal]: your own metric needs higher_is_better = true (at best 1) or false (at best 0).")
    metrics.higher_is_better(goal.metric)
    return goal.metric
