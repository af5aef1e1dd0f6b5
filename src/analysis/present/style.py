"""Colours, axes and the frame that every chart shares."""

import math
import re
import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from analysis.present.blocks import printable, shorten

INK, MUTED, BLUE, RED = "#1d2430", "#5b6675", "#0072b2", "#d55e00"
_STRIPE = "#f3f5f7"
# From Paul Tol's and Okabe and Ito's colour-blind-safe palettes.
_FIXED_COLOURS = {
    "matmul": "#332288", "convolution": "#0072b2", "attention": "#aa4499", "normalization": "#44aa99",
    "pooling": "#999933", "reduction": "#117733", "elementwise": "#88ccee", "indexing": "#ddcc77",
    "layout": "#e69f00", "random": "#cc6677", "communication": "#882255", "memory": "#d55e00",
    "other": "#8d949e", "unlisted": "#d5d9de", "compute": "#0072b2",
    "faster": BLUE, "slower": RED, "unclear": "#8d949e", "untested": "#4d5866",
}  # fmt: skip
_SERIES_COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED, "#332288", "#8d949e"]
_TICK_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5))

SETTINGS: dict[Any, Any] = {
    "font.size": 10, "text.parse_math": False, "text.color": INK, "axes.labelcolor": MUTED, "axes.edgecolor": "#b6bdc7",
    "xtick.color": MUTED, "ytick.color": MUTED, "xtick.labelsize": 9.5, "ytick.labelsize": 9.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "axes.titlesize": 10,
    "grid.color": "#e6e9ed", "legend.frameon": False, "legend.fontsize": 9.5,
}  # fmt: skip


def colours(values: Iterable[str]) -> dict[str, str]:
    """A category or verdict has one colour everywhere; other values take theirs in turn."""
    distinct = list(dict.fromkeys(values))
    if all(value in _FIXED_COLOURS for value in distinct):
        return {value: _FIXED_COLOURS[value] for value in distinct}
    return dict(zip(distinct, cycle(_SERIES_COLOURS)))


def new_figure(title: str, height: float, legend: dict[str, str] | None = None) -> Figure:
    """Narrow, so that it stays legible on a phone. `height` is in inches, without the title and the legend."""
    lines = textwrap.wrap(re.sub(r"(?<=\d) (?=[nµm]?s\b)", "\xa0", printable(title)), 61, max_lines=4)
    labels = [shorten(str(label), 50) for label in legend or ()][:16]
    columns = max(1, min(len(labels), 74 // (max(map(len, labels), default=0) + 5)))
    columns = len(labels) if 0 < sum(len(label) + 5 for label in labels) <= 78 else columns
    rows = math.ceil(len(labels) / columns)
    figure = Figure(figsize=(6, height + 0.21 * len(lines) + 0.22 * rows + 0.2), layout="constrained")
    figure.suptitle("\n".join(lines), x=0.012, ha="left", fontsize=11, fontweight="bold")
    if legend:  # explicit handles: an automatic legend drops labels that start with an underscore
        handles = [Patch(color=colour) for colour in legend.values()][:16]
        figure.legend(handles, labels, loc="outside lower left", ncols=columns, handlelength=1, columnspacing=1.2)
    return figure


def labelled_rows(
    title: str,
    labels: Iterable[str],
    values: Iterable[str],
    legend: dict[str, str],
    *,
    row: float = 0.3,
    axis: bool = False,
) -> Axes:
    """A figure with a row, `row` inches high, for each label. Long labels go above their row instead of beside it."""
    names, texts = [printable(str(label)) for label in labels], list(values)
    above = max(map(len, names)) + max(map(len, texts)) > 38
    axes = new_figure(title, (row + 0.17 * above) * len(names) + 0.5 * axis, legend).subplots()
    rows, top = range(len(names)), -0.72 if above else -0.5
    axes.set(ylim=(len(names) + top, top), yticks=[])
    axes.spines[["left"] if axis else ["left", "bottom"]].set_visible(False)
    for position in rows[::2] if axis else ():  # stripes tie a mark to its label
        axes.axhspan(position + top, position + top + 1, color=_STRIPE, linewidth=0, zorder=0)
    place: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center", "fontsize": 9.5, "zorder": 5}
    for position, name, text in zip(rows, names, texts, strict=True):
        if above:
            backing = {"facecolor": _STRIPE if axis and position % 2 == 0 else "white", "linewidth": 0, "pad": 0.5}
            axes.text(0.004, position - 0.44, shorten(name, 66 - len(text)), in_layout=False, bbox=backing, **place)
            axes.text(0.996, position - 0.44, text, ha="right", color=MUTED, in_layout=False, bbox=backing, **place)
        else:
            axes.text(-0.02, position, name, ha="right", **place)
            axes.text(1.02, position, text, color=MUTED, **place)
    if not axis:  # every bar carries its value, so a scale would only repeat it
        axes.set(xticks=[], xmargin=0)
    return axes


def ratio_axis(axes: Axes, which: str, values: Iterable[float]) -> None:
    """A log axis with a line at 1."""
    known = [1.0, *(value for value in values if 0 < value < math.inf)]
    margin = max((max(known) / min(known)) ** 0.05, 1.01)
    low, high = min(known) / margin, max(known) * margin
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    (axes.axvline if which == "x" else axes.axhline)(1, color=INK, linewidth=0.9, zorder=1)
    fine = ([1 + step * n for n in range(-10, 11)] for step in (0.01, 0.02, 0.05, 0.1))
    coarse = ([m * 10.0**e for e in range(-3, 4) for m in multiples] for multiples in _TICK_STEPS)
    decades = ([10.0**e for e in range(-60, 61, step)] for step in (1, 3, 10, 30))
    options = [*(fine if high / low < 1.9 else ()), *(coarse if high / low < 1000 else ()), *decades]
    within = ([tick for tick in ticks if low <= tick <= high] for ticks in options)
    ticks = next((ticks for ticks in within if len(ticks) <= 6), [1.0])
    label_ticks(getattr(axes, f"{which}axis"), lambda value: f"{value:g}×", ticks)


def label_ticks(axis: Axis, text_for: Any, ticks: list[float] | None = None) -> None:
    if ticks:
        axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FuncFormatter(lambda value, _: text_for(value)))
    axis.set_minor_locator(NullLocator())
