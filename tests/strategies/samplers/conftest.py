from types import SimpleNamespace

import numpy as np
import pytest


def _buy(sampler, truth, seed=0, most_batches=20_000):
    """Play a campaign on independent draws from `truth`, and keep every ask."""
    rng, truth, asks = np.random.default_rng(seed), np.array(truth, dtype=float), []
    found = np.zeros(truth.shape[1], dtype=np.int64)
    while (wanted := sampler.ask()).any():
        asks.append(wanted)
        assert len(asks) < most_batches, "the campaign does not end"
        for source in np.flatnonzero(wanted):
            hits = rng.multinomial(wanted[source], [*truth[source], max(1 - truth[source].sum(), 0)])[:-1]
            found += hits
            sampler.tell(source, queries=wanted[source], hits=hits)
    asks = np.array(asks, dtype=np.int64).reshape(-1, len(truth))
    return SimpleNamespace(asks=asks, queries=asks.sum(axis=0), orders=(asks > 0).sum(axis=0), found=found)


@pytest.fixture(scope="session")
def buy():
    return _buy
