"""Goals: each looks at a snapshot and says what to do next. A new kind goes here, and in `make_goal`."""

from acquire.engine.goals.base import Goal
from acquire.engine.goals.counts import CountsGoal
from acquire.engine.snapshot import Snapshot

__all__ = ["Goal", "make_goal"]


def make_goal(snapshot: Snapshot) -> Goal:
    if snapshot.spec.goal is None:
        return CountsGoal(snapshot)
    if snapshot.spec.wants_right_labels:
        from acquire.engine.goals.labels.right_labels import RightLabelsGoal

        return RightLabelsGoal(snapshot)
    if snapshot.spec.routes_labels:
        from acquire.engine.goals.labels.model import LabelledModelGoal

        return LabelledModelGoal(snapshot)
    from acquire.engine.goals.score.goal import ScoreGoal  # the planner takes time to import, and counts do without it

    return ScoreGoal(snapshot)
