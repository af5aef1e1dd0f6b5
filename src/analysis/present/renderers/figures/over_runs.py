"""Draw the charts whose horizontal axis is a history's runs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from analysis.model.wording import quantity
from analysis.present.blocks import shorten
from analysis.present.history_charts import Events, Levels
from analysis.present.renderers.figures import scales, style

_TICKS = 4  # a run's name is about a fifth of the axis wide
_LOG_FROM = 8  # times; a step of some percent beside a larger one shows only on a log axis
_LEAST_MARGIN = 0.04  # of a level, so that a quiet series looks quiet


def levels(chart: Levels) -> Axes:
    """A series' values, with its levels over them."""
    colours = {"": style.MUTED} | style.colours(["slower", "faster"])
    words = {"slower": "level after a change for the worse", "faster": "for the better"}
    legend = {text: colours[verdict] for verdict, text in words.items()} if len(chart.levels) > 1 else {}
    axes = style.new_figure(chart.title, 2.5, legend).subplots()
    scale, unit = scales.in_a_fitting_unit(chart.data["value"], chart.unit)
    runs, values = chart.data["run"], chart.data["value"] / scale
    for _, stretch in values.groupby(chart.data["after_gap"].cumsum()):
        axes.plot(runs[stretch.index], stretch, color=style.MUTED, linewidth=0.6, alpha=0.5)
    dots = axes.scatter(runs, values, 11, style.MUTED, linewidth=0, zorder=3)
    style.name_marks(dots, chart.runs[runs], [quantity(value, chart.unit) for value in chart.data["value"]])
    for level in chart.levels.itertuples():
        axes.hlines(
            level.value / scale, level.start - 0.5, level.end + 0.5, colours[level.verdict], linewidth=2.2, zorder=4
        )
    axes.update_datalim([(0, values.median() * (1 + side * _LEAST_MARGIN)) for side in (-1, 1)])
    axes.autoscale_view()
    scales.value_axis(axes, "y", values, from_zero=False, log_from=_LOG_FROM)
    axes.set_ylabel(scales.axis_title(chart.quantity, unit))
    _run_axis(axes, chart.runs)
    return axes


def events(chart: Events) -> Axes:
    """Bars that go up for the series that got worse, and down for those that got better."""
    colours = style.colours(["slower", "faster"])
    axes = style.new_figure(chart.title, 2.1, {"worse": colours["slower"], "better": colours["faster"]}).subplots()
    for verdict, sign, word in (("slower", 1, "worse"), ("faster", -1, "better")):
        own = chart.data[chart.data[verdict] > 0]
        bars = axes.bar(own["run"], sign * own[verdict], max(0.8, len(chart.runs) / 200), color=colours[verdict])
        style.name_marks(bars, chart.runs[own["run"]], [f"{series:,} {word}" for series in own[verdict]])
    axes.axhline(0, color=style.INK, linewidth=0.9)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    style.label_ticks(axes.yaxis, lambda series: f"{abs(series):,.0f}")
    axes.set_ylabel("series that changed")
    _run_axis(axes, chart.runs)
    return axes


def _run_axis(axes: Axes, runs: pd.Series) -> None:
    ticks = np.unique(np.linspace(0, len(runs) - 1, _TICKS).round().astype(int))
    axes.set_xticks(ticks, [shorten(runs[tick], 18) for tick in ticks])
    first, *_, last = axes.get_xticklabels()
    first.set_horizontalalignment("left")
    last.set_horizontalalignment("right")
    margin = 0.5 + len(runs) / 100
    axes.set(xlim=(-margin, len(runs) - 1 + margin), xlabel=f"{len(runs):,} runs, oldest first")
    axes.grid(axis="y")
