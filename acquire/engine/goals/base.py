"""What the loop needs of a goal."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.engine.buying.market import Market
from acquire.engine.steps import Step, StopReason


class Goal(ABC):
    """No method spends, trains or writes: asked twice, a goal answers the same. The loop carries its steps out."""

    key = ""  # kept with each plan, so that a changed goal starts its own count of rounds

    def __init__(self, market: Market) -> None:
        self.market, self.run = market, len(market.view.facts.runs) + 1

    @abstractmethod
    def next_step(self) -> Step:
        """`Buy`, `Train` or `Stop`, always with a quote.

        It is asked again after every purchase, even one that failed, so it must look at `endings` to stop.
        """

    @property
    def endings(self) -> list[StopReason]:
        """How each purchase of this run has ended."""
        plans = self.market.view.facts.plans
        return [StopReason[plan.detail["ended"]] for plan in plans if plan.detail.get("run") == self.run]

    def lacking(self) -> str:
        """What is known, before anything is spent, to make the goal impossible."""
        return ""

    def unused_records(self, used: dict[str, int] | None) -> np.ndarray:
        """The numbers of the records that are left out when only so many of each pool are used, or all."""
        return np.zeros(0, np.int64)

    def label_doubts(self) -> pa.Table:
        """For a goal whose quotes have a `standing`: the labels that are likelier wrong than right."""
        raise NotImplementedError

    def details(self) -> dict[str, Any]:
        """More for `status` and `plan` to show."""
        return {}

    def comparisons(self) -> dict[str, Any]:
        """More for `plan` alone, since it takes time to work out."""
        return {}
