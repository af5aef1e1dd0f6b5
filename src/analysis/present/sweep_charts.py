"""What the charts of sweeps show."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import pandas as pd

from analysis.present.charts import Chart


@dataclass(frozen=True)
class Curves(Chart):
    """A line for each `side` through its `x` and `value`, with a band from `low` to `high`, in each `panel`.

    `leads` has the `first` and `last` place of each `side` in each `panel`.
    """

    noun = "Line chart"
    _: KW_ONLY
    leads: pd.DataFrame
    x_title: str
    quantity: str
    unit: str
    better: str


@dataclass(frozen=True)
class Frontier(Chart):
    """For each `side`, its `latencies` against the throughput in `value`, at each load as it is `spelled`."""

    noun = "Plot of latency against throughput"
    _: KW_ONLY
    latencies: Sequence[str]
    load: str
    quantity: str
    unit: str
