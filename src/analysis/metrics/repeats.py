"""Check that what is pooled as repeats looks like repeats."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.metrics.matching import in_order
from analysis.model.labels import Labelled
from analysis.model.notes import Note
from analysis.model.wording import count, listing, quantity

_FAR = 2.0  # times, between neighbouring values: far apart, whatever the noise
_FAR_FOR_QUIET_RUNS = 1.4  # times, which is far apart where the other values are close...
_STANDS_OUT = 5  # ...that is, if the gap is this many times their usual one
_LEAST_GROUP = 0.2  # of the repeats; fewer are outliers, and so is a single one
_SLOW_TAIL = 1.5  # times the baseline's slowest repeat
_IN_A_TAIL, _TAIL_SHARE = 3, 0.05  # fewer slow repeats are outliers
_REPEATS_FOR_A_TAIL = 10  # with fewer, the baseline may just have missed its own


def split_repeats(repeats: pd.DataFrame, labels: pd.DataFrame, unit: str) -> Iterator[Note]:
    """A doubt if a case's `repeats`, which have `case`, `side`, `value` and `source`, fall into groups far apart."""
    rows = in_order(repeats.loc[repeats["value"] > 0, ["case", "side", "value", "source"]]).reset_index(drop=True)
    gaps = _wide_gaps(rows)
    if gaps.empty:
        return
    at = gaps.idxmax()
    case, below, above = rows.at[at, "case"], rows.at[at - 1, "value"], rows.at[at, "value"]
    name = Labelled(labels, labels[[]]).names()[case]
    others = rows.loc[gaps.index, "case"].nunique() - 1
    whose = f"“{name}”" if name != "all" else "the one case"
    if others:
        whose += f" and {count(others, 'other case')}"
    advice = "If a column tells them apart, add --column NAME=label."
    if rows.at[at, "source"] != rows.at[at - 1, "source"]:
        advice = "If each file is a case, add --column file=label."
    groups = f"groups far apart, up to {quantity(below, unit)} and from {quantity(above, unit)}"
    message = f"The repeats of {whose} fall into {groups}, so they may not be repeats. {advice}"
    yield Note(message, rows.at[at, "source"], doubt=True)


def new_slow_tails(repeats: pd.DataFrame, cases: Labelled) -> Iterator[Note]:
    """A doubt if a cost's median stays put while several candidate repeats are far above all the baseline's."""
    is_baseline = repeats["side"] == 0
    limit = repeats["case"].map(repeats[is_baseline].groupby("case")["value"].max()) * _SLOW_TAIL
    slow = (repeats["value"] > limit)[~is_baseline].groupby(repeats["case"]).sum().reindex(cases.data.index)
    is_hidden = (cases.data["speedup"] > 1 / _SLOW_TAIL) & (cases.data["baseline_repeats"] >= _REPEATS_FOR_A_TAIL)
    has_tail = is_hidden & (slow >= _IN_A_TAIL) & (slow >= _TAIL_SHARE * cases.data["candidate_repeats"])
    if has_tail.any():
        said = f"Several of the candidate's repeats are over {_SLOW_TAIL}× the baseline's slowest"
        yield Note(f"{said}, which the median hides: {listing(cases.names()[has_tail], 4)}.", doubt=True)


def _wide_gaps(rows: pd.DataFrame) -> pd.Series:
    """The logarithm of each gap that parts two groups, at the row above it."""
    keys = [rows["case"], rows["side"]]
    gap = np.log(rows["value"]).groupby(keys).diff()
    if not (gap >= np.log(_FAR_FOR_QUIET_RUNS)).any():
        return gap[:0]
    by_case = gap.groupby(keys)
    size, below = by_case.transform("size"), by_case.cumcount()
    usual = (by_case.transform("sum") - gap) / (size - 2)  # the mean of the other gaps
    is_wide = (gap >= np.log(_FAR)) | ((gap >= np.log(_FAR_FOR_QUIET_RUNS)) & (gap >= _STANDS_OUT * usual))
    parts_groups = np.minimum(below, size - below) >= np.maximum(2, _LEAST_GROUP * size)
    # Of two or three values, none is the odd one out if each is far from the next.
    are_all_apart = (size <= 3) & (by_case.transform("min") >= np.log(_FAR))
    return gap[is_wide & (parts_groups | are_all_apart)]
