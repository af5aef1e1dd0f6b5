"""Draw the charts of linked traces."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from analysis.model.shapes import flops_rate
from analysis.model.wording import duration
from analysis.present import trace_charts
from analysis.present.blocks import shorten
from analysis.present.renderers.figures import style
from analysis.present.renderers.figures.palette import FIXED

_ELAPSED = FIXED["other"]
_WIDTH, _WIDEST_COLUMN = 350, 70  # points
_MOST_STEP_LABELS = 10
_MARGIN = 2.5  # times, around the dots of a roofline


def steps(chart: trace_charts.Steps) -> Axes:
    """Columns for GPU time, each in front of one for its elapsed time."""
    data = chart.data
    positions, is_odd = np.arange(len(data)), data["remark"] != ""
    legend = {"GPU time": style.BLUE, "elapsed time": _ELAPSED}
    if is_odd.any():
        legend["stands out"] = style.RED
    axes = style.new_figure(chart.title, 2.2, legend).subplots()
    room = min(_WIDTH / len(data), _WIDEST_COLUMN)  # lines are one collection, where thousands of bars would be slow
    elapsed = axes.vlines(positions, 0, data["elapsed_s"].fillna(0), _ELAPSED, linewidth=0.8 * room, alpha=0.55)
    colours = np.where(is_odd, style.RED, style.BLUE).tolist()
    busy = axes.vlines(positions, 0, data["gpu_time_s"], colours, linewidth=np.maximum(0.45 * room, 1.5 * is_odd))
    style.name_marks(elapsed, data["name"] + ", elapsed", map(duration, data["elapsed_s"]))
    style.name_marks(busy, data["name"] + ", GPU time", map(duration, data["gpu_time_s"]))
    axes.set(xlim=(-0.6, len(data) - 0.4), ylim=(0, None))
    shown = positions[:: math.ceil(len(data) / _MOST_STEP_LABELS)]
    axes.set_xticks(shown, [shorten(name.partition("#")[2], 8) for name in data["name"].iloc[shown]])
    axes.set_xlabel("step")
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(EngFormatter("s"))
    axes.grid(axis="y")
    return axes


def roofline(chart: trace_charts.Roofline) -> Axes:
    """Dots on log axes, under a roof for each precision."""
    data = chart.data.sort_values("share", ascending=False, kind="stable")
    palette, colour = style.colour_by(data, "operator")
    axes = style.new_figure(chart.title, 3.0, palette).subplots()
    sizes = 18 + 260 * data["share"] / data["share"].max() * min(1, 8 / len(data)) ** 0.5
    dots = axes.scatter(data["intensity"], data["flops_rate"], sizes, colour, alpha=0.75, linewidth=0, zorder=6)
    style.name_marks(dots, data["label"], map(flops_rate, data["flops_rate"]))
    ridges = [peak / chart.peak_bytes for peak in chart.peak_flops]
    reach = [*data["intensity"], *ridges]
    left, right = min(reach) / _MARGIN, max(reach) * _MARGIN
    for peak, ridge in zip(chart.peak_flops, ridges, strict=True):
        axes.plot([left, ridge, right], [left * chart.peak_bytes, peak, peak], color=style.INK, linewidth=1.1)
        axes.annotate(flops_rate(peak), (right, peak), (0, 3), textcoords="offset points", ha="right", fontsize=9)
    rates = [*data["flops_rate"], *chart.peak_flops]
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(min(rates) / _MARGIN, max(rates) * _MARGIN))
    axes.set(xlabel="FLOPs for each byte; larger dots take more GPU time", ylabel="achieved TFLOP/s")
    for axis, unit, (low, high) in ((axes.xaxis, 1, axes.get_xlim()), (axes.yaxis, 1e12, axes.get_ylim())):
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5), numticks=8))
        style.label_ticks(axis, partial(_in_units, unit))
    axes.grid()
    return axes


def _in_units(unit: float, value: float) -> str:
    return f"{value / unit:,g}"
