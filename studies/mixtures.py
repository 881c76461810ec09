"""How well `fit_forecast` ranks mixtures that it has not seen, beside ridge on log shares and LightGBM."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

from acquire.benchmarks.compare import run_all, show, summarise
from acquire.cli.output import errors_as_messages, json_option
from acquire.core.errors import InputError
from acquire.core.tables import read_table
from acquire.core.terminal import in_quotes
from acquire.curves.exports import as_runs, numbers
from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.forecasters.points import as_scores, as_sizes

LEAST_UNSEEN = 5
TITLE = "Rank error: 1 less Spearman's correlation between the forecast and the score, over the runs not seen."


@dataclass
class MixtureRuns:
    name: str
    metric: str
    sizes: np.ndarray
    scores: np.ndarray  # a column for each score


def read_runs(path: Path, pools: str, scores: str, metric: str, by: str | None) -> list[MixtureRuns]:
    """`pools` and `scores` are how their columns' names begin. Each value of `by` is a table of its own."""
    cells = as_runs(read_table(path))

    def columns(prefix: str) -> np.ndarray:
        if not (names := [name for name in cells if name.startswith(prefix)]):
            raise InputError(f'No column of {path} begins with "{prefix}". It has {in_quotes(cells)}.')
        return np.column_stack([numbers(cells[name], strict=True) for name in names])

    sizes, values = as_sizes(columns(pools)), as_scores(columns(scores), metric)
    if by and by not in cells:
        raise InputError(f'{path} has no column "{by}". It has {in_quotes(cells)}.')
    names = cells[by].to_numpy() if by else np.full(len(cells), path.stem)
    return [MixtureRuns(name, metric, sizes[names == name], values[names == name]) for name in dict.fromkeys(names)]


def rank_errors(runs: MixtureRuns, seen: int, seed: int) -> list[dict[str, float]]:
    """Each method's error on one random choice of runs. The seeds take the scores in turn."""
    from scipy.stats import rankdata

    known, unseen = np.split(np.random.default_rng(seed).permutation(len(runs.sizes)), [seen])
    sizes, scores = runs.sizes[:, runs.sizes[known].any(axis=0)], runs.scores[:, seed % runs.scores.shape[1]]
    forecast = fit_forecast(sizes[known], scores[known], metric=runs.metric)
    said = [forecast.quantiles(sizes[unseen], [0.5])[:, 0]]
    said += [peer(sizes[known], scores[known], sizes[unseen]) for peer in (_ridge, _lightgbm)]
    with np.errstate(invalid="ignore"):  # a constant forecast has no correlation
        correlations = np.nan_to_num(np.corrcoef(rankdata([scores[unseen], *said], axis=1))[0, 1:])
    low, high = forecast.quantiles(sizes[unseen], [0.05, 0.95]).T
    held = [((low <= scores[unseen]) & (scores[unseen] <= high)).mean(), np.nan, np.nan]
    return [{"rank error": 1 - found, "90% held": share} for found, share in zip(correlations, held, strict=True)]


def _ridge(sizes: np.ndarray, scores: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The penalty, and the share that is added before the logarithm, are those with the least leave-one-out error."""
    from sklearn.linear_model import RidgeCV

    known, asked = (rows / rows.sum(axis=1, keepdims=True).clip(1e-300) for rows in (sizes, at))
    fits = {pad: RidgeCV(np.logspace(-2, 3, 11)).fit(np.log(known + pad), scores) for pad in (1e-4, 1e-3, 1e-2, 1e-1)}
    best = max(fits, key=lambda pad: fits[pad].best_score_)
    return fits[best].predict(np.log(asked + best))


def _lightgbm(sizes: np.ndarray, scores: np.ndarray, at: np.ndarray) -> np.ndarray:
    """With its default of 20 runs to a leaf, it could not split 32 runs at all."""
    import lightgbm

    options = {"min_data_in_leaf": 3, "min_data_in_bin": 1, "num_leaves": 8, "learning_rate": 0.05}
    model = lightgbm.train(options | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(sizes, scores), 200)
    return np.asarray(model.predict(at))


@click.command()
@click.argument("table", type=click.Path(path_type=Path))
@click.option("--pools", required=True, metavar="PREFIX", help="How the names of the columns of sizes begin.")
@click.option("--scores", required=True, metavar="PREFIX", help="The same for scores. Several are taken in turn.")
@click.option("--metric", required=True, help="What the scores are, such as accuracy or loss.")
@click.option("--by", metavar="COLUMN", help="Judge the runs with each value of this column apart.")
@click.option("--runs", "seen", default=32, type=click.IntRange(4), show_default=True, help="How many runs are seen.")
@click.option("--repeats", default=30, type=click.IntRange(1), show_default=True, help="Random choices of those runs.")
@click.option("--jobs", default=-1, show_default=True, help="Local cores to use; -1 is all.")
@json_option
def command(
    table: Path, pools: str, scores: str, metric: str, by: str | None, seen: int, repeats: int, jobs: int, as_json: bool
) -> None:
    """Rank the unseen mixtures of TABLE, which has a row for each training run."""
    with errors_as_messages(as_json):
        if not find_spec("lightgbm"):
            raise InputError("This comparison needs LightGBM: pip install lightgbm")
        rows = []
        for runs in read_runs(table, pools, scores, metric, by):
            if len(runs.sizes) < seen + LEAST_UNSEEN:
                raise InputError(
                    f'"{runs.name}" has {len(runs.sizes)} runs, and {LEAST_UNSEEN} must stay unseen. Lower --runs.'
                )
            errors = run_all(rank_errors, [(runs, seen, seed) for seed in range(repeats)], jobs)
            rows += summarise(runs.name, ["auto", "ridge", "LightGBM"], errors)
        show(rows, as_json=as_json, title=TITLE, setting="runs")


if __name__ == "__main__":
    command()
