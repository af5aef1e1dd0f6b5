"""Split a change in GPU time by operator, shape and range, and pair the kernels that replaced each other.

Unless it says otherwise, each function takes the two sides' `work`, as `weighted` gives it.
"""

from collections.abc import Sequence

import pandas as pd

from analysis.metrics.profiles.attribution import ROUNDING, largest_first
from analysis.metrics.profiles.operators import main_kernels, operator_or_reason
from analysis.metrics.profiles.pairing import keyed
from analysis.metrics.profiles.roofline import with_bound
from analysis.metrics.profiles.traced import idle_labels
from analysis.model.columns import COUNTERS, ROLES

NO_RANGE = "(in no range)"


def weighted(work: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """The work of a side's median runs, with a name for each row's operator and innermost `range`."""
    rows = work[work["profile_id"].isin(weights.index)]
    return rows.assign(
        time_s=rows["time_s"] * rows["profile_id"].map(weights),
        operator=operator_or_reason(rows),
        range=[ranges[-1] if ranges else NO_RANGE for ranges in rows["ranges"]],
    )


def by_operator(sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The parts sum to the change, as time without an operator has a row for each reason."""
    times = pd.concat(sides).groupby(["operator", "category"], as_index=False)["time_s"].sum().sort_values("time_s")
    rows = _with_kernels(_changes(sides, ["operator"]), sides, ["operator"])
    return rows.join(times.groupby("operator")["category"].last(), on="operator").rename(columns={"operator": "name"})


def by_shape(sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each operator and shape on one line, with the kernels that each side ran for it."""
    keys = ["operator", "shapes"]
    return _with_kernels(_changes(sides, keys), sides, keys)


def by_range(sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Work counts in its innermost range alone, so that the parts sum to the change."""
    return _changes(sides, ["range"]).rename(columns={"range": "name"})


def by_idle_reason(sides: Sequence[pd.DataFrame], weights: Sequence[pd.Series]) -> pd.DataFrame:
    """The change in idle time, given the sides' `idle`."""
    weighed = (
        idle.assign(time_s=idle["time_s"] * idle["profile_id"].map(own))
        for idle, own in zip(sides, weights, strict=True)
    )
    return _changes([idle.assign(name=idle_labels(idle)).dropna(subset="time_s") for idle in weighed], ["name"])


def replacements(sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """For each operator, the kernels that only the baseline ran under it, against those that only the candidate did."""
    tables = keyed([rows[rows["unlinked"] == ""] for rows in sides])
    pairs = [pd.MultiIndex.from_frame(rows[["operator", "key"]]) for rows in tables]
    own = [rows[~mine.isin(theirs)] for rows, mine, theirs in zip(tables, pairs, pairs[::-1], strict=True)]
    rows = _with_kernels(_changes(own, ["operator"]), own, ["operator"])
    return rows.dropna(subset=[f"{role}_kernels" for role in ROLES]).reset_index(drop=True)


def without_variants(replaced: pd.DataFrame) -> pd.DataFrame:
    """Those of the `replacements` that are more than another variant under the same short name."""
    return replaced[replaced["baseline_kernels"] != replaced["candidate_kernels"]] if len(replaced) else replaced


def swapped_kernels(replaced: pd.DataFrame, operator: str) -> str:
    """`new in place of old`, if the `replacements` have that for an operator."""
    rows = (row for row in without_variants(replaced).itertuples() if row.operator == operator)
    return next((f"{row.candidate_kernels} in place of {row.baseline_kernels}" for row in rows), "")


def paired_counters(sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each kernel's time, counters and bound on both sides, given their `counters`. Several runs give their median."""
    tables = keyed(sides)
    paired = pd.concat(tables).groupby("key", sort=False)[["name", "short_name"]].first()
    for role, table in zip(ROLES, tables, strict=True):
        medians = with_bound(table.groupby("key")[["time_s", *COUNTERS]].median())
        paired = paired.join(medians.rename(columns={"time_s": "s"}).add_prefix(f"{role}_"))
    return paired.sort_values("candidate_s", ascending=False, kind="stable", ignore_index=True)


def _changes(sides: Sequence[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    sums = {f"{role}_s": rows.groupby(keys)["time_s"].sum() for role, rows in zip(ROLES, sides, strict=True)}
    table = pd.concat(sums, axis=1).astype(float).fillna(0.0).reset_index()
    delta = table["candidate_s"] - table["baseline_s"]
    return largest_first(table.assign(delta_s=delta.where(delta.abs() > ROUNDING * table["baseline_s"], 0.0)))


def _with_kernels(changes: pd.DataFrame, sides: Sequence[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    for role, rows in zip(ROLES, sides, strict=True):
        changes = changes.join(main_kernels(rows, keys).rename(f"{role}_kernels"), on=keys)
    return changes
