"""Planners: from measured scores and prices to how many records of each pool to buy."""

from acquire.strategies.planners.constants import LEAST_PILOT
from acquire.strategies.planners.constraints import HORIZON
from acquire.strategies.planners.correction import fit_correction
from acquire.strategies.planners.plan import FinishingCost, Plan
from acquire.strategies.planners.purchase import PLANNERS, plan_purchase
from acquire.strategies.planners.situation import BudgetScore, Situation, Stage
from acquire.strategies.planners.stages import next_stage, score_by_budget
from acquire.strategies.planners.subsets import design, pilot_size

__all__ = [
    "HORIZON",
    "LEAST_PILOT",
    "PLANNERS",
    "BudgetScore",
    "FinishingCost",
    "Plan",
    "Situation",
    "Stage",
    "design",
    "fit_correction",
    "next_stage",
    "pilot_size",
    "plan_purchase",
    "score_by_budget",
]
