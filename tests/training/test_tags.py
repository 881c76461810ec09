"""Labels that are lists of tags."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from sklearn.linear_model import RidgeClassifier

import acquire
from acquire.training import metrics, results, tags
from acquire.training.estimators import Learner
from acquire.training.task import Job, Task

NAMES = np.array(["a", "b", "c"], object)


def tagged(count, seed=0):
    """A record has each tag if its number of that name is over nothing."""
    numbers = np.random.default_rng(seed).normal(size=(count, 3)).round(3)
    return pd.DataFrame(numbers, columns=NAMES).assign(tags=[NAMES[row > 0].tolist() for row in numbers])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("accuracy", lambda has, chances: reference.accuracy_score(has, chances > 0.5)),
        ("f1", lambda has, chances: reference.f1_score(has, chances > 0.5, average="macro")),
        ("precision", lambda has, chances: reference.precision_score(has, chances > 0.5, average="macro")),
        ("auc", reference.roc_auc_score),
        ("log_loss", lambda has, chances: reference.log_loss(has.ravel(), chances.ravel())),
    ],
)
def test_each_metric_agrees_with_scikit_learn(metric, expected):
    table = tagged(200)
    chances = (table[NAMES] + np.random.default_rng(1).normal(size=(200, 3))).rank() / 201
    (score,) = results.scores(chances, Task("tags", metric, table), Job("all", table))
    assert score.value == pytest.approx(expected((table[NAMES] > 0).to_numpy(), chances.to_numpy()))
    assert score.low < score.value < score.high


def test_a_trainer_may_give_lists_in_any_order_or_their_json():
    table = tagged(30)
    for given in ([each[::-1] for each in table.tags], pd.DataFrame({"prediction": table.tags.map(json.dumps)})):
        assert results.scores(given, Task("tags", "accuracy", table), Job("all", table))[0].value == 1


@pytest.mark.parametrize("estimator", [None, RidgeClassifier()])
def test_a_set_of_tags_that_was_never_seen_is_predicted(estimator):
    train, test = tagged(300), tagged(200, seed=1)
    train, test = train[train.tags.map(len) < 3], test[test.tags.map(len) == 3]
    predicted = Learner(estimator, classifies=True).fit(train[NAMES], train.tags.to_numpy(), 0).predict(test[NAMES])
    assert metrics.score("recall", tags.as_tuples(test.tags), predicted).value > 0.75


def test_worth_reads_tags_from_csv_and_leaves_out_empty_lists(tmp_path):
    table = tagged(120)
    table.assign(tags=table.tags.map(json.dumps)).to_csv(tmp_path / "a.csv", index=False)
    found = acquire.worth(tmp_path / "a.csv", "tags", estimator=RidgeClassifier(), jobs=1)
    assert (found.metric, found.rows) == ("f1", table.tags.map(bool).sum())
    assert found.classes == (table[NAMES] > 0).sum().to_dict()
    assert found.guessing < 0.8 < 0.9 < found.now.score


def test_a_score_goal_buys_for_tags(project):
    table = tagged(400).rename_axis("id").reset_index()
    shouted = table[100:].assign(tags=table.tags.map(lambda each: "; ".join(each).upper() or "none"))
    project.write(
        'budget = 3\ndata = { id = "id", label = "tags", owned = "own.parquet", tags = ["a", "b", "c"] }\n'
        'goal = { metric = "f1", rounds = 1 }\nmodel = { estimator = "sklearn.linear_model.RidgeClassifier", jobs = 1 }\n'
        'sources.shop = { path = "shop.csv", price = 0.1 }',
        own_parquet=table[:100],
        shop_csv=shouted,
    )
    assert project.run()["score"] > 0.85
    bought = project.records()
    assert bought.tags.map(list).tolist() == table.tags[bought.id].tolist() and not bought.tags.map(len).all()
