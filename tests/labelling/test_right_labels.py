"""Whole campaigns that label a team's own records."""

import numpy as np
import pandas as pd
import pytest

import acquire


def test_every_record_is_exported_once_in_its_order_with_a_label_better_than_the_llms(finished_team):
    team = finished_team
    status, records = team.status, team.campaign.records()
    assert status["state"] == "met"
    assert records.id.tolist() == team.table.id.tolist()
    assert set(records._labelled_by) <= {"llm", "crowd", "expert", "model"}
    assert records._confidence.between(0, 1).all()
    assert status["score"] == pytest.approx(team.share_right(), abs=0.05)
    assert team.share_right() > 0.95
    assert len(team.campaign.sql("FROM answers")) == sum(
        each.asked.total() for each in (team.llm, team.crowd, team.expert)
    )
    assert team.run()["spent"] == status["spent"]


def test_a_target_is_met_on_a_blind_audit_for_less_than_the_expert_alone(team):
    team.terms |= {"budget": 200, "goal": {"metric": "right_labels", "target": 0.95}}
    team.expert.shows_suggestions = True
    status = team.run()
    assert (status["state"], team.share_right() >= 0.95, float(status["spent"]) < 70) == ("met", True, True)
    audited = set(team.campaign.sql("SELECT record FROM label_picks WHERE purpose = 'audit'").record)
    assert audited
    assert all(record["_suggested"] is None for record in team.expert.seen if record["_record"] in audited)


def test_a_target_beyond_the_budget_ends_short_and_says_what_finishing_would_cost(team):
    team.hurried(5)
    team.terms["budget"], team.terms["goal"]["target"] = 4, 0.99
    status = team.run()
    assert (status["state"], float(status["cost_to_finish"]) > 4) == ("short", True)
    assert len(team.campaign.records()) == len(team.table)


def test_with_no_trusted_labeller_it_labels_and_says_what_it_cannot_know(team):
    team.hurried()
    del team.terms["labellers"]["expert"]
    status = team.run()
    assert team.share_right() > 0.9
    assert any("No labeller is trusted" in warning for warning in status["warnings"])


def test_the_scorecard_finds_the_worker_who_guesses(team):
    team.hurried()
    del team.terms["labellers"]["llm"]
    team.terms["budget"] = 80
    cards = {card["labeller"]: card for card in team.run()["labellers"]}
    assert [each["worker"] for each in cards["crowd"]["workers"] if each["guessing"]] == ["w3"]
    listed = team.campaign.sql("SELECT id, label FROM doubtful_answers JOIN records ON record = _record")
    assert len(listed) > 20
    assert np.mean(listed.label != team.truth[listed.id]) > 0.9


def test_plan_shows_right_labels_against_money_and_writes_nothing(team):
    quote = team.campaign.plan()
    scores = [each["score"][1] for each in quote["by_budget"]]
    assert (quote["action"], scores) == ("label", sorted(scores))
    assert not (team.folder / "tickets.duckdb").exists()
    assert not team.llm.asked


def test_restarts_and_the_order_of_labellers_change_nothing(team, finished_team):
    team.terms["labellers"] = dict(reversed(team.terms["labellers"].items()))
    for _ in range(3):
        assert team.run(approve=4)["state"] == "waiting"
    team.run()
    for name in ("llm", "crowd", "expert"):
        assert getattr(team, name).asked == getattr(finished_team, name).asked
    assert team.campaign.records().intent.equals(finished_team.campaign.records().intent)


@pytest.mark.parametrize("goal", [pytest.param({}, marks=pytest.mark.slow), {"target": 0.95}])
def test_people_are_waited_for_at_most_five_times(team, goal):
    team.terms["goal"] |= goal
    team.terms["budget"], waits = 60, 0
    team.expert.slow = team.crowd.slow = True
    while team.run()["state"] == "waiting" and waits < 10:
        waits += 1
        for people in (team.expert, team.crowd):
            people.ready |= people.orders.keys()
    assert 1 <= waits <= 5
    assert team.share_right() >= 0.95


def test_a_labeller_that_fails_stops_the_run_before_the_others_take_its_work(team):
    team.hurried()
    team.llm.fault = acquire.NotCharged("401 wrong key", lasting=True)
    status = team.run()
    assert (status["state"], "401 wrong key" in status["reason"]) == ("short", True)
    assert float(status["spent"]) < 0.25 * team.terms["budget"]
    team.llm.fault = None
    assert team.run()["state"] == "met"


def test_a_labeller_with_other_words_is_soon_stopped_and_a_mapping_makes_its_answers_count(team):
    team.hurried()
    team.llm.say = lambda label, record: label[0].upper()
    status = team.run()
    assert (status["state"], team.llm.asked.total(), "names a class" in status["reason"]) == ("short", 50, True)
    team.terms["labellers"]["llm"]["values"] = {"R": "refund", "L": "lost card", "O": "other"}
    assert team.run()["state"] == "met"
    assert team.campaign.sql("FROM answers WHERE NOT accepted").empty


def test_a_class_that_is_added_later_takes_the_answers_that_named_it(team):
    team.hurried()
    team.terms["data"]["classes"] = ["refund", "lost card"]
    spent = team.run()["spent"]
    assert set(team.campaign.records().intent) == {"refund", "lost card"}
    team.terms["data"]["classes"] = ["refund", "lost card", "other"]
    assert team.share_right() > 0.85
    assert team.campaign.status()["spent"] == spent


