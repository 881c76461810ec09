"""Draws an appraisal."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

if TYPE_CHECKING:
    from acquire.appraisal.result import Appraisal

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#777777"


@rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})  # "$" is only a sign
def draw(found: "Appraisal", path: str | Path | None) -> Figure:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    figure.suptitle(found.headline, fontweight="bold")
    curve, gain = figure.subplots(1, 2)
    _band(curve, found.curve, "score", BLUE, "measured, with 90% interval", "o-")
    _band(curve, [found.now, *found.forecast], "score", ORANGE, "forecast, to 10 times the rows", "o--")
    curve.set(title=f'Learning curve for "{found.label}"', ylabel=found.metric)
    # The first records are worth hundreds of times the last, and the last are the ones in question.
    gain.set_yscale("symlog", linthresh=10 ** math.ceil(math.log10(found.gain[-1].high + 1e-12)))
    _band(gain, found.gain, "per_record", BLUE, "smoothed, with 90% interval", "-")
    gain.plot([each.size for each in found.gain], [each.measured for each in found.gain], "o", c=GREY, label="measured")
    gain.axhline(0, color=GREY, linestyle=":")
    gain.set(title="Gain from one more record", ylabel=f"improvement in {found.metric}")
    gain.yaxis.set_major_formatter("{x:.2g}")
    for axes in (curve, gain):
        axes.set(xscale="log", xlabel="training rows")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend(frameon=False)
    if path is not None:
        figure.savefig(path, dpi=130)
    return figure


def _band(axes: Any, points: Sequence[Any], middle: str, colour: str, label: str, style: str) -> None:
    sizes = [point.size for point in points]
    axes.plot(sizes, [getattr(point, middle) for point in points], style, color=colour, label=label, markersize=4)
    axes.fill_between(sizes, [p.low for p in points], [p.high for p in points], color=colour, alpha=0.15, linewidth=0)
