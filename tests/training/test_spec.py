import subprocess
import sys

import pytest
from pydantic import ValidationError
from sklearn.linear_model import Ridge

from acquire import InputError
from acquire.training.spec import Model

RIDGE = "sklearn.linear_model.Ridge"


def test_the_fingerprint_ignores_where_and_at_what_cost(tmp_path):
    elsewhere = Model(jobs=3, dask="tcp://127.0.0.1:1", timeout=5, max_runs=9, run_cost="1.5")
    assert elsewhere.fingerprint(tmp_path) == Model().fingerprint(tmp_path)


def test_the_fingerprint_tells_models_apart(tmp_path):
    models = [
        Model(),
        Model(version=2),
        Model(ignore=["a"]),
        Model(features=["a"]),
        Model(type="manual"),
        Model(estimator=RIDGE),
        Model(estimator=RIDGE, params={"alpha": 2}),
        Model(estimator=Ridge()),
        Model(estimator=Ridge(alpha=2)),
        Model(type="python", function=lambda: 0.5),
        Model(type="python", function=lambda: 0.6),
    ]
    assert len({model.fingerprint(tmp_path) for model in models}) == len(models)
    assert Model(estimator=Ridge(alpha=2)).fingerprint(tmp_path) == models[8].fingerprint(tmp_path)


@pytest.mark.parametrize(
    "model", [Model(type="python", function="train.py:fit"), Model(type="command", command="python train.py {train}")]
)
def test_the_fingerprint_follows_the_users_file_and_not_its_folder(model, tmp_path):
    for folder, text in (("a", "x = 1"), ("b", "x = 1"), ("c", "x = 2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "train.py").write_text(text)
    assert model.fingerprint(tmp_path / "a") == model.fingerprint(tmp_path / "b") != model.fingerprint(tmp_path / "c")


@pytest.mark.parametrize(
    "settings",
    [
        {"function": "a.py:f"},
        {"type": "python"},
        {"type": "command"},
        {"params": {"C": 1}},
        {"jobs": 0},
        {"timeout": 0},
    ],
)
def test_settings_that_do_not_fit_are_refused(settings):
    with pytest.raises(ValidationError):
        Model(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "sklearn.linear_model.Rigde"}, "cannot be loaded"),
        ({"estimator": RIDGE, "params": {"alfa": 1}}, 'Did you mean "alpha"'),
        ({"estimator": RIDGE, "params": {"alpha": -1}}, "alpha"),
        ({"estimator": "sklearn.preprocessing.StandardScaler"}, "lacks fit, predict"),
        ({"type": "python", "function": "train.py:fit"}, "does not exist"),
        ({"type": "python", "function": lambda training: 1}, 'Did you mean "train"'),
        ({"type": "command", "command": "no-such-program {train} {out}"}, "not a program"),
        ({"type": "command", "command": [sys.executable, "train.py", "{train}", "{out}"]}, "does not exist"),
        ({"type": "command", "command": "cat {train} > {out}"}, "needs a shell"),
        ({"type": "command", "command": "touch {out}"}, "never mentions {train}"),
    ],
)
def test_check_names_what_cannot_be_loaded(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Model(**settings).check(tmp_path)


def test_reading_a_campaign_imports_no_learner():
    code = "import sys, acquire.training.spec; print({'sklearn', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_fingerprint_follows_a_commands_settings_and_not_its_log(tmp_path):
    model = Model(type="command", command="python -m fit --config=run.yaml --log run.log {train} {out}")
    seen = [model.fingerprint(tmp_path)]
    for name in ("run.log", "run.yaml", "fit.py"):
        (tmp_path / name).write_text("changed")
        seen.append(model.fingerprint(tmp_path))
    assert seen[0] == seen[1] != seen[2] != seen[3]
