from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from acquire.benchmarks.planning.fitting.__main__ import command
from acquire.benchmarks.planning.fitting.episodes import draw_batch
from acquire.benchmarks.planning.fitting.recipe import RECIPES, fit
from acquire.benchmarks.planning.fitting.trained import trained_worlds
from acquire.strategies.forecasters.auto import LearntForecast
from acquire.strategies.forecasters.network import stored_weights


def test_the_command_writes_weights_of_the_shipped_shape(tmp_path):
    lines = [f"a,{size},{1 - size**-0.3}" for size in 2 ** np.arange(4, 14)]
    (tmp_path / "curves.csv").write_text("\n".join(["curve,size,accuracy", *lines]))
    options = [str(tmp_path / "curves.csv"), "--out", str(tmp_path), "--effort", "0.00002"]
    assert CliRunner().invoke(command, options, catch_exceptions=False).exit_code == 0
    for name in RECIPES:
        shapes = {layer: values.shape for layer, values in np.load(tmp_path / f"{name}.npz").items()}
        assert shapes == {layer: values.shape for layer, values in stored_weights(name).items()}


def test_a_short_fit_learns_that_a_rising_curve_goes_on_rising():
    recipe = replace(RECIPES["curve"], steps=150, members=1, width=16, blocks=1, batch=32)
    weights = {
        name: values.astype(np.float32) for name, values in fit(recipe, [draw_batch(500, 1, [], 0)], print).items()
    }
    sizes = 2.0 ** np.arange(5, 12)[:, None]
    low, high = LearntForecast(sizes, 1 - sizes[:, 0] ** -0.3, "accuracy", weights=weights).quantiles(
        [2**14], [0.25, 0.95]
    )[0]
    assert 1 - 2 ** (-11 * 0.3) < low < 1 - 2 ** (-14 * 0.3) < high


def test_trained_models_learn_and_give_usable_episodes():
    worlds = [world for seed in (273, 702) for world in trained_worlds(seed)]
    averaged = [world.scores for world in worlds if world.suite == "averaged" and world.metric == "accuracy"]
    assert averaged
    assert all(scores[-1] > scores[0] for scores in averaged)
    for pools in (1, 3):
        assert all(np.isfinite(values).all() for values in draw_batch(40, pools, [(0.7, worlds)], 0).values())
