"""What the whole table of counts suggests about each of its cells, before that cell's own records are weighed."""

import numpy as np

from acquire.strategies.samplers.problem import Floats

# The constants of this file and of `auto` were fitted by simulation; docs/sampling.md says on what.
IMAGINED_HITS = 3.5  # of each group, spread over the sources, so that an unseen group is not thought impossible
STEADYING = 0.7  # hits added to both sides of a ratio of found to expected
LIKENESS = 1.2  # weight of two groups turning up in the same sources
RARITY = 0.7  # weight of two groups being about as rare
NO_LIFT = 0.22  # evidence, in like groups, that a source is ordinary
PRIOR_HITS = 0.25  # what the prior usually weighs. A strong one abandons the best source of a rare group.


def typical_shares(hits: Floats, records: Floats) -> Floats:
    """Each group's share in an ordinary source. The root keeps a much-used source from speaking for all."""
    weight = np.sqrt(records)
    return np.minimum((1 / weight) @ (hits + IMAGINED_HITS / max(len(records), 3)) / weight.sum(), 1.0)


def prior_hits(hits: Floats, records: Floats, typical: Floats) -> Floats:
    """What each group's prior weighs: up to one hit if the sources are alike in it, and little if a few hold it all."""
    expected = records[:, None] * typical
    scatter = (((hits - expected) ** 2 - hits) / (expected + 1) ** 2).sum(axis=0)  # beyond Poisson's
    evidence = ((expected / (expected + 1)) ** 2).sum(axis=0)
    overall = (scatter.sum() + 10) / (evidence.sum() + 10)
    return PRIOR_HITS / np.maximum((scatter + 1.2 * overall) / (evidence + 1.2), PRIOR_HITS)


def lifts(hits: Floats, records: Floats, typical: Floats) -> Floats:
    """[i, j]: how many times the typical share source i has of the other groups that resemble group j.

    A rare group is seen too seldom to rank the sources by, but it tends to lie where groups like it do: a carrier
    that serves many small states is the place to look for one more.
    """
    if len(typical) == 1:
        return np.ones_like(hits)
    expected = records[:, None] * typical
    found, due = hits / (expected + STEADYING), expected / (expected + STEADYING)
    profile = found + STEADYING / (expected + STEADYING)
    fit = hits.T @ np.log(profile * records.sum() / (records @ profile))  # of j's hits, if it lay as k does
    size, tempering = np.log(typical), LIKENESS / np.sqrt(1 + hits.sum(axis=0))
    likeness = tempering[:, None] * fit - RARITY * np.abs(size[:, None] - size)
    np.fill_diagonal(likeness, -np.inf)
    weights = np.exp(likeness - likeness.max(axis=1, keepdims=True))
    return (NO_LIFT + found @ weights.T) / (NO_LIFT + due @ weights.T)
