"""One value for each series and run. A series is a case of one metric."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.metrics.matching import match_rows
from analysis.metrics.metric import Metric
from analysis.metrics.observations import observe
from analysis.model.labels import Labelled
from analysis.model.logs import Logs
from analysis.model.notes import Note
from analysis.model.wording import listing


class Tracked(NamedTuple):
    """`series` has a row for each, with the place of its `metric` in the list. The others know it as `case`.

    `points` and `failures` have a row for each `case` and run, which is its `side`, and are sorted by those.
    """

    series: Labelled
    points: pd.DataFrame
    failures: pd.DataFrame
    repeats: pd.DataFrame
    notes: list[Note]

    def values(self, column: str = "value") -> list[np.ndarray]:
        """A column of each series' points."""
        ends = np.bincount(self.points["case"], minlength=len(self.series)).cumsum()
        return np.split(self.points[column].to_numpy(), ends[:-1])


def observe_all(logs: Logs, metrics: Sequence[Metric]) -> Labelled:
    """The observations of every metric, in the order of their files and lines."""
    rows = Labelled.stack([observe(logs, metric).with_data(metric=number) for number, metric in enumerate(metrics)])
    files = pd.Index(logs.sources["source"].unique()).get_indexer(rows.data["source"])
    return rows.rows(np.lexsort([rows.data["line"].astype(float), files])).renumbered()


def track_series(rows: Labelled, metrics: Sequence[Metric]) -> Tracked:
    """Runs are the sides that cases are matched across. Repeats take their median, and failed runs are gaps."""
    value = rows.data["value"]
    is_speed = rows.data["metric"].isin([number for number, metric in enumerate(metrics) if metric.is_speed])
    has_none = (value < 0) | ((value == 0) & is_speed)  # no ratio can be taken, and no work takes no time
    rows = rows.with_data(
        value=value.mask(has_none), failure=rows.data["failure"].mask(has_none, "it has no value above zero")
    )
    labels = rows.labels.loc[:, rows.labels.ne("").any()]
    matched = match_rows(Labelled(labels, rows.data).with_label("metric", rows.data["metric"]))
    series = Labelled(matched.labels.iloc[:, :-1], matched.labels.iloc[:, -1].to_frame("metric"))
    repeats = matched.repeats[matched.repeats["failure"] == ""]
    points = repeats.groupby(["case", "side"], as_index=False)["value"].median()
    observed = matched.observed
    failed = observed[observed["failure"] != ""].drop_duplicates(["case", "side"])[["case", "side", "failure"]]
    failed = failed.merge(points, how="left_anti", on=["case", "side"]).sort_values(["case", "side"])
    unmatched = set(observed.loc[observed["failure"] == "", "case"]) - set(points["case"].unique())
    names = series.names()[sorted(unmatched)]
    note = Note(f"Left out, as their runs print no statistic in common: {listing(names, 4)}.", doubt=True)
    return Tracked(series, points, failed, repeats, [note] if unmatched else [])
