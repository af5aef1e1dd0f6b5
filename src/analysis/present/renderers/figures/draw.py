"""One function for each kind of chart, chosen by the chart's type."""

import io
import warnings
from collections.abc import Iterable
from functools import partial, singledispatch

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.metrics.profiles.attribution import largest_with_rest
from analysis.model import wording
from analysis.present import charts
from analysis.present.blocks import format_for
from analysis.present.renderers.figures import curves, over_runs, style, svg, traces
from analysis.present.renderers.figures.heat_map import heat_map
from analysis.present.renderers.figures.naming import row_names, with_intervals, words
from analysis.present.renderers.figures.palette import IDLE
from analysis.present.renderers.figures.ticks import log_axis, time_axis

_ROOM_FOR_TEXT = 0.08  # of the longest bar
_ROOM_FOR_ARROW = 0.06  # of the axis
_CROWDED_ROW = 6  # dots
_CROWDED_PLOT = 150  # points
_UNDATED: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


def images(chart: charts.Chart, formats: Iterable[str]) -> dict[str, bytes]:
    """The chart as png, svg or pdf, to the same bytes whatever the date and the user's matplotlib settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style.SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such labels in full
        figure = _draw(chart).figure
        assert isinstance(figure, Figure)
        style.keep_titles_inside(figure)
        return {name: _saved(figure, name) for name in formats}


def _saved(figure: Figure, file_format: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=file_format, dpi=180, metadata=_UNDATED[file_format])
    return svg.with_titles(image.getvalue().decode()).encode() if file_format == "svg" else image.getvalue()


@singledispatch
def _draw(chart: charts.Chart) -> Axes:
    raise NotImplementedError(type(chart))


_draw.register(curves.curves)
_draw.register(curves.frontier)
_draw.register(over_runs.levels)
_draw.register(over_runs.events)
_draw.register(traces.steps)
_draw.register(traces.roofline)


@_draw.register
def _bars(chart: charts.Bars) -> Axes:
    data, (palette, colour) = chart.data, style.colour_by(chart.data, chart.hue)
    text = format_for(chart.value) if chart.unit is None else partial(wording.quantity, unit=chart.unit)
    texts = data[chart.value].map(text)
    if "share" in data and chart.value != "share":
        texts += " · " + data["share"].map(wording.percent)
    legend = palette if chart.hue != chart.label else {}
    axes = style.labelled_rows(chart.title, data[chart.label], texts, legend, row=0.26)
    bars = axes.barh(range(len(data)), data[chart.value], 0.5, color=colour)
    style.name_marks(bars, row_names(chart, chart.label, chart.hue), texts)
    return axes


@_draw.register
def _stacked(chart: charts.Stacked) -> Axes:
    parts = chart.data.pivot_table(chart.value, chart.label, chart.hue, aggfunc="sum", fill_value=0, sort=False)
    if chart.hue == "category":
        parts = parts[parts.sum().sort_values(ascending=False).index]
    palette, totals = style.colours(parts.columns), parts.sum(axis=1)
    texts = totals.map(format_for(chart.value)) if chart.value != "share" else [""] * len(parts)
    axes = style.labelled_rows(chart.title, parts.index, texts, palette, row=0.38)
    for part, start in (parts.cumsum(axis=1) - parts).items():
        colour, rows = palette[part], range(len(parts))
        drawn = axes.barh(rows, parts[part], 0.5, start, color=colour, edgecolor="white", linewidth=0.5)
        shares = (parts[part] / totals).map("{:.0%}".format).where(parts[part] > _ROOM_FOR_TEXT * totals.max(), "")
        axes.bar_label(drawn, shares.tolist(), label_type="center", fontsize=9, color=style.ink_on(colour))
        style.name_marks(drawn, (f"{label}, {part}" for label in parts.index), parts[part].map(format_for(chart.value)))
    return axes


@_draw.register
def _waterfall(chart: charts.Waterfall) -> Axes:
    data = largest_with_rest(chart.data, chart.label, chart.top)
    deltas, ends = data["delta_s"], data["delta_s"].cumsum()
    palette, colour = style.colour_by(data, "category")
    legend = style.legend_for(palette) if chart.label != "category" else {}
    names, texts = [*data["label"], "Net change"], list(map(wording.signed_duration, [*deltas, deltas.sum()]))
    axes = style.labelled_rows(chart.title, names, texts, legend, row=0.27, axis=True)
    steps = axes.barh(range(len(data)), deltas, 0.5, ends - deltas, color=colour)
    net = axes.barh(len(data), deltas.sum(), 0.5, color=style.INK)
    style.name_marks([*steps, *net], names, texts)
    axes.vlines(ends, np.arange(len(data)) - 0.25, np.arange(len(data)) + 1.25, style.MUTED, linewidth=0.6)
    has_room = deltas.abs() > _ROOM_FOR_ARROW * np.ptp([0, *ends])
    for heads, caret in ((has_room & (deltas > 0), 5), (has_room & (deltas < 0), 4)):  # pointing right and left
        axes.plot(ends[heads], data.index[heads], linestyle="", marker=caret, color="white", markersize=6)
    axes.axvline(0, color=style.INK, linewidth=0.9)
    axes.use_sticky_edges = False
    axes.set_xlabel("change in GPU time: left is saved, right is lost")
    time_axis(axes, wording.signed_duration)
    return axes


@_draw.register
def _ratios(chart: charts.Ratios) -> Axes:
    data, values = chart.data, chart.data[chart.value]
    rows, labels = pd.factorize(data[chart.label])
    palette, colour = style.colour_by(data, chart.hue)
    ranges = values.groupby(rows).agg(["min", "max"]).map(wording.ratio)
    texts = [" to ".join(dict.fromkeys(ends)) for ends in ranges.to_numpy()]
    is_crowded, reach = np.bincount(rows).max() > _CROWDED_ROW, list(values)
    height = 0.6 if is_crowded else 0.28
    axes = style.labelled_rows(chart.title, labels, texts, style.legend_for(palette), row=height, axis=True)
    if is_crowded:
        jitter = (np.arange(len(data)) * 0.618 % 1 - 0.5) * 0.45  # even and repeatable
        dots = axes.scatter(values, rows + jitter, 14, colour, alpha=0.6, linewidth=0, zorder=6)
    else:
        if {"low", "high"} <= set(data):
            axes.hlines(rows, data["low"].clip(1e-50), data["high"].clip(None, 1e50), colour, linewidth=1.6)
            reach += [*data["low"], *data["high"]]
        dots = axes.scatter(values, rows, 48, colour, alpha=1, linewidth=0, zorder=6)
    style.name_marks(dots, row_names(chart, chart.label, chart.hue), with_intervals(data, chart.value))
    style.ratio_axis(axes, "x", reach)
    axes.grid(axis="x")
    axes.set_xlabel(style.axis_title(chart.axis, 56))
    return axes


@_draw.register
def _scatter(chart: charts.Scatter) -> Axes:
    data, (palette, colour) = chart.data, style.colour_by(chart.data, chart.hue)
    axes = style.new_figure(chart.title, 3.1, style.legend_for(palette)).subplots()
    x_title, y_title = chart.x_title or words(chart.x), chart.y_title or words(chart.y)
    if chart.lines:
        ordered = data.sort_values(chart.x, kind="stable")
        lines = ordered.groupby(chart.hue, sort=False) if chart.hue else [("", ordered)]
        for name, points in lines:
            axes.plot(points[chart.x], points[chart.y], color=palette.get(name, style.BLUE), alpha=0.8)
    size = 30 if len(data) < _CROWDED_PLOT else 9
    dots = axes.scatter(data[chart.x], data[chart.y], size, colour, alpha=0.8, linewidth=0, zorder=3)
    places = (f"{words(chart.x)} {text}" for text in data[chart.x].map(format_for(chart.x)))
    names = (", ".join(filter(None, parts)) for parts in zip(row_names(chart, chart.hue), places, strict=True))
    style.name_marks(dots, names, data[chart.y].map(format_for(chart.y)))
    log_axis(axes, "x", data[chart.x])
    log_axis(axes, "y", data[chart.y])
    axes.set_xlabel(style.axis_title(x_title, 56))
    axes.set_ylabel(style.axis_title(y_title, 32))
    axes.grid()
    return axes


_draw.register(heat_map)


@_draw.register
def _activity(chart: charts.Activity) -> Axes:
    kinds = [kind for kind in ("compute", "communication", "memory") if chart.data[kind].any()]
    profiles = [rows for _, rows in chart.data.groupby("profile_id", sort=False)]
    lanes = [(kind, rows) for rows in profiles for kind in kinds]
    names = [f"{kind}: {rows['profile'].iloc[0]}" if len(profiles) > 1 else kind for kind, rows in lanes]
    axes = style.labelled_rows(chart.title, names, [""] * len(lanes), {}, row=0.36, axis=True)
    for row, (kind, rows) in enumerate(lanes):
        edges, floor = [*rows["start_s"], rows["end_s"].iloc[-1]], row + 0.24
        (lane,) = axes.barh(floor - 0.26, edges[-1], 0.52, color=IDLE)
        colour = style.colours(kinds)[kind]
        work = axes.stairs(floor - 0.52 * rows[kind], edges, baseline=floor, fill=True, color=colour)
        covered = f"{wording.percent(rows[kind].mean())} of {wording.duration(edges[-1])}"
        style.name_marks([lane, work], [names[row]] * 2, [covered] * 2)
    axes.set(xlabel="time since the first GPU event; grey is idle", xmargin=0)
    time_axis(axes, wording.duration)
    return axes