def test_a_labeller_that_is_renamed_or_removed_keeps_its_answers(finished_team):
    team = finished_team.hurried(1)
    before, labellers = team.share_right(), team.terms["labellers"]
    labellers["gpt"] = labellers.pop("llm")
    del labellers["expert"]
    assert team.share_right() == pytest.approx(before, abs=0.01)
    team.terms["budget"] = 32
    team.run()  # which checks that the LLM was not asked again


def test_labels_that_the_records_have_already_are_kept_and_cost_nothing(team):
    team.hurried()
    team.table["intent"] = np.where(team.table.id < 100, np.char.upper(team.truth), None)
    team.run()
    records = team.campaign.records()[:100]
    assert (records.intent.tolist(), set(records._labelled_by)) == (team.truth[:100].tolist(), {"owned"})
    assert all(record["id"] >= 100 and "intent" not in record for record in team.expert.seen)


@pytest.mark.slow
def test_records_that_are_added_are_labelled_too(team):
    team.hurried()
    team.terms["data"]["unlabelled"] = team.table[:300]
    team.run()
    team.terms |= {"budget": 40, "data": team.terms["data"] | {"unlabelled": team.table}}
    assert team.run()["state"] == "met"
    assert (len(team.campaign.records()), team.share_right() > 0.95) == (400, True)


def test_tags_are_read_in_any_order_and_exported_as_lists(team):
    team.hurried()
    team.terms["data"]["tags"] = [*team.terms["data"].pop("classes"), "urgent"]
    team.llm.say = lambda label, record: f"Urgent; {label}" if label == "lost card" else label
    team.crowd.say = team.expert.say = lambda label, record: {"lost card": [label, "urgent"], "other": []}.get(
        label, [label]
    )
    team.run()
    wanted = {"lost card": ["lost card", "urgent"], "refund": ["refund"], "other": []}
    found = team.campaign.records().intent
    assert np.mean([list(tags) == wanted[truth] for tags, truth in zip(found, team.truth, strict=True)]) > 0.9


def test_numbers_take_the_most_trusted_answer(team):
    team.hurried()
    del team.terms["data"]["classes"], team.terms["labellers"]["crowd"]
    team.llm.say, team.expert.say = (lambda label, record: record["id"] + 0.5), (lambda label, record: record["id"])
    team.run()
    records = team.campaign.records()
    assert (records.intent.astype(float) - records.id).tolist() == [
        0 if team.expert.asked[row] else 0.5 for row in records.id
    ]
    assert len(records) == len(team.table)


def test_a_vendors_labels_are_checked_and_the_wrong_ones_put_right(team):
    team.hurried()
    sold = np.where(team.table.id % 4, team.truth, np.roll(team.truth, 1))
    del team.terms["data"]["unlabelled"]
    team.terms |= {"require": [{"count": 400}], "budget": 44}
    team.terms["sources"] = {"shop": {"path": team.table.assign(intent=sold), "price": 0.01}}
    (card,) = [card for card in team.run()["labellers"] if card["labeller"] == "shop"]
    assert card["accuracy_interval"][0] <= np.mean(sold == team.truth) <= card["accuracy_interval"][1]
    assert team.share_right() > 0.97
    claims = team.campaign.records(doubtful=True)
    assert claims.intent.tolist() == sold[claims.id].tolist()
    assert (len(claims) > 30, np.mean(claims.intent != team.truth[claims.id]) > 0.9) == (True, True)


def test_counts_of_a_class_are_filled_by_the_trusted_labeller_where_there_is_no_goal(team):
    del team.terms["goal"]
    team.terms["require"] = [{"count": 10, "each": {"intent": ["refund", "other"]}}]
    assert team.run()["state"] == "met"
    assert (team.share_right(), team.llm.asked.total()) == (1, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda terms: terms["labellers"]["expert"].pop("price"), r"\[labellers.expert\]: price is missing"),
        (lambda terms: terms.pop("labellers"), "needs someone to ask"),
        (lambda terms: terms["goal"].update(target=95), "Did you mean 0.95"),
        (lambda terms: terms["data"].update(classes=["a", "A "]), "listed twice"),
        (lambda terms: terms["data"].update(unlabelled=pd.DataFrame({"key": [1]})), r"\[data\] unlabelled: .*\"id\""),
        (lambda terms: terms["labellers"]["llm"].update(trustd=True), 'Did you mean "trusted"'),
    ],
)
def test_a_mistake_gets_one_message_and_costs_nothing(team, change, message):
    change(team.terms)
    with pytest.raises(acquire.InputError, match=message):
        team.campaign.run(yes=True)
    assert not team.llm.asked


@pytest.mark.parametrize("has_id", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_ledger_follows_edits_to_the_file_and_pays_for_no_record_again(team, has_id):
    team.hurried()
    if not has_id:
        del team.terms["data"]["id"]
    team.terms["budget"] = 10
    team.run()
    edited = team.table[10:].assign(note="new", intent=None)
    edited.loc[10, "intent"] = mine = next(label for label in team.terms["data"]["classes"] if label != team.truth[10])
    team.terms["data"]["unlabelled"], team.terms["budget"] = edited, 12
    asked = len(team.expert.seen)
    team.run()
    records = team.campaign.records()
    assert (records.id.tolist(), set(records.note), records.intent[0]) == (edited.id.tolist(), {"new"}, mine)
    assert all(record["id"] > 10 for record in team.expert.seen[asked:])
    # Without an id, only a row that comes back as it left can be known again.
    team.terms["data"]["unlabelled"] = team.table.assign(note=np.where((team.table.id >= 10) | has_id, "new", None))
    team.run()
    assert (len(team.campaign.records()), team.llm.asked.total()) == (400, 400)
