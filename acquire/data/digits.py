"""The handwritten digits that come with scikit-learn, dealt into files for the demo and the examples."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits


def write_digits(folder: Path, sizes: dict[str, int], seed: int = 0) -> dict[str, pd.DataFrame]:
    """Write NAME.csv with so many random digits for each name: an id, 64 pixels and the digit. There are 1,797."""
    digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"}).rename_axis("id")
    rows = np.split(np.random.default_rng(seed).permutation(len(digits)), np.cumsum(list(sizes.values())))
    parts = {name: digits.iloc[part].copy() for name, part in zip(sizes, rows, strict=False)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.csv")
    return parts
