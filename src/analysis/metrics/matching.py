"""Match the cases of two sides, and gather the repeats of each."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.model import Note, label_columns

_IDENTITIES = {"name", "case", "test", "benchmark", "kernel", "op", "op_name", "function"}
_NAMES_A_SIDE = {"command", "series", "table", "file", "run"}
# The median, or else a statistic that both sides print. Samples stand in for any but a single cold run.
_STATISTICS = {"median": "median", "mean": "mean", "min": "min", "max": "max", "once": None}


class Matched(NamedTuple):
    labels: pd.DataFrame  # a row for each case of either side
    repeats: pd.DataFrame  # case, side (0 or 1), value, statistic and origin (the index it had), for shared cases
    reasons: pd.Series  # why each other case has no pair
    notes: list[Note]


def match_cases(baseline: pd.DataFrame, candidate: pd.DataFrame) -> Matched:
    rows = pd.concat([baseline, candidate])
    side = np.repeat([0, 1], [len(baseline), len(candidate)])
    labels = rows[label_columns(rows)].fillna("")
    labels, notes = _without_side_labels(labels, side)
    case = labels.groupby(list(labels), sort=False).ngroup() if len(labels.columns) else pd.Series(0, rows.index)
    rows = rows[["value", "statistic"]].assign(case=case.to_numpy(), side=side).reset_index(names="origin")
    labels = labels[~case.duplicated().to_numpy()].reset_index(drop=True)
    repeats = _on_a_shared_statistic(rows)
    sides = rows[~rows["case"].isin(repeats["case"])].groupby("case")["side"].mean()
    reasons = sides.map({0: "only in the baseline", 1: "only in the candidate"}).astype(object)
    return Matched(labels, repeats, reasons.fillna("the sides print no statistic in common"), notes)


def _without_side_labels(labels: pd.DataFrame, side: np.ndarray) -> tuple[pd.DataFrame, list[Note]]:
    """Drop labels that have one value on each side, as long as others still say which case is which."""
    values = {label: [labels[label][side == which].unique() for which in (0, 1)] for label in labels}
    differing = {
        label: (first[0], second[0])
        for label, (first, second) in values.items()
        if len(first) == len(second) == 1 and first[0] != second[0] and label not in _IDENTITIES
    }
    identified = any(label in _IDENTITIES or len(values[label][0]) > 1 for label in labels if label not in differing)
    dropped = {label: pair for label, pair in differing.items() if identified or label in _NAMES_A_SIDE}
    notes = [
        Note(f"Cases were matched although {label} differs: {a or 'none'} against {b or 'none'}.", doubt=True)
        for label, (a, b) in dropped.items()
    ]
    return labels.drop(columns=list(dropped)), notes


def _on_a_shared_statistic(rows: pd.DataFrame) -> pd.DataFrame:
    chosen = []
    for statistic, of_samples in _STATISTICS.items():
        offered = rows[rows["statistic"].isin([statistic, "sample"] if of_samples else [statistic])]
        offered = offered[offered.groupby("case")["side"].transform("nunique") == 2]
        is_sample = offered["statistic"] == "sample"
        offered = offered[is_sample | ~is_sample.groupby([offered["case"], offered["side"]]).transform("any")]
        if statistic != "median" and (is_sample := offered["statistic"] == "sample").any():
            reduced = offered[is_sample].groupby(["case", "side"], as_index=False)["value"].agg(of_samples)
            offered = pd.concat([offered[~is_sample], reduced])
        chosen.append(offered.assign(statistic=statistic))
        rows = rows[~rows["case"].isin(offered["case"])]
    return pd.concat(chosen).sort_values(["case", "side", "value"], kind="stable")
