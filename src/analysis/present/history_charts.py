"""What the charts of histories show. Runs are known by number, and `runs` has the name of each."""

from dataclasses import KW_ONLY, dataclass

import pandas as pd

from analysis.present.charts import Chart


@dataclass(frozen=True)
class Levels(Chart):
    """One series' `value` at each `run`, and its `levels` with their `start`, `end`, `value` and `verdict`."""

    noun = "Plot of one series over its runs"
    _: KW_ONLY
    levels: pd.DataFrame
    runs: pd.Series
    quantity: str
    unit: str


@dataclass(frozen=True)
class Events(Chart):
    """How many series got `slower` and `faster` at each `run`."""

    noun = "Bar chart over runs"
    _: KW_ONLY
    runs: pd.Series


@dataclass(frozen=True)
class Gallery(Chart):
    """A small plot for each of the `cards`, with its `name`, `caption`, `state` and `unit`.

    The data and `levels` are as in Levels, with the `case` of their card. A point `after_gap` follows a failed run.
    """

    noun = "Small plots"
    _: KW_ONLY
    cards: pd.DataFrame
    levels: pd.DataFrame
    runs: pd.Series
