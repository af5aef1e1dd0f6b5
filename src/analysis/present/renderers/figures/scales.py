"""Axes for measured values, which name their unit once and keep their ticks short."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from analysis.present.blocks import shorten
from analysis.present.renderers.figures import style

LOG_FROM = 30  # times from the least value to the most; on a linear axis the small ones would be lost
_WIDE_RANGE = 300  # times; past this, only powers of ten get ticks
_LOG_MARGIN = 0.1  # leaves room for marks along the top
_UNITS = {
    "s": {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0},
    "B": {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30},
}


def in_a_fitting_unit(values: pd.Series, unit: str) -> tuple[float, str]:
    """What to divide values in `unit` by, so that the largest has few digits, and the unit that they then have."""
    choices = _UNITS.get(unit, {unit: 1.0})
    fitting = [name for name, scale in choices.items() if scale <= values.max() / 2] or list(choices)[:1]
    return choices[fitting[-1]], fitting[-1]


def axis_title(quantity: str, unit: str) -> str:
    """`time (ms)`."""
    return shorten(f"{quantity} ({unit})" if unit else quantity, 44)


def value_axis(axes: Axes, which: str, values: pd.Series, *, from_zero: bool, log_from: float = LOG_FROM) -> None:
    """Logarithmic if the values span so many times. Call it after drawing."""
    axis = getattr(axes, f"{which}axis")
    if values.max() > log_from * values.min() > 0:
        axes.set(**{f"{which}scale": "log", f"{which}margin": _LOG_MARGIN})
        is_wide = values.max() > _WIDE_RANGE * values.min()
        axis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5), numticks=8))
    else:
        axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
        if from_zero:
            axes.set(**{f"{which}lim": (0, values.max() * 1.08)})
    style.label_ticks(axis, short_number)


def short_number(value: float) -> str:
    """`0.25`, `4096`, `20k`, `1M`."""
    for suffix, scale, least in (("G", 1e9, 1e9), ("M", 1e6, 1e6), ("k", 1e3, 1e4)):
        if value >= least:
            return f"{value / scale:.4g}{suffix}"
    return f"{value:.6g}"
