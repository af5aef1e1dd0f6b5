"""Ratios over two labels, as coloured cells."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_hex

from analysis.model import wording
from analysis.present import charts
from analysis.present.blocks import shorten
from analysis.present.renderers.figures import style
from analysis.present.renderers.figures.naming import plain_label, words

_CELLS_ACROSS = 8  # of all panels side by side; more panels go below
_MOST_WRITTEN_CELLS = 9  # across; narrower cells give their values on hover only
_MOST_CELL_ROWS = 24  # past these, rows get lower


def heat_map(chart: charts.HeatMap) -> Axes:
    """All panels share one scale, which is white at 1×."""
    import seaborn  # it imports SciPy, which the other charts can do without

    panels, widest = chart.data.groupby(chart.panel, sort=False), chart.data[chart.x].nunique()
    across = min(len(panels), max(_CELLS_ACROSS // widest, 1))
    down = math.ceil(len(panels) / across)
    figure = style.new_figure(chart.title, down * (1 + 0.45 * min(chart.data[chart.y].nunique(), _MOST_CELL_ROWS)))
    reach = max(chart.data[chart.value].max(), 1 / chart.data[chart.value].min(), 1.01)
    shades = LinearSegmentedColormap.from_list("ratio", [style.RED, "#f7f7f7", style.BLUE])
    scale = LogNorm(1 / reach, reach)
    for number, (name, rows) in enumerate(panels, start=1):
        axes, cells = figure.add_subplot(down, across, number), _cells(rows, chart)
        options = {"cmap": shades, "norm": scale, "cbar": False, "linewidths": 1.5}
        texts = cells.map(wording.ratio) if widest <= _MOST_WRITTEN_CELLS else False
        seaborn.heatmap(cells, ax=axes, annot=texts, fmt="", annot_kws={"size": 9.5}, **options)
        _name_cells(axes, str(name), cells)
        axes.set(title=shorten(str(name), 60 // across), xlabel=words(chart.x), ylabel=words(chart.y))
        axes.tick_params(length=0, labelrotation=0)
        for text, value in zip(axes.texts, cells.stack().dropna(), strict=False):
            text.set_color(style.ink_on(to_hex(shades(scale(value)))))
    return axes


def _cells(rows: pd.DataFrame, chart: charts.HeatMap) -> pd.DataFrame:
    """Labels that are numbers go in their order, even if they are held as text."""
    cells = rows.pivot(index=chart.y, columns=chart.x, values=chart.value)
    for axis in (0, 1):
        if pd.to_numeric(cells.axes[axis], errors="coerce").notna().all():
            cells = cells.sort_index(axis=axis, key=pd.to_numeric)
    return cells.rename(index=plain_label, columns=plain_label)


def _name_cells(axes: Axes, panel: str, cells: pd.DataFrame) -> None:
    """A mesh is one mark, so each cell gets a bar that cannot be seen."""
    rows, columns = np.nonzero(cells.notna().to_numpy())
    covers = axes.barh(rows, 1, 1, columns, align="edge", alpha=0, linewidth=0)
    y, x = words(cells.index.name), words(cells.columns.name)
    values = cells.stack().dropna()
    style.name_marks(
        covers, (f"{panel}, {y} {row}, {x} {column}" for row, column in values.index), values.map(wording.ratio)
    )
