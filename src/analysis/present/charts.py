"""One function for each kind of chart. Each takes a long-form table and the names of its columns."""

import io
import re
import warnings
from collections.abc import Callable

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from analysis import units
from analysis.metrics.attribution import largest_with_rest
from analysis.present import style
from analysis.present.blocks import Chart, Format, format_for, shorten


def bars(
    data: pd.DataFrame, title: str, *, label: str, value: str, hue: str | None = None, unit: str | None = None
) -> Axes:
    palette = style.colours(data[hue]) if hue else {}
    text = format_for(value) if unit is None else lambda amount: units.quantity(amount, unit)
    texts = data[value].map(text) + (
        " · " + data["share"].map(units.percent) if "share" in data and value != "share" else ""
    )
    axes = style.labelled_rows(title, data[label], texts, palette if hue != label else {}, row=0.26)
    axes.barh(range(len(data)), data[value], 0.5, color=data[hue].map(palette) if hue else style.BLUE)
    return axes


def stacked(data: pd.DataFrame, title: str, *, label: str, value: str, hue: str) -> Axes:
    parts = data.pivot_table(value, label, hue, aggfunc="sum", fill_value=0, sort=False)
    parts = parts[parts.sum().sort_values(ascending=False).index] if hue == "category" else parts
    palette, totals = style.colours(parts.columns), parts.sum(axis=1)
    texts = totals.map(format_for(value)) if value != "share" else [""] * len(parts)
    axes = style.labelled_rows(title, parts.index, texts, palette, row=0.38)
    for part, start in (parts.cumsum(axis=1) - parts).items():
        drawn = axes.barh(
            range(len(parts)), parts[part], 0.5, start, color=palette[part], edgecolor="white", linewidth=0.5
        )
        shares = [
            f"{time / total:.0%}" if time > 0.08 * totals.max() else ""
            for time, total in zip(parts[part], totals, strict=True)
        ]
        is_light = np.dot(matplotlib.colors.to_rgb(palette[part]), (0.3, 0.59, 0.11)) > 0.52
        axes.bar_label(drawn, shares, label_type="center", fontsize=9, color=style.INK if is_light else "white")
    return axes


def waterfall(data: pd.DataFrame, title: str, *, label: str, top: int = 8) -> Axes:
    """The largest changes and the rest, laid end to end, and their sum."""
    data = largest_with_rest(data, label, top)
    deltas, text = data["delta_s"], format_for("delta_s")
    palette = style.colours(data["category"])
    texts, legend = map(text, [*deltas, deltas.sum()]), palette if label != "category" and len(palette) > 1 else {}
    axes = style.labelled_rows(title, [*data["label"], "Net change"], texts, legend, row=0.27, axis=True)
    axes.barh(range(len(data)), deltas, 0.5, deltas.cumsum() - deltas, color=data["category"].map(palette))
    axes.barh(len(data), deltas.sum(), 0.5, color=style.INK)
    axes.vlines(deltas.cumsum(), np.arange(len(data)) - 0.25, np.arange(len(data)) + 1.25, style.MUTED, linewidth=0.6)
    for heads, arrow in ((deltas > 0, 5), (deltas < 0, 4)):  # matplotlib's carets, pointing right and left
        heads = heads & (deltas.abs() > 0.06 * np.ptp([0, *deltas.cumsum()]))
        axes.plot(deltas.cumsum()[heads], data.index[heads], linestyle="", marker=arrow, color="white", markersize=6)
    axes.axvline(0, color=style.INK, linewidth=0.9)
    axes.use_sticky_edges = False
    axes.set_xlabel("change in GPU time: left is saved, right is lost")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    style.label_ticks(axes.xaxis, _compact(text))
    return axes


def ratios(
    data: pd.DataFrame, title: str, *, label: str, value: str = "speedup", hue: str | None = None, axis: str = "speedup"
) -> Axes:
    """A dot for each row; rows with one label share a line. `low` and `high` columns are drawn as intervals."""
    rows, labels = pd.factorize(data[label])
    sizes, palette = np.bincount(rows), style.colours(data[hue]) if hue else {}
    ranges = data.groupby(rows)[value].agg(["min", "max"]).map(units.ratio)
    texts = [low if low == high else f"{low} to {high}" for low, high in ranges.to_numpy()]
    crowded = sizes.max() > 6
    legend = palette if len(palette) > 1 else {}
    axes = style.labelled_rows(title, labels, texts, legend, row=0.6 if crowded else 0.28, axis=True)
    height = rows + crowded * (np.arange(len(data)) * 0.618 % 1 - 0.5) * 0.45  # an even, repeatable jitter
    colour = data[hue].map(palette) if hue else style.BLUE
    bounds = data[["low", "high"]] if {"low", "high"} <= set(data) and not crowded else None
    if bounds is not None:
        axes.hlines(height, bounds["low"].clip(1e-50), bounds["high"].clip(None, 1e50), colour, linewidth=1.6)
    axes.scatter(data[value], height, 14 if crowded else 48, colour, alpha=0.6 if crowded else 1, linewidth=0, zorder=6)
    style.ratio_axis(axes, "x", [*data[value], *(() if bounds is None else bounds.to_numpy().ravel())])
    axes.grid(axis="x")
    axes.set_xlabel(axis)
    return axes


