"""Where each series stands after all its changes."""

from collections.abc import Sequence
from statistics import median

import numpy as np
import pandas as pd

from analysis.metrics.history.changes import STANDS, Line, speedup
from analysis.metrics.history.steps import FEWEST_RUNS
from analysis.metrics.metric import Metric
from analysis.model.labels import Labelled, find_label

REGRESSED, TOO_FEW = "regression stands", "too few runs"
_RANKS = {REGRESSED: 0, "changed": 1, "steady": 2, TOO_FEW: 3}


def score_series(series: Labelled, metrics: Sequence[Metric], lines: Sequence[Line], steps: pd.DataFrame) -> Labelled:
    """A row for each series, worst first, with its `first` and `latest` level and the `speedup` between them.

    `name` tells it from the others, and `number` is the place of its metric in the list.
    """
    numbers, changes = series.data["metric"], steps.groupby("case")
    whole = pd.Series([median(line.values.tolist() or [np.nan]) for line in lines], dtype=float)
    first, latest = changes["before"].first().combine_first(whole), changes["after"].last().combine_first(whole)
    standing = steps[steps["status"] == STANDS].groupby("case")["speedup"].min().reindex(whole.index)
    data = pd.DataFrame({
        "name": _names(series, metrics),
        "number": numbers,
        "metric": [metrics[number].name for number in numbers],
        "unit": [metrics[number].unit for number in numbers],
        "runs": [len(line.values) for line in lines],
        "changes": changes.size().reindex(whole.index, fill_value=0),
        "first": first,
        "latest": latest,
        "speedup": [speedup(first[case], latest[case], line.higher_is_better) for case, line in enumerate(lines)],
    })  # fmt: skip
    is_judged = data["runs"] >= FEWEST_RUNS
    data["speedup"] = data["speedup"].where(is_judged)
    data["state"] = np.select([standing.notna(), data["changes"] > 0, is_judged], list(_RANKS)[:3], TOO_FEW)
    order = np.lexsort([standing.fillna(data["speedup"]).fillna(1), data["state"].map(_RANKS)])
    return Labelled(series.labels, data).rows(order)


def group_series(scores: Labelled, names: Sequence[str]) -> Labelled:
    """For each value of these labels: its series, how many changed or stand worse, and their mean speedup."""
    keys = [scores.labels[find_label(name, scores.labels)] for name in names]
    data = scores.data
    finite = data["speedup"].where(data["speedup"].between(0, np.inf, inclusive="neither"))
    parts = pd.DataFrame({"series": 1, "changed": data["changes"] > 0, "standing": data["state"] == REGRESSED})
    groups = parts.groupby(keys, sort=False).sum()
    return Labelled.from_index(groups.assign(geomean=np.exp(np.log(finite).groupby(keys, sort=False).mean())))


def levels_of(scores: pd.DataFrame, steps: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """The levels of these series: `case`, the runs at their `start` and `end`, `value`, and the `verdict` before."""
    steps = steps[steps["case"].isin(scores.index)]
    firsts = points.groupby("case")["run"].agg(start="min", end="max").reindex(scores.index)
    firsts["end"] = steps.groupby("case")["previous_run"].first().combine_first(firsts["end"])
    firsts = firsts.assign(value=scores["first"], verdict="")[scores["state"] != TOO_FEW].reset_index(names="case")
    later = steps[["case", "run", "end", "after", "verdict"]].set_axis(firsts.columns, axis=1)
    return pd.concat([firsts, later], ignore_index=True).astype({"start": int, "end": int})


def _names(series: Labelled, metrics: Sequence[Metric]) -> pd.Series:
    """The metric is named where the labels do not tell a series from another, or there are none."""
    of_metric = series.data["metric"].map(lambda number: str(metrics[number]))
    names = series.names()
    with_metric = (names + " " + of_metric).where(names != "all", of_metric)
    return with_metric.where(names.duplicated(keep=False) | (names == "all"), names)
