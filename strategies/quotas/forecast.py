"""What following the plan will cost, over the ways that luck, unknown shares and rejections may fall."""

import math
from dataclasses import dataclass, replace

import numpy as np

from acquire.strategies.quotas.problem import Plan, Quotas, Seller
from acquire.strategies.quotas.programme import FAR_MORE, Programme, cheapest
from acquire.strategies.quotas.steps import DEFAULTS
from acquire.strategies.samplers.arrays import Floats

SCENARIOS, FEWEST_SCENARIOS = 32, 8
MOST_ENTRIES = 100_000  # of sellers by cells by margins, in all scenarios together
DEVIATIONS = (
    1.9  # on each side of a 90% range. It is over 1.64, since the scenarios are few and the model is not exact.
)
HINDSIGHT = 1  # standard deviations that the scenarios save by knowing the luck beforehand
REPLANNING = 0.03  # of what is drawn blind: the least on each side of the range
TOWARD_IDEAL = 0.7  # how far the range reaches toward an untried seller that sends just what is needed
USELESS = 0.15  # the chance that an untried seller adds nothing
UNTRIED_LIKENESS = 2  # the gamma shape of an untried seller's share of a quota, about the usual one


@dataclass(frozen=True)
class Forecast:
    cost: float
    low: float  # with `high`, a 90% range
    high: float


def forecast(quotas: Quotas, sellers: list[Seller], plan: Plan, seed: int = 0) -> Forecast:
    """`plan` is the cheapest for these quotas and sellers, whatever the budget."""
    costs, blind_spend = _scenarios(quotas, sellers, plan, seed), plan.spend[plan.blind > 0].sum()
    cost, deviation = max(float(costs.mean()), min(plan.cost, float(costs.max()))), float(costs.std())
    low = max(min(cost - DEVIATIONS * deviation, plan.cost), min(float(costs.min()), plan.cost) - deviation, 0)
    high = max(cost + (DEVIATIONS + HINDSIGHT) * deviation, float(costs.max()))
    if deviation:  # a buyer who plans again and again does a little better or worse than any one plan
        low, high = min(low, cost - REPLANNING * blind_spend), max(high, cost + REPLANNING * blind_spend)
    if (best := _with_ideal_untried(quotas, sellers, plan)) < low:
        low -= TOWARD_IDEAL * (low - best)
    if (fallback := _without_untried(quotas, sellers, plan)) > cost:
        cost, high = cost + USELESS * (fallback - cost), max(high, fallback)
    return Forecast(cost, low, high + _for_rejections(sellers, plan))


def _with_ideal_untried(quotas: Quotas, sellers: list[Seller], plan: Plan) -> float:
    """The cost if untried sellers send the cells as they are needed. Scenarios draw each alone, and miss that."""
    is_untried = [seller.shares is not None and not seller.evidence and seller.supply > 0 for seller in sellers]
    if not any(is_untried) or quotas.members.nnz > len(quotas.held):  # crossed cells are drawn by their margins
        return math.inf
    needed, ideal = plan.used / np.bincount(quotas.family, plan.used).clip(1e-9)[quotas.family], []
    for seller, untried in zip(sellers, is_untried, strict=True):
        if untried and seller.shares is not None:
            seller = replace(seller, shares=needed * np.bincount(quotas.family, seller.shares)[quotas.family])
        ideal.append(seller)
    return cheapest(quotas, ideal).cost


def _without_untried(quotas: Quotas, sellers: list[Seller], plan: Plan) -> float:
    """The cost if the untried sellers in the plan prove useless; 0 if there are none, or nothing can replace them."""
    is_untried = [seller.shares is not None and not seller.evidence for seller in sellers]
    if not plan.blind[is_untried].any():
        return 0
    known = [
        replace(seller, shares=None) if untried else seller for seller, untried in zip(sellers, is_untried, strict=True)
    ]
    fallback = cheapest(quotas, known)
    return fallback.cost if fallback.short.sum() <= plan.short.sum() + 0.5 else 0


