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
    status, records, everything = team.run(), team.campaign.records(), team.campaign.records(all=True)
    validation = everything[everything._outcome == "validation"]
    assert status["validation"] == {"records": len(validation), "cost": f"{0.5 * len(validation):.2f}"}
    assert (validation.intent == team.truth[validation.id]).all()
    assert not set(validation.id) & set(records.id)
    model = LogisticRegression().fit(records[["a", "b", "c"]], records.intent)
    assert status["score"] == pytest.approx(model.score(validation[["a", "b", "c"]], validation.intent), abs=0.03)
    assert (status["state"], status["score"] > 0.85) == ("met", True)


def test_it_stops_at_a_target(team):
    team.terms |= {"goal": {"metric": "accuracy", "target": 0.85}, "budget": 100}
    status = team.run()
    assert (status["state"], status["score"] >= 0.85, float(status["spent"]) < 50) == ("met", True, True)


def test_a_validation_file_is_used_where_there_is_one(team):
    team.terms["data"] |= {
        "unlabelled": team.table[:300],
        "validation": team.table[300:].assign(intent=team.truth[300:]),
    }
    status = team.run()
    assert ("validation" in status, status["score"] > 0.85) == (False, True)


def test_it_works_beside_a_vendor(team):
    team.terms["data"]["unlabelled"] = team.table[:150]
    team.terms["sources"] = {"shop": {"path": team.table[150:].assign(intent=team.truth[150:]), "price": 0.05}}
    status = team.run()
    assert (status["state"], status["score"] > 0.8) == ("met", True)
    assert team.campaign.records().intent.notna().all()
