"""Colours, axes and the frame that every chart shares."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from analysis.present.blocks import Format, printable, shorten
from analysis.present.renderers.figures import palette

INK, MUTED, BLUE, RED = palette.INK, palette.MUTED, palette.BLUE, palette.RED
_TICK_STEPS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5))
_NARROW_RATIOS, _WIDE_RATIOS = 1.9, 1000  # from end to end of an axis
_MOST_TICKS = 6
_MOST_LEGEND_ENTRIES = 16
_LEGEND_CHARACTERS = 78  # across the figure, where a patch takes five
_ROW_CHARACTERS = 38  # of a label and its value, which leaves room for the marks between them
_DENSE_LAYER = 1500  # marks; more would make a page heavy, and cover each other anyway
_LONGEST_NAME = 200  # characters, on hover
_EDGE = 4  # pixels that text keeps from the edge
_LIGHT = 0.52  # brightness from which dark text reads better

SETTINGS: dict[Any, Any] = {
    "font.size": 10, "text.parse_math": False, "text.color": INK, "axes.labelcolor": MUTED,
    "axes.edgecolor": palette.EDGE, "xtick.color": MUTED, "ytick.color": MUTED, "xtick.labelsize": 9.5,
    "ytick.labelsize": 9.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "axes.titlesize": 10,
    "grid.color": palette.GRID, "legend.frameon": False, "legend.fontsize": 9.5,
    "svg.fonttype": "none", "svg.hashsalt": "benchbook",  # text stays text, and ids repeat
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}  # fmt: skip


def colours(values: Iterable[str]) -> dict[str, str]:
    """A category or verdict has one colour everywhere; other values take theirs in turn."""
    distinct = list(dict.fromkeys(values))
    if all(value in palette.FIXED for value in distinct):
        return {value: palette.FIXED[value] for value in distinct}
    return dict(zip(distinct, cycle(palette.SERIES)))


def colour_by(data: pd.DataFrame, hue: str | None) -> tuple[dict[str, str], Any]:
    """The palette of a column, and each row's colour. With no column, all rows are blue."""
    if not hue:
        return {}, BLUE
    by_value = colours(data[hue])
    return by_value, data[hue].map(by_value)


def legend_for(shown: dict[str, str]) -> dict[str, str]:
    """One colour needs no legend."""
    return shown if len(shown) > 1 else {}


def ink_on(colour: str) -> str:
    """The colour for text on this one."""
    red, green, blue = to_rgb(colour)
    return palette.ON_LIGHT if 0.3 * red + 0.59 * green + 0.11 * blue > _LIGHT else palette.ON_DARK


def name_marks(marks: Collection | Iterable[Artist], names: Iterable[object], values: Iterable[str]) -> None:
    """Show `name: value` on hover, for each mark that `scatter`, `hlines` or `barh` returned, or each in a list.

    A line from `plot` is one mark: `scatter` its points to name them. A dense collection becomes an image instead.
    """
    # A link is the one thing that matplotlib writes around each mark. svg.py turns it into a title.
    pairs = zip(names, values, strict=True)
    titles = [f"{shorten(str(name), _LONGEST_NAME)}: {printable(value)}" for name, value in pairs]
    if not isinstance(marks, Collection):
        for mark, title in zip(marks, titles, strict=True):
            mark.set_url(title)
    elif len(titles) > _DENSE_LAYER:
        marks.set_rasterized(True)
    elif titles:
        marks.set_urls(titles)


