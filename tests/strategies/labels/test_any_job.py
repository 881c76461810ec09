"""What holds for every job, however odd."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from acquire.strategies.labels import METHODS, NO_LABEL, Purpose, fit_consensus, right_by_money, scorecard

SELLERS = st.fixed_dictionaries(
    {
        "price": st.sampled_from([0, 0.01, 0.07, 0.5]),
        "skills": st.sampled_from([(1.0,), (0.7,), (0.9, 0.6, 0.0)]),
        "most": st.sampled_from([1, 1, 4]),
        "trusted": st.booleans(),
        "slow": st.booleans(),
        "fee": st.sampled_from([0, 0, 1.5]),
        "min_order": st.sampled_from([1, 1, 12]),
        "blank": st.sampled_from([0, 0, 0.2, 1]),
    }
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    sellers=st.lists(SELLERS, min_size=1, max_size=3),
    size=st.sampled_from([0, 1, 5, 80]),
    classes=st.sampled_from([1, 2, 5, 200]),
    budget=st.sampled_from([0, 0.6, 8, 1000]),
    goal=st.sampled_from([{}, {"target": 0.9}, {"target": 1.0}, {"aim": "model", "needs_validation": True}]),
    lacks=st.sampled_from([{}, {}, {"vectors": None}, {"classes": 0}]),
    method=st.sampled_from(METHODS),
)
def test_a_job_ends_within_its_terms(make_world, sellers, size, classes, budget, goal, lacks, method):
    world = make_world([make_world.Seller(**each) for each in sellers], size, classes)
    job, last = world.play(replace(world.job(budget, **goal), **lacks), method)  # which checks the money and the orders

    most = world.job(0).allowed
    found = fit_consensus(replace(job, allowed=most * 0, most=most), method)  # with no labeller at hand
    for name, values in vars(found).items():
        np.testing.assert_array_equal(values, getattr(last.consensus, name))
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert ((found.label >= NO_LABEL) & (found.label < classes)).all()
    assert (found.label[job.answers.record[job.answers.label != NO_LABEL]] != NO_LABEL).all()
    assert not found.is_for_training[found.label == NO_LABEL].any()
    assert not found.is_for_training[job.picks.record[job.picks.purpose == Purpose.VALIDATION]].any()
    is_slow = np.array([each["slow"] for each in sellers])
    assert len(set(job.picks.round[is_slow[job.picks.labeller]])) <= 5
    if last.verdict == "met":
        assert any(each["trusted"] for each in sellers)
    card = scorecard(job, found)
    assert sum(each.answers for each in card.labellers) == len(card.chance_wrong) == len(job.answers.record)
    accuracies = [each.accuracy for each in card.labellers if each.answers]
    for share in [last.right, *right_by_money(job, [0, 5]), *accuracies]:
        assert 0 <= share.low <= share.value <= share.high <= 1
