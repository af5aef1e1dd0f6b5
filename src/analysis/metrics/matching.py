"""Match the cases of any number of sides, and gather the repeats of each."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.model.labels import Labelled
from analysis.model.notes import Note
from analysis.model.vocabulary import is_one_of

_IDENTITIES = {"name", "case", "test", "benchmark", "kernel", "op", "op_name", "function"}
_NAMES_A_SIDE = {"command", "series", "table", "file", "run"}
# The median, or else a statistic that all sides print. Samples stand in for any but a single cold run.
_STATISTICS = ("median", "mean", "min", "max", "once")


class Matched(NamedTuple):
    """Cases are numbered from zero, and sides by their place in the list.

    `labels` has a row for each case of any side. `observed` has all observations, with their `case` and `side`.
    `repeats` has those on the one statistic that a case is judged by, sorted by case, side and value.
    """

    labels: pd.DataFrame
    observed: pd.DataFrame
    repeats: pd.DataFrame
    notes: list[Note]


def match_cases(sides: Sequence[Labelled]) -> Matched:
    """Observations are of one case if their labels agree, but for labels that only name the side."""
    rows = Labelled.stack([side.with_data(side=number) for number, side in enumerate(sides)])
    side_labels = _side_labels(rows)
    matched = match_rows(rows.only_labels([label for label in rows.labels if label not in side_labels]))
    return matched._replace(notes=[_side_label_note(label, values) for label, values in side_labels.items()])


def match_rows(rows: Labelled) -> Matched:
    """The same for observations that have their `side`, where every label tells cases apart."""
    observed = rows.data.assign(case=rows.case_numbers())
    labels = rows.labels[~observed["case"].duplicated()].reset_index(drop=True)
    observed = _with_usable_failures(observed)
    return Matched(labels, observed, _on_a_shared_statistic(observed.dropna(subset="value")), [])


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """By case, side and value."""
    return rows.take(np.lexsort([rows["value"], rows["side"], rows["case"]]))


def _with_usable_failures(rows: pd.DataFrame) -> pd.DataFrame:
    """A profile without kernels is broken only beside one that has them; if none has, copies are what is measured."""
    if "failure" not in rows:
        return rows.assign(failure="", runs=1.0)
    has_run = (rows["failure"] == "").groupby(rows["case"]).transform("any")
    return rows.assign(failure=rows["failure"].where(has_run | rows["value"].isna(), ""))


def _side_label_note(label: str, values: list[str]) -> Note:
    """That sides differ in their commit or version is the point of comparing them."""
    message = f"Cases were matched although {label} differs: {' against '.join(values)}."
    if is_one_of(label, "identifier"):
        return Note(message)
    return Note(f"{message} If that is what you compare, add --column {shlex.quote(f'{label}=ignore')}.", doubt=True)


def _side_labels(rows: Labelled) -> dict[str, list[str]]:
    """Labels with one value on each side, and those values, as long as others still say which case is which."""
    by_side = rows.labels.groupby(rows.data["side"])
    varies_within = (by_side.nunique() > 1).any()
    differing = [label for label in rows.varying_labels() if not varies_within[label] and label not in _IDENTITIES]
    is_identified = any(label in _IDENTITIES or varies_within[label] for label in rows.labels)
    return {
        label: [value or "none" for value in by_side[label].first()]
        for label in differing
        if is_identified or label in _NAMES_A_SIDE
    }


def _on_a_shared_statistic(rows: pd.DataFrame) -> pd.DataFrame:
    """For each case, the best statistic that every side with that case can give."""
    chosen = []
    for statistic in _STATISTICS:
        offered = _offers(rows, statistic)
        sides_with_case = offered["case"].map(rows.groupby("case")["side"].nunique())
        offered = offered[offered.groupby("case")["side"].transform("nunique") == sides_with_case]
        chosen.append(offered.assign(statistic=statistic))
        rows = rows[~rows["case"].isin(offered["case"])]
        if rows.empty:
            break
    return in_order(pd.concat(chosen))


def _offers(rows: pd.DataFrame, statistic: str) -> pd.DataFrame:
    """What each side can give for a statistic: its samples if it has any, or else what it printed."""
    if statistic == "once":
        return rows[rows["statistic"] == statistic]
    is_sample = rows["statistic"] == "sample"
    has_samples = is_sample.groupby([rows["case"], rows["side"]]).transform("any")
    printed, samples = rows[(rows["statistic"] == statistic) & ~has_samples], rows[is_sample]
    if statistic != "median":  # for a median, the samples stay as repeats
        reduced = samples.groupby(["case", "side"])["value"].transform(statistic)
        samples = samples.assign(value=reduced).drop_duplicates(["case", "side"])
    return pd.concat([printed, samples])
