"""The report's learning curve: what was measured, its band, and what each round had forecast."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.forecasters.points import LEAST_POINTS

BLUE, ORANGE, GREY = "#1f5fa8", "#c2610c", "#8a93a0"


def draw_curve(points: list[dict[str, Any]], plans: list[dict[str, Any]], status: dict[str, Any]) -> str:
    """An SVG image, as a data URL."""
    pools = list(points[-1]["sizes"])
    sizes = np.array([[point["sizes"].get(pool, 0) for pool in pools] for point in points])
    totals, scores = sizes.sum(axis=1), np.array([point["value"] for point in points])
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    if len(np.unique(sizes, axis=0)) >= LEAST_POINTS:
        ahead = np.geomspace(1, 4, 20)
        forecast = fit_forecast(sizes, scores, metric=status["scale"], noise=points[-1]["error"])
        low, middle, high = forecast.quantiles(np.outer(ahead, sizes[-1]).round(), [0.05, 0.5, 0.95]).T
        axes.fill_between(
            ahead * totals[-1], low, high, color=BLUE, alpha=0.15, linewidth=0, label="Forecast now, 90% band"
        )
        axes.plot(ahead * totals[-1], middle, "--", color=BLUE)
    bars = [
        [abs((point[end] if point[end] is not None else point["value"]) - point["value"]) for point in points]
        for end in ("low", "high")
    ]
    axes.errorbar(
        totals,
        scores,
        bars,
        fmt="o-" if len(pools) == 1 else "o",
        color=BLUE,
        ecolor=GREY,
        markersize=4,
        elinewidth=1,
        label="Measured, 90% interval",
    )
    earlier = [
        (sum(plan["after"].values()), *plan["quote"]["forecast"]) for plan in plans if plan["quote"].get("forecast")
    ]
    if earlier:
        at, low, middle, high = np.array(earlier).T
        axes.errorbar(
            at * 1.04,
            middle,
            [middle - low, high - middle],
            fmt="D",
            color=ORANGE,
            capsize=4,
            markersize=5,
            label="Forecast before buying",
        )
    axes.axhline(status["target"], color="black", linewidth=1, linestyle=":", label=f"Target {status['target']:g}")
    axes.set(xscale="log", xlabel="Training records" + ", all pools" * (len(pools) > 1))
    axes.set_ylabel(status["metric"], parse_math=False)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)), major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter()
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