def _for_rejections(sellers: list[Seller], plan: Plan) -> float:
    """The most that is likely to go on rejections not yet seen, on the order that replaces them, and on spares."""
    more = 0.0
    for seller, targeted, spend in zip(sellers, plan.targeted, plan.spend, strict=True):
        price = seller.tiers[0][1] + seller.premium
        if targeted.any():
            more += seller.unseen_rejections * targeted.sum() * price + seller.fee + (seller.min_order - 1) * price
        if seller.is_slow:
            more += (DEFAULTS.wait_price + (0 if targeted.any() else seller.unseen_rejections)) * spend
    return more


def _scenarios(quotas: Quotas, sellers: list[Seller], plan: Plan, seed: int) -> Floats:
    """The least cost in each. They come in pairs of opposite luck."""
    blind = [(seller, count) for seller, count in zip(sellers, plan.blind, strict=True) if seller.shares is not None]
    if not any(count or math.isfinite(seller.evidence) for seller, count in blind):
        return np.array([plan.cost])
    count = int(np.clip(MOST_ENTRIES / (len(sellers) * quotas.members.nnz), FEWEST_SCENARIOS, SCENARIOS))
    luck_rng, shares_rng = np.random.default_rng(seed).spawn(2)
    most = FAR_MORE * (plan.billed.sum() + 1) if len(plan.choices) else None
    rests_on_a_guess, costs = any(count and math.isfinite(seller.evidence) for seller, count in blind), []
    for _ in range(count // 2):
        luck = luck_rng.standard_normal(len(quotas.held))
        doubts = shares_rng.standard_normal((len(sellers), len(quotas.needs)))
        for sign in (1, -1):
            drawn = [_with_drawn_shares(seller, quotas, sign * z) for seller, z in zip(sellers, doubts, strict=True)]
            held = quotas.held + _luck(quotas, drawn, plan, sign * luck)
            if rests_on_a_guess:  # other shares may call for other sellers
                costs.append(cheapest(replace(quotas, held=held), drawn).cost)
            else:
                costs.append(Programme(replace(quotas, held=held), drawn, most).solve(plan.choices).cost)
    return np.array(costs)


def _with_drawn_shares(seller: Seller, quotas: Quotas, scores: Floats) -> Seller:
    """Sellers differ by quota, so a cell's share moves with each of the margins that it is in."""
    if seller.shares is None or math.isinf(seller.evidence):
        return seller
    variance = np.log1p(1 / (seller.evidence * (quotas.members @ seller.shares) + UNTRIED_LIKENESS))
    shares = seller.shares * np.exp((scores * np.sqrt(variance) - variance / 2) @ quotas.members)
    most = np.maximum(np.bincount(quotas.family, seller.shares), 1)
    return replace(seller, shares=shares / np.maximum(np.bincount(quotas.family, shares) / most, 1)[quotas.family])


def _luck(quotas: Quotas, sellers: list[Seller], plan: Plan, scores: Floats) -> Floats:
    """How many more records than expected the plan's blind purchases bring each cell."""
    expected, variance = np.zeros((2, len(quotas.held)))
    for seller, count in zip(sellers, plan.blind, strict=True):
        if seller.shares is not None and count:
            expected += count * seller.shares
            variance += count * seller.shares * max(1 - count / seller.supply, 0)  # a whole file holds no surprise
    luck = scores * np.sqrt(variance)
    # A record is in one cell of a family at most, so one cell's good luck is another's bad luck.
    total, spread = np.bincount(quotas.family, luck), np.bincount(quotas.family, variance)
    coverage = np.minimum(np.bincount(quotas.family, expected) / max(plan.blind.sum(), 1e-9), 1)
    luck -= ((1 - np.sqrt(1 - coverage)) * total / np.maximum(spread, 1e-9))[quotas.family] * variance
    return luck.clip(-expected, expected)
