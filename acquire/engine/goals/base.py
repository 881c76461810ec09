"""What the loop needs of a goal."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.engine.snapshot import Snapshot
from acquire.engine.steps import Step, StopReason


class Goal(ABC):
    """A goal is made from one snapshot, for one decision, so its answers are a function of the facts.

    No method spends, trains or writes. The loop carries the step out, and asks a new goal for the next.
    """

    key = ""  # kept with each plan, so that a changed goal starts its own count of rounds

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.market = snapshot, snapshot.market

    @abstractmethod
    def next_step(self) -> Step:
        """A step is asked for after every purchase, even one that failed, so a goal must look at `endings` to stop."""

    @property
    def endings(self) -> list[StopReason]:
        """How each purchase of this run has ended. A later run tries again."""
        plans = self.snapshot.facts.plans
        return [StopReason[plan.ended.upper()] for plan in plans if plan.ended and plan.ended_in == self.snapshot.run]

    def lacking(self) -> str:
        """What is known, before anything is spent, to make the goal impossible."""
        return ""

    def unused_records(self, used: dict[str, int] | None) -> np.ndarray:
        """The numbers of the records that are left out when only so many of each pool are used, or all."""
        return np.zeros(0, np.int64)

    def label_doubts(self) -> pa.Table | None:
        """The vendors' labels that are likelier wrong than right, if the goal has judged them."""
        return None

    def details(self) -> dict[str, Any]:
        """More for `status` and `plan` to show."""
        return {}

    def comparisons(self) -> dict[str, Any]:
        """More for `plan` alone, since it takes time to work out."""
        return {}
