"""Planners: from measured scores and prices to how many records of each pool to buy."""

from acquire.strategies.planners.correction import fit_correction
from acquire.strategies.planners.purchase import PLANNERS, plan_purchase
from acquire.strategies.planners.subsets import LEAST_PILOT, design, pilot_size
from acquire.strategies.planners.terms import HORIZON, Plan

__all__ = ["HORIZON", "LEAST_PILOT", "PLANNERS", "Plan", "design", "fit_correction", "pilot_size", "plan_purchase"]