def new_figure(title: str, height: float, legend: dict[str, str] | None = None) -> Figure:
    """Narrow, so that it stays legible on a phone. `height` is in inches, without the title and the legend."""
    lines = textwrap.wrap(re.sub(r"(?<=\d) (?=[nµm]?s\b)", "\xa0", printable(title)), 61, max_lines=4)
    labels = [shorten(str(label), 50) for label in legend or ()][:_MOST_LEGEND_ENTRIES]
    columns = _legend_columns(labels)
    rows = math.ceil(len(labels) / columns)
    figure = Figure(figsize=(6, height + 0.21 * len(lines) + 0.22 * rows + 0.2), layout="constrained")
    figure.suptitle("\n".join(lines), x=0.012, ha="left", fontsize=11, fontweight="bold")
    if legend:  # explicit handles: an automatic legend drops labels that start with an underscore
        handles = [Patch(color=colour) for colour in legend.values()][: len(labels)]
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
    above = max(map(len, names)) + max(map(len, texts)) > _ROW_CHARACTERS
    axes = new_figure(title, (row + 0.17 * above) * len(names) + 0.5 * axis, legend).subplots()
    rows, top = range(len(names)), -0.72 if above else -0.5
    striped = rows[::2] if axis else range(0)  # stripes tie a mark to its label
    axes.set(ylim=(len(names) + top, top), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_visible(axis)
    for position in striped:
        axes.axhspan(position + top, position + top + 1, color=palette.STRIPE, linewidth=0, zorder=0)
    place: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center", "fontsize": 9.5, "zorder": 5}
    for position, name, text in zip(rows, names, texts, strict=True):
        if above:
            backing = {"facecolor": palette.STRIPE if position in striped else "white", "linewidth": 0, "pad": 0.5}
            axes.text(0.004, position - 0.44, shorten(name, 66 - len(text)), in_layout=False, bbox=backing, **place)
            axes.text(0.996, position - 0.44, text, ha="right", color=MUTED, in_layout=False, bbox=backing, **place)
        else:
            axes.text(-0.02, position, name, ha="right", **place)
            axes.text(1.02, position, text, color=MUTED, **place)
    if not axis:  # every bar carries its value, so a scale would only repeat it
        axes.set(xticks=[], xmargin=0)
    return axes


def axis_title(text: str, width: int) -> str:
    """Wrapped, so that a long one is not clipped."""
    return "\n".join(textwrap.wrap(printable(text), width, max_lines=3, placeholder="…"))


def keep_titles_inside(figure: Figure) -> None:
    """Lay the figure out, once for all formats. An axis title that long labels pushed over an edge moves back in."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes in figure.axes:
        title, box = axes.xaxis.label, axes.xaxis.label.get_window_extent()
        overhang = max(box.x1 + _EDGE - figure.bbox.x1, 0) - max(_EDGE - box.x0, 0)
        title.set_x(title.get_position()[0] - overhang / axes.bbox.width)


def ratio_axis(axes: Axes, which: str, values: Iterable[float]) -> None:
    """A log axis with a line at 1."""
    known = [1.0, *(value for value in values if 0 < value < math.inf)]
    margin = max((max(known) / min(known)) ** 0.05, 1.01)
    low, high = min(known) / margin, max(known) * margin
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    line_at = axes.axvline if which == "x" else axes.axhline
    line_at(1, color=INK, linewidth=0.9, zorder=1)
    within = ([tick for tick in ticks if low <= tick <= high] for ticks in _ratio_ticks(high / low))
    ticks = next((ticks for ticks in within if len(ticks) <= _MOST_TICKS), [1.0])
    label_ticks(getattr(axes, f"{which}axis"), "{:g}×".format, ticks)


def label_ticks(axis: Axis, text_for: Format, ticks: list[float] | None = None) -> None:
    """Write an axis' ticks in this format, and at these places if any are given."""
    if ticks:
        axis.set_major_locator(FixedLocator(ticks))
    axis.set_major_formatter(FuncFormatter(lambda value, _: text_for(value)))
    axis.set_minor_locator(NullLocator())


def _ratio_ticks(reach: float) -> Iterator[list[float]]:
    """Sets of ticks for an axis whose ends are this far apart, from fine to coarse."""
    if reach < _NARROW_RATIOS:
        yield from ([1 + step * n for n in range(-10, 11)] for step in (0.01, 0.02, 0.05, 0.1))
    if reach < _WIDE_RATIOS:
        yield from ([m * 10.0**e for e in range(-3, 4) for m in multiples] for multiples in _TICK_STEPS)
    yield from ([10.0**e for e in range(-60, 61, step)] for step in (1, 3, 10, 30))


def _legend_columns(labels: list[str]) -> int:
    widths = [len(label) + 5 for label in labels]
    if sum(widths) <= _LEGEND_CHARACTERS:
        return max(len(labels), 1)
    return max((_LEGEND_CHARACTERS - 4) // max(widths), 1)
