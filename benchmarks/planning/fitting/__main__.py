"""The command that fits the networks."""

from pathlib import Path

import click
import numpy as np
from joblib import Parallel, delayed

from acquire.benchmarks.planning.fitting.recipe import RECIPES, draw_episodes, fit
from acquire.benchmarks.planning.fitting.trained import trained_worlds
from acquire.benchmarks.planning.tables import read_worlds
from acquire.cli.output import errors_as_messages

TRAINED_PROBLEMS = 700


@click.command()
@click.argument("tables", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the weights."
)
@click.option("--leave-out", metavar="REGEX", help="Curves whose names fit this are kept out, to check the fit on.")
@click.option(
    "--effort", default=1.0, type=click.FloatRange(0, min_open=True), help="A share of the full data and steps."
)
def command(tables: tuple[Path, ...], out: Path, leave_out: str | None, effort: float) -> None:
    """Fit curve.npz and surface.npz to TABLES of curves, as `acquire bench planning` reads them, and to simulations."""
    with errors_as_messages(as_json=False):
        measured = [world for path in tables for world in read_worlds(path, leave_out=leave_out)]
        out.mkdir(parents=True, exist_ok=True)
    problems = round(TRAINED_PROBLEMS * effort)
    found = Parallel(-1 if problems > 10 else 1)(delayed(trained_worlds)(seed) for seed in range(problems))
    trained = [world for worlds in found for world in worlds]
    for name, recipe in RECIPES.items():
        click.echo(f"Fitting {name}.npz")
        weights = fit(recipe, draw_episodes(recipe, measured, trained, effort), click.echo, effort)
        np.savez_compressed(out / f"{name}.npz", allow_pickle=False, **weights)


if __name__ == "__main__":
    command()
