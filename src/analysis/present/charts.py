"""What each kind of chart shows. These are descriptions: only a notebook draws one, so a terminal needs no plotting.

Each has long-form `data`, and fields that name its columns.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

import pandas as pd


@dataclass(frozen=True)
class Chart:
    """The title states the finding. `noun` starts the alt text."""

    noun: ClassVar[str]
    title: str
    data: pd.DataFrame
    hover: Sequence[str] = field(default=(), kw_only=True)  # columns that name a mark, where its label does not


@dataclass(frozen=True)
class Bars(Chart):
    """A bar for each row. Values are written in `unit`, or else as their column's name implies."""

    noun = "Bar chart"
    _: KW_ONLY
    label: str
    value: str
    hue: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Stacked(Chart):
    """A bar for each label, split by hue."""

    noun = "Stacked bar chart"
    _: KW_ONLY
    label: str
    value: str
    hue: str


@dataclass(frozen=True)
class Waterfall(Chart):
    """The `top` changes in `delta_s` and the rest, laid end to end, and their sum."""

    noun = "Waterfall chart"
    _: KW_ONLY
    label: str
    top: int = 8


@dataclass(frozen=True)
class Ratios(Chart):
    """A dot for each row; rows with one label share a line. `low` and `high` columns are drawn as intervals."""

    noun = "Dot plot of ratios"
    _: KW_ONLY
    label: str
    value: str = "speedup"
    hue: str | None = None
    axis: str = "speedup"


@dataclass(frozen=True)
class Scatter(Chart):
    """Points on log axes, joined if `lines`."""

    noun = "Plot on log axes"
    _: KW_ONLY
    x: str
    y: str
    hue: str | None = None
    lines: bool = False
    x_title: str = ""
    y_title: str = ""


@dataclass(frozen=True)
class HeatMap(Chart):
    """Ratios over two labels, in a panel for each value of a third."""

    noun = "Heat map"
    _: KW_ONLY
    x: str
    y: str
    panel: str
    value: str = "speedup"


@dataclass(frozen=True)
class Activity(Chart):
    """A lane for each profile and kind of work. Its height is the part of each moment that the work covers."""

    noun = "Timeline"


# By the names that `nb.chart` takes.
KINDS: dict[str, type[Chart]] = {
    "bars": Bars,
    "stacked": Stacked,
    "waterfall": Waterfall,
    "ratios": Ratios,
    "scatter": Scatter,
    "grid": HeatMap,
    "activity": Activity,
}
