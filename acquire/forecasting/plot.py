"""The points, the forecast's bands, the backtest and the target, in a panel for each pool."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from acquire.core.errors import InputError
from acquire.strategies.forecasters import Forecast


def plot_forecast(forecast: Forecast, result: dict[str, Any], path: Path) -> None:
    """With several pools, each panel grows one and holds the others at their largest measured size."""
    largest = forecast.sizes.max(axis=0)
    pools = np.flatnonzero(largest)
    columns = min(len(pools), 3)
    rows = -(-len(pools) // columns)
    figure = Figure(figsize=(3 + 4 * columns, 4.2 * rows), layout="constrained")
    farthest = np.max([band["size"] for band in result["forecast"]], axis=0)
    if result["plan"]:
        farthest = np.maximum(farthest, result["owned"] + result["plan"]["buy"])
    for place, pool in enumerate(pools):
        axes = figure.add_subplot(rows, columns, place + 1, xscale="log", sharey=figure.axes[0] if place else None)
        at = np.tile(largest, (60, 1))
        at[:, pool] = np.geomspace(largest[pool], max(farthest[pool], 2 * largest[pool]), 60)
        bands = forecast.quantiles(at, [0.05, 0.25, 0.5, 0.75, 0.95]).T
        axes.fill_between(at[:, pool], bands[0], bands[4], color="C0", alpha=0.15, lw=0, label="90% interval")
        axes.fill_between(at[:, pool], bands[1], bands[3], color="C0", alpha=0.3, lw=0, label="50% interval")
        axes.plot(at[:, pool], bands[2], color="C0", label="forecast")
        on_line = np.delete(forecast.sizes == largest, pool, axis=1).all(axis=1)
        axes.plot(forecast.sizes[on_line, pool], forecast.scores[on_line], "ko", ms=4, label="measured", zorder=5)
        if not on_line.all():
            sizes, scores = forecast.sizes[~on_line, pool], forecast.scores[~on_line]
            axes.plot(sizes, scores, "o", color="0.75", ms=3, label="with less of another pool")
        if (checks := result["backtest"]) and len(largest) == 1:
            sizes, low, high = ([band[name] for band in checks] for name in ("size", "low", "high"))
            axes.vlines(np.ravel(sizes), low, high, color="C1", lw=3, alpha=0.6, label="backtest's 90% interval")
        if result["target"] is not None:
            axes.axhline(result["target"], color="C3", ls="--", lw=1, label="target")
        axes.set_xlabel(result["pools"][pool], parse_math=False)
        axes.set_ylabel(result["column"], parse_math=False)
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    try:
        figure.savefig(path, dpi=130)
    except ValueError as error:
        raise InputError(f"--plot {path}: {error}. Use .png, .svg or .pdf.") from error
