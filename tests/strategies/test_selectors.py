import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from acquire import InputError
from acquire.strategies.selectors import METHODS, select


def test_entropy_and_least_confidence_differ():
    chances = [[0.5, 0.5, 0], [0.6, 0.2, 0.2], [1, 0, 0]]
    assert select("entropy", 3, probabilities=chances).tolist() == [1, 0, 2]
    assert select("least-confidence", 3, probabilities=chances).tolist() == [0, 1, 2]
    assert select("margin", 3, probabilities=[[0.4, 0.3, 0.3], [0.5, 0.5, 0], [0.1, 0.8, 0.1]]).tolist() == [1, 0, 2]


@given(st.integers(0, 1000))
def test_k_centres_always_takes_the_farthest(seed):
    points, labelled = np.split(np.random.default_rng(seed).normal(1e9, size=(45, 3)), [40])
    taken = select("k-centres", 10, features=points, chosen=labelled)
    for place, row in enumerate(taken):
        assert row == cdist(points, np.vstack([labelled, points[taken[:place]]])).min(axis=1).argmax()


@given(st.sampled_from(METHODS), st.integers(0, 12), st.integers(0, 12))
def test_no_record_is_taken_twice_even_among_equals(method, count, rows):
    same = np.full((rows, 2), 0.5)
    taken = select(method, count, probabilities=same, features=same)
    assert len(set(taken)) == len(taken) == min(count, rows)


@pytest.mark.parametrize("method", METHODS)
def test_ties_fall_by_the_seed_and_not_by_position(method):
    same = np.full((100, 2), 0.5)
    first, again, other = (select(method, 5, probabilities=same, features=same, seed=s).tolist() for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("k-centers", {}, 'Did you mean "k-centres"'),
        ("entropy", {"features": [[1]]}, "needs the probabilities"),
        ("entropy", {"probabilities": [[0.5, np.nan]]}, r"probabilities\[0, 1\]"),
        ("k-centres", {"features": [[1, 2]], "chosen": [[1]]}, "must match"),
    ],
)
def test_bad_arrays_are_named(method, given, message):
    with pytest.raises(InputError, match=message):
        select(method, 1, **given)
