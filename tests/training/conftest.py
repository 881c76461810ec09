import numpy as np
import pandas as pd
import pytest

from acquire.training.runs import Task


@pytest.fixture(scope="session")
def people():
    """Every sort of column. The label depends on `size`, `colour` and `note`, and the id gives it away."""
    random, rows = np.random.default_rng(0), 900
    size, colour = random.normal(size=rows), random.choice(["red", "green", "blue"], rows)
    label = np.where(size + (colour == "red") + random.normal(scale=0.4, size=rows) > 0.8, "yes", "no")
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 10_000 * (label == "yes"),
            "size": np.where(random.random(rows) < 0.05, np.nan, size),
            "colour": pd.Series(colour).mask(random.random(rows) < 0.05),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=rows), unit="D"),
            "empty": np.nan,
            "label": label,
            "_kind": label,
        }
    )


@pytest.fixture
def task(people, tmp_path):
    return Task("label", "accuracy", people[600:], exclude=["id"], folder=tmp_path)
