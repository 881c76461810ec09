"""A model goal that starts from unlabelled records alone."""

import pytest
from sklearn.linear_model import LogisticRegression


@pytest.fixture
def team(team):
    team.terms |= {
        "goal": {"metric": "accuracy"},
        "model": {"estimator": LogisticRegression(), "jobs": 1},
        "budget": 60,
    }
    return team


def test_it_buys_its_own_validation_labels_and_exports_the_training_set(team):
    team.hurried()
    status, records, everything = team.run(), team.campaign.records(), team.campaign.records(all=True)
    validation = everything[everything._outcome == "validation"]
    assert status["validation"] == {"records": len(validation), "cost": f"{0.5 * len(validation):.2f}"}
    assert (validation.intent == team.truth[validation.id]).all()
    assert not set(validation.id) & set(records.id)
    model = LogisticRegression().fit(records[["a", "b", "c"]], records.intent)
    assert status["score"] == pytest.approx(model.score(validation[["a", "b", "c"]], validation.intent), abs=0.03)
    assert (status["state"], status["score"] > 0.85) == ("met", True)


@pytest.mark.slow
def test_it_stops_at_a_target(team):
    team.terms |= {"goal": {"metric": "accuracy", "target": 0.85}, "budget": 100}
    status = team.run()
    assert (status["state"], status["score"] >= 0.85, float(status["spent"]) < 50) == ("met", True, True)


@pytest.mark.slow
def test_a_validation_file_is_used_where_there_is_one(team):
    team.hurried()
    team.terms["data"] |= {
        "unlabelled": team.table[:300],
        "validation": team.table[300:].assign(intent=team.truth[300:]),
    }
    status = team.run()
    assert ("validation" in status, status["score"] > 0.85) == (False, True)


@pytest.mark.slow
def test_it_works_beside_a_vendor(team):
    team.hurried(4)
    team.terms["data"]["unlabelled"] = team.table[:150]
    team.terms["sources"] = {"shop": {"path": team.table[150:].assign(intent=team.truth[150:]), "price": 0.05}}
    status = team.run()
    assert (status["state"], status["score"] > 0.8) == ("met", True)
    assert team.campaign.records().intent.notna().all()


def test_a_target_that_few_validation_labels_cannot_show_gets_more_of_them(team):
    team.terms |= {"goal": {"metric": "accuracy", "target": 0.88}, "budget": 80}
    status = team.run()
    draws = team.campaign.sql("SELECT count(*) AS n FROM label_picks WHERE purpose = 'validation' GROUP BY plan").n
    assert (status["state"], len(draws) > 1, status["validation"]["records"]) == ("met", True, draws.sum())
    everything = team.campaign.records(all=True)
    validation = everything[everything._outcome == "validation"]
    assert (len(validation), set(validation._labelled_by)) == (draws.sum(), {"expert"})


def test_validation_records_that_the_expert_has_not_labelled_cost_nothing_and_are_not_scored_on(team):
    team.expert.slow = True
    assert team.run()["validation"] == {"records": 0, "cost": "0.00"}