def scatter(
    data: pd.DataFrame, title: str, *, x: str, y: str, hue: str | None = None, lines: bool = False,
    x_title: str = "", y_title: str = "",
) -> Axes:  # fmt: skip
    """Points on log axes, joined if `lines`."""
    palette = style.colours(data[hue]) if hue else {}
    axes = style.new_figure(title, 3.1, palette if len(palette) > 1 else {}).subplots()
    for name, points in data.sort_values(x, kind="stable").groupby(hue, sort=False) if hue else [("", data)]:
        size = 5.5 if len(data) < 150 else 3
        colour = palette.get(name, style.BLUE)
        axes.plot(
            points[x], points[y], "o-" if lines else "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.8
        )
    for which, column, heading in (("x", x, x_title), ("y", y, y_title)):
        _log_axis(axes, which, data[column])
        axes.set(
            **{
                f"{which}label": shorten(
                    heading or column.removesuffix("_s").replace("_", " "), 56 if which == "x" else 38
                )
            }
        )
    axes.grid()
    return axes


def grid(data: pd.DataFrame, title: str, *, x: str, y: str, panel: str, value: str = "speedup") -> Axes:
    """Ratios over two labels, in a panel for each value of a third."""
    import seaborn  # it imports SciPy, which the other charts can do without

    figure, panels = style.new_figure(title, 2.5), data.groupby(panel, sort=False)
    reach = max(data[value].max(), 1 / data[value].min(), 1.01)
    shades = LinearSegmentedColormap.from_list("ratio", [style.RED, "#f7f7f7", style.BLUE])
    for axes, (name, rows) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        cells = rows.pivot(index=y, columns=x, values=value)
        options = {"cmap": shades, "norm": LogNorm(1 / reach, reach), "cbar": False, "linewidths": 1.5}
        seaborn.heatmap(cells, ax=axes, annot=cells.map(units.ratio), fmt="", annot_kws={"size": 9.5}, **options)
        axes.set(title=shorten(str(name), 30), xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))
        axes.tick_params(length=0, labelrotation=0)
    return axes


def activity(data: pd.DataFrame, title: str) -> Axes:
    """A lane for each profile and kind of work. Its height is the part of each moment that the work covers."""
    kinds = [kind for kind in ("compute", "communication", "memory") if data[kind].any()]
    lanes = [(profile, kind, rows) for profile, rows in data.groupby("profile", sort=False) for kind in kinds]
    names = [f"{kind}: {profile}" if data["profile"].nunique() > 1 else kind for profile, kind, _ in lanes]
    axes = style.labelled_rows(title, names, [""] * len(lanes), {}, row=0.36, axis=True)
    for row, (_, kind, rows) in enumerate(lanes):
        edges, floor = [*rows["start_s"], rows["end_s"].iloc[-1]], row + 0.24
        axes.barh(floor - 0.26, edges[-1], 0.52, color="#e1e5ea")
        axes.stairs(floor - 0.52 * rows[kind], edges, baseline=floor, fill=True, color=style.colours(kinds)[kind])
    axes.set(xlabel="time since the first GPU event; grey is idle", xmargin=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    style.label_ticks(axes.xaxis, _compact(units.duration))
    return axes


KINDS: dict[str, tuple[Callable[..., Axes], str]] = {
    "bars": (bars, "Bar chart"),
    "stacked": (stacked, "Stacked bar chart"),
    "waterfall": (waterfall, "Waterfall chart"),
    "ratios": (ratios, "Dot plot of ratios"),
    "scatter": (scatter, "Plot on log axes"),
    "grid": (grid, "Heat map"),
    "activity": (activity, "Timeline"),
}


def render(chart: Chart) -> bytes:
    """A PNG that does not depend on the user's matplotlib settings."""
    png = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style.SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such labels in full
        figure = KINDS[chart.kind][0](chart.data, chart.title, **chart.options).figure
        assert isinstance(figure, Figure)
        figure.savefig(png, format="png", dpi=180, metadata={"Software": None})
    return png.getvalue()


def _log_axis(axes: Axes, which: str, values: pd.Series) -> None:
    text = format_for(str(values.name))
    if text(1).endswith("×"):
        style.ratio_axis(axes, which, values)
        return
    axes.set(**{f"{which}scale": "log"})
    axis, distinct = getattr(axes, f"{which}axis"), sorted(values.unique())
    axis.set_major_locator(LogLocator(subs=(1,) if values.max() > 50 * values.min() else (1, 2, 5), numticks=7))
    is_setting = len(distinct) <= 6 and values.dtype.kind == "i"
    style.label_ticks(axis, _compact(text), distinct if is_setting else None)


def _compact(text: Format) -> Format:
    """For ticks: `1.000 ms` is `1 ms`, and `1,000,000` is `1M`."""
    return lambda value: re.sub(
        r",000$", "k", re.sub(r",000,000$", "M", re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", text(value)))
    )
