"""What the benchmarks share: running in parallel, paired confidence intervals, the table, the plot and JSON."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from acquire.cli.output import echo_json
from acquire.core.errors import InputError
from acquire.core.terminal import table

CONFIDENCE = 0.95
PLOT_TYPES = (".png", ".svg", ".pdf")


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Row:
    """One figure of one method in one setting. `gap` is its excess over the first method's, on the same draws."""

    setting: str | float
    method: str
    figure: str
    runs: int
    mean: float
    low: float
    high: float
    gap: float
    gap_low: float
    gap_high: float


def run_all(work: Callable[..., Any], tasks: Iterable[Sequence[Any]], jobs: int = -1, dask: str | None = None) -> list:
    """`work(*task)` for each task, in order, on local cores or a Dask cluster."""
    from joblib import delayed

    from acquire.training.parallel import parallel

    with parallel(jobs, dask) as run:
        return list(run(delayed(work)(*task) for task in tasks))


def interval(values: np.ndarray) -> Interval:
    """The mean of the values that are not NaN, with Student's interval. One value has no interval.

    >>> [round(end, 2) for end in interval(np.array([1.0, 2.0, 3.0]))]
    [2.0, -0.48, 4.48]
    """
    from scipy.special import stdtrit

    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    half = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * values.std(ddof=1) / np.sqrt(len(values))
    return Interval(float(values.mean()), float(values.mean() - half), float(values.mean() + half))


def summarise(setting: str | float, methods: Sequence[str], runs: Sequence[Sequence[Mapping[str, float]]]) -> list[Row]:
    """Rows from `runs[draw][method][figure]`, where the methods of one draw met the same luck. NaN is left out."""
    rows = []
    for place, method in enumerate(methods):
        for figure in runs[0][0] if runs else ():
            own, first = (np.array([run[which][figure] for run in runs], dtype=float) for which in (place, 0))
            count = int((~np.isnan(own)).sum())
            rows.append(Row(setting, method, figure, count, *interval(own), *interval(own - first)))
    return rows


def as_table(rows: Sequence[Row], setting: str = "setting", method: str = "method") -> str:
    """A line for each setting and method, with the paired gap in the first figure."""
    figures, first = _distinct(rows, "figure"), rows[0].method
    lines: dict[tuple[str | float, str], dict[str, Row]] = {}
    for row in rows:
        lines.setdefault((row.setting, row.method), {})[row.figure] = row
    cells = []
    for (where, name), line in lines.items():
        lead = line[figures[0]]
        means = [_cell(line[figure].mean, line[figure].high) for figure in figures]
        gap = "" if name == first else _cell(lead.gap, lead.gap_high, "+")
        cells.append([where if isinstance(where, str) else f"{where:,.10g}", name, means[0], gap, *means[1:]])
    header = [setting, method, figures[0], f"against {first}", *figures[1:]]
    return f"{table(header, cells, left=2)}\n± is a {CONFIDENCE:.0%} interval; differences are paired."


def check_plot(path: Path | None) -> None:
    """Refuse a plot that could not be saved, before the runs are spent."""
    if path and path.suffix.lower() not in PLOT_TYPES:
        raise InputError(f'--plot "{path}" must end in one of {", ".join(PLOT_TYPES)}.')
    if path and not path.parent.is_dir():
        raise InputError(f'--plot "{path}": the folder "{path.parent}" does not exist.')


def plot(rows: Sequence[Row], path: Path, setting: str = "setting", figures: Sequence[str] = ()) -> None:
    """A panel for each figure: lines over a sweep of numbers, and otherwise points side by side."""
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    figures, settings, methods = (
        figures or _distinct(rows, "figure"),
        *(_distinct(rows, k) for k in ("setting", "method")),
    )
    sweep = len(settings) > 1 and not any(isinstance(where, str) for where in settings)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        page = Figure(figsize=(2 + max(4, 0.8 * len(settings)) * len(figures), 4), layout="constrained")
        for axes, figure in zip(page.subplots(1, len(figures), squeeze=False)[0], figures, strict=True):
            for place, method in enumerate(methods):
                own = [row for row in rows if (row.method, row.figure) == (method, figure)]
                aside = 0.6 * (place - (len(methods) - 1) / 2) / len(methods)
                at = [float(row.setting) if sweep else settings.index(row.setting) + aside for row in own]
                means, highs = np.array([[row.mean, row.high] for row in own]).reshape(-1, 2).T
                axes.errorbar(at, means, highs - means, fmt="o-" if sweep else "o", capsize=3, ms=4, label=method)
            if sweep and 0 < 10 * min(settings) <= max(settings):
                axes.set_xscale("log")
                axes.xaxis.set_minor_locator(ticker.NullLocator())
            labels = [where if isinstance(where, str) else f"{where:,.10g}" for where in settings]
            tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 40 else {}
            axes.set_xticks(settings if sweep else range(len(settings)), labels, **tilt)
            axes.set(xlabel=setting, ylabel=figure)
            axes.grid(axis="y", alpha=0.3)
        page.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
        page.savefig(path, dpi=130)


def show(
    rows: Sequence[Row],
    *,
    as_json: bool = False,
    plot_to: Path | None = None,
    title: str = "",
    setting: str = "setting",
    method: str = "method",
    plotted: Sequence[str] = (),
) -> None:
    """Print the comparison as a table or as JSON, and save its plot. `setting` and `method` head their columns."""
    if as_json:
        echo_json({"title": title, "setting": setting, "confidence": CONFIDENCE, "results": list(map(asdict, rows))})
    else:
        click.echo(f"{title}\n\n{as_table(rows, setting, method)}".lstrip())
    if plot_to:
        plot(rows, plot_to, setting, plotted)


def _distinct(rows: Sequence[Row], field: str) -> list[Any]:
    return list(dict.fromkeys(getattr(row, field) for row in rows))


def _cell(mean: float, high: float, sign: str = "") -> str:
    if np.isnan(mean):
        return "-"
    digits = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 3
    return f"{mean:{sign},.{digits}f}" + (f" ± {high - mean:,.{digits}f}" if high - mean > 1e-12 else "")
