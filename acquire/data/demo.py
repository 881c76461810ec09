"""Writes the demo's campaigns and their data."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from acquire.core.errors import InputError
from acquire.data.digits import write_digits

DIGITS = {"validation": 500, "owned": 80, "clean": 500, "crowd": 717}
WRONG_LABELS = 0.1


def write_demo(folder: Path) -> dict[str, Path]:
    """A demo that is there already is left as it is, and nobody else's file is written over."""
    campaigns = {name: folder / f"{name}.toml" for name in ("counts", "score", "labels")}
    shipped = ["flights.parquet", "labellers.py", *(path.name for path in campaigns.values())]
    paths = [folder / name for name in [*(f"{name}.csv" for name in [*DIGITS, "unlabelled", "truth"]), *shipped]]
    if all(path.exists() for path in paths):
        return campaigns
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} exists, and the demo would write over it. Give an empty folder.")
    parts = write_digits(folder, DIGITS)
    digits = pd.concat(parts.values()).sort_index()
    digits.drop(columns="digit").to_csv(folder / "unlabelled.csv")
    digits[["digit"]].to_csv(folder / "truth.csv")
    crowd, rng = parts["crowd"], np.random.default_rng(0)
    wrong = rng.random(len(crowd)) < WRONG_LABELS
    crowd.loc[wrong, "digit"] = (crowd.digit[wrong] + rng.integers(1, 10, wrong.sum())) % 10
    crowd.to_csv(folder / "crowd.csv")
    for name in shipped:
        (folder / name).write_bytes(files("acquire.data").joinpath(name).read_bytes())
    return campaigns
