"""Every number that `auto` and `estimate` could sensibly have otherwise. Limits on size and time stay with their code.

`python -m studies.tune_sampler` searches `SamplerConstants`.
`python -m studies.quote_coverage` measures the range that `RangeConstants` give.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplerConstants:
    """`Auto(constants=SamplerConstants(optimism=2), ...)` runs with other values."""

    # How much is ordered at once
    grain: float = 0.0007  # of the campaign's cost: a smaller order than this saves too little to be worth a batch
    sure_part: float = 0.5  # of what every scenario needs, bought at once
    likely_part: float = 0.03  # of what the mean scenario needs: the least step of the best source
    quartile_part: float = 0.3  # the same, of what three scenarios in four need
    luck_spread: float = 1.2  # the scenarios' spread in luck, against its true spread
    doubt_spread: float = 3.5  # the same for the variance of learnt shares
    finish_waste: float = 0.03  # of the grain: what one of the last orders may lose against single queries

    # Which sources of unknown shares are tried
    pilot_size: float = 0.25  # a first order, against the root of the records needed from each source
    trial_spend: float = 0.005  # of the spend to come: the least later order to a source that is being tried
    trial_part: float = 0.15  # the same, of what the mean scenario needs from that source
    growth: float = 0.3  # of a learnt source's records so far: the most that one order adds
    lone_growth: float = 3.0  # the same for the only source, as far as each query is sure to be needed
    horizon: float = 0.018  # the part of the spend to come that a better source might save
    optimism: float = 0.9  # weight of a source's standard deviation in worth
    one_hit: float = 0.58  # weight of what one lucky hit would show
    hope_power: float = 0.7  # how fast that weight falls with the source's worth so far
    near_top: float = 0.26  # sources whose score is this near the top, as a part of its lead, are ordered together

    # What is expected of a share before its own records are weighed
    prior_hits: float = 0.25  # what the prior usually weighs. A strong one abandons the best source of a rare group.
    imagined_hits: float = 3.5  # of each group, spread over the sources, so that an unseen one is not ruled out
    steadying_hits: float = 0.7  # added to both sides of a ratio of found to expected
    likeness: float = 1.2  # weight of two groups turning up in the same sources
    rarity: float = 0.7  # weight of two groups being about as rare
    no_lift: float = 0.22  # evidence, in like groups, that a source is ordinary
    promise_power: float = 0.8  # how far a source that is rich in like groups is expected to surprise

    # Vendors' claims
    claim_hits: float = 8.0  # what a claim weighs
    claim_promise: float = 0.15  # how much less a claimed source is likely to surprise than an unknown one
    claim_audit: float = 0.02  # the most, of the spend to come, that goes on checking claims
    claim_growth: float = 1.0  # as `growth`, while a source's claims hold
    claim_stake: float = 0.03  # of a source's part in the plan: the first order that its claim justifies
    claim_untrue: float = 14.0  # deviance at which claims are dropped
    claim_understated: float = 6.0  # the same for one that is too low, since the source will get few more chances

    # Sources that change
    changed: float = 28.0  # deviance at which a source is taken to have changed: over five standard deviations
    drifted: float = 3.0  # standard deviations of the deviance summed over groups, which shows a slow change in all
    moved: float = 4.5  # log odds at which known shares are taken to have moved. Luck gets there once in e^4.5 at most.
    moved_by_one: float = 3.5  # the most that one source adds to the odds that all have moved
    moved_hits: float = 2.0  # those odds are of shares some 70% from the stated ones,
    unmoved_hits: float = 100.0  # against shares within 10%
    outdated_hits: float = 4.0  # what a known share weighs once it has moved
    retry: float = 0.05  # the most, of what a source would save if it were as good as before, spent on trying it again
    sorted_doubt: float = 0.3  # relative variance of what a sorted source gives next

    # Orders that cost a fee or days
    slow_margin: float = 0.6  # standard deviations of luck that an order to a slow source allows for
    slow_pilot: float = 0.1  # of the spend to come, on first orders to slow sources of unknown shares
    haste: float = 0.03  # the most that is paid extra to keep several vendors busy at once
    short_penalty: float = 20.0  # budgets: what ending short is taken to cost


@dataclass(frozen=True)
class RangeConstants:
    """How `estimate` allows for what the programme leaves out."""

    # The parts of the scenarios that lie below and above the range. They are under 5%, since the model is not exact.
    known_tails: tuple[float, float] = (0.04, 0.04)
    learning_tails: tuple[float, float] = (0.02, 0.03)

    hindsight: float = 0.1  # standard deviations of cost that knowing the luck beforehand would save
    small_orders: float = 10.0  # to a source whose fee is too small to change how it is bought
    learning_orders: float = 6.0  # to a source in the plan whose shares are being learnt
    other_orders: float = 2.0  # to any other source meanwhile

    # Sources that have a claim or some records
    claim_hits: float = 60.0  # what a claim weighs. `auto` guards against a false one; the range is for one near true.
    oversure: float = 1.5  # times the posterior variance: the plan's sources were picked for looking good
    trying: float = 0.2  # the most that trying other sources costs, in standard deviations of the planned ones' worth
    misspent: float = 0.6  # the most that is lost, of what keeping to today's plan would lose

    # Sources that have never been tried
    usual_scatter: float = 0.7  # relative variance of a share between sources, until the known ones show otherwise
    scatter_doubt: float = 1.3  # the standard deviation of its log
    most_doubt: float = 1.0  # the most that the same can be for a group's usual share
    unlike: float = 0.4  # the most that the chance can be, beside one known source, that the others are unlike it
    trial_records: float = 0.8  # a useless source is dropped after about the price of so many dear records
    regret: float = 1.3  # standard deviations of luck that learning the best mix costs


DEFAULTS, RANGE = SamplerConstants(), RangeConstants()
