"""All that a goal may look at. The loop takes one for each decision, and nothing changes while a goal reads it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from acquire.campaign.spec import CampaignSpec
from acquire.engine.buying.market import Market
from acquire.engine.scoring.scores import Scores
from acquire.ledger.facts import Facts
from acquire.records.view import View

if TYPE_CHECKING:
    from acquire.engine.labelling.jobs import LabelJobs


@dataclass(frozen=True)
class Snapshot:
    market: Market  # prices and supply, the money that is left, and the open orders
    scores: Scores  # the records to train on, their labels' quality, and the scores measured on them
    run: int  # the number of this run
    versions: frozenset[int]  # of the campaign file that read as today's: an edit that is undone makes a second
    labelling: "LabelJobs | None" = None  # where the goal routes labels: the answers, and what they come to
    wants_pilots: bool = False  # the user has asked for a sample of every source

    @property
    def view(self) -> View:
        return self.market.view

    @property
    def facts(self) -> Facts:
        return self.view.facts

    @property
    def spec(self) -> CampaignSpec:
        return self.view.spec
