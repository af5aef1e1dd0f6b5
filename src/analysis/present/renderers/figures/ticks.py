"""Axes whose ticks are written as a table's cells are."""

import re
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from analysis.present.blocks import Format, format_for
from analysis.present.renderers.figures import style

_FEW_TICKS = 6
_NARROW_RANGE = 4  # times; within this, there may be no round multiple of a power of ten to tick
_WIDE_RANGE = 50  # times; past this, only powers of ten get ticks


def time_axis(axes: Axes, text: Format) -> None:
    """A few ticks along the x axis, in this format."""
    axes.xaxis.set_major_locator(MaxNLocator(4))
    style.label_ticks(axes.xaxis, partial(_compact, text))


def log_axis(axes: Axes, which: str, values: pd.Series) -> None:
    """The values' name says how to write them. A few whole values get a tick each."""
    text = format_for(str(values.name))
    if text(1).endswith("×"):
        style.ratio_axis(axes, which, values)
        return
    axes.set(**{f"{which}scale": "log"})
    axis, distinct = getattr(axes, f"{which}axis"), sorted(values.unique())
    multiples = (1,) if values.max() > _WIDE_RANGE * values.min() else (1, 2, 5)
    is_narrow = values.max() < _NARROW_RANGE * values.min()
    axis.set_major_locator(MaxNLocator(4) if is_narrow else LogLocator(subs=multiples, numticks=7))
    is_setting = len(distinct) <= _FEW_TICKS and values.dtype.kind == "i"
    style.label_ticks(axis, partial(_compact, text), distinct if is_setting else None)


def _compact(text: Format, value: float) -> str:
    """For ticks: `1.000 ms` is `1 ms`, and `1,000,000` is `1M`."""
    without_zeros = re.sub(r"\.0+\b|(\.\d*[1-9])0+\b", r"\1", text(value))
    return re.sub(r",000$", "k", re.sub(r",000,000$", "M", without_zeros))
