import numpy as np
import pytest
from scipy.stats import ttest_rel

from acquire.benchmarks import compare


def test_the_gap_is_a_paired_interval_that_leaves_out_missing_figures():
    rng = np.random.default_rng(0)
    first = rng.normal(100, 30, 12)
    second = first + rng.normal(1, 0.5, 12)
    runs = [[{"cost": a}, {"cost": b}] for a, b in [*zip(first, second, strict=True), (5, np.nan)]]
    row = compare.summarise("here", ["a", "b"], runs)[1]
    assert (row.gap_low, row.gap_high) == pytest.approx(ttest_rel(second, first).confidence_interval())
    assert row.runs == 12 and row.gap_low > 0


def test_names_stay_text_in_the_plot(tmp_path):
    rows = compare.summarise("$\\nothing$", ["a"], [[{"cost": 1.0}]])
    compare.plot(rows, tmp_path / "plot.svg")
    assert "nothing" in (tmp_path / "plot.svg").read_text()
