"""`init` drafts a campaign that labels the user's own records."""

import re
import tomllib

import pandas as pd
import pytest

from acquire.campaign.spec import CampaignSpec

INTENTS = ["refund", "lost card", "Refund "] * 20
TICKETS = pd.DataFrame(
    {"id": range(60), "text": [f"this is what the customer wrote to us on day {n}" for n in range(60)]}
)


@pytest.fixture(autouse=True)
def without_encoders(monkeypatch):
    monkeypatch.setattr("acquire.training.pretrained.is_installed", lambda: False)


def draft(project, *arguments, **files):
    said = project.write(**files).invoke("init", *arguments).stdout
    return tomllib.loads(project.file.read_text()), said


def test_a_table_and_its_classes_make_a_campaign_with_example_labellers(project):
    keys, said = draft(project, "--classes", 'refund, "lost, stolen"', "--price=expert=2", tickets_csv=TICKETS)
    classes = {"refund": "", "lost, stolen": ""}
    assert keys["data"] == {"unlabelled": "tickets.csv", "id": "id", "label": "label", "classes": classes}
    assert keys["labellers"]["expert"]["price"] == 2 and "to label 60 records" in said
    examples = re.sub(r"(?m)^# (?=\[|\w+ = )", "", project.file.read_text())
    assert list(CampaignSpec.model_validate(tomllib.loads(examples)).labellers) == ["expert", "llm", "crowd"]


def test_classes_are_found_in_a_column_that_was_begun(project):
    keys, said = draft(project, my_tickets_csv=TICKETS.assign(intent=INTENTS[:20] + [None] * 40))
    assert (keys["data"]["label"], list(keys["data"]["classes"])) == ("intent", ["lost card", "refund"])
    assert "to label 40 records" in said


def test_labelled_records_beside_them_give_tags_and_keep_their_own_ids(project):
    labelled = TICKETS.assign(text=TICKETS.text + " again", label=[["a", "b"], ["b"], []] * 20)
    keys, _ = draft(project, unlabelled_csv=TICKETS, train_parquet=labelled)
    assert (keys["data"]["owned"], list(keys["data"]["tags"])) == ("train.parquet", ["a", "b"])
    assert keys["data"]["id_scope"] == "source"


def test_a_vendors_table_with_a_few_gaps_is_still_for_sale(project):
    keys, _ = draft(project, acme_csv=TICKETS.assign(label=INTENTS[:57] + [None] * 3))
    assert list(keys["sources"]) == ["acme"]


@pytest.mark.parametrize(
    ("arguments", "files", "said"),
    [
        (["--classes=a"], ["a_csv"], "two or more"),
        (["--classes=a,b"], ["a_csv", "b_csv"], "Name the one table"),
        (["--classes=a,b"], [], "No table to label"),
        ([], ["unlabelled_csv"], "--classes"),
    ],
)
def test_what_cannot_be_drafted_is_said(project, arguments, files, said):
    assert said in project.write(**dict.fromkeys(files, TICKETS)).invoke("init", *arguments, code=2).stderr
    assert not project.file.exists()
