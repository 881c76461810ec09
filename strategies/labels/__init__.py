"""Labels records with several labellers: whom to ask, what their answers come to, and how many are right."""

from acquire.strategies.labels.cards import scorecard
from acquire.strategies.labels.consensus import METHODS, fit_consensus
from acquire.strategies.labels.job import (
    NO_LABEL,
    Answers,
    Consensus,
    Job,
    Labeller,
    LabellerCard,
    Picks,
    Purpose,
    Round,
    Scorecard,
    Share,
    WorkerCard,
)
from acquire.strategies.labels.outlook import right_by_money
from acquire.strategies.labels.rounds import next_round

__all__ = [
    "METHODS",
    "NO_LABEL",
    "Answers",
    "Consensus",
    "Job",
    "Labeller",
    "LabellerCard",
    "Picks",
    "Purpose",
    "Round",
    "Scorecard",
    "Share",
    "WorkerCard",
    "fit_consensus",
    "next_round",
    "right_by_money",
    "scorecard",
]
