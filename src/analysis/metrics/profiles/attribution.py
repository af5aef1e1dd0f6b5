"""Split the change in paired kernels' time by cause and by part. The pieces always sum to the change."""

from typing import NamedTuple

import numpy as np
import pandas as pd

ROUNDING = 1e-13  # of a time; a smaller change is only left by arithmetic
_NOTABLE = 0.1  # of the largest part's change


class PerCall(NamedTuple):
    """A kernel that both sides call equally often, and the time of one call on each."""

    name: str
    calls: float
    baseline_s: float
    candidate_s: float


def attribute(paired: pd.DataFrame) -> pd.DataFrame:
    """The causes of each kernel's change."""
    before, after = paired["baseline_calls"] > 0, paired["candidate_calls"] > 0
    extra_calls = (paired["candidate_calls"] / paired["baseline_calls"] - 1).where(before & after, 0)
    by_calls = paired.assign(cause="calls", delta_s=extra_calls * paired["baseline_s"])
    cause = np.select([before & after, after, before], ["time_per_call", "added", "removed"], "unlisted")
    rest = paired.assign(cause=cause, delta_s=paired["delta_s"] - by_calls["delta_s"])
    changes = pd.concat([by_calls, rest])[["name", "short_name", "category", "cause", "delta_s"]]
    return largest_first(changes[changes["delta_s"].abs() > ROUNDING * paired["baseline_s"].sum()])


def roll_up(parts: pd.DataFrame, by: str) -> pd.DataFrame:
    """The parts summed by a column, so that a replaced kernel nets against its replacement."""
    times = [column for column in ("baseline_s", "candidate_s", "delta_s") if column in parts]
    return largest_first(parts.groupby(by, as_index=False)[times].sum())


def net_change(parts: pd.DataFrame) -> float:
    """The change that all the parts make together."""
    return parts["delta_s"].sum()


def notable_parts(parts: pd.DataFrame, by: str) -> pd.Series:
    """The changes that are not dwarfed by the largest, by name."""
    deltas = roll_up(parts, by).set_index(by)["delta_s"]
    return deltas[deltas.abs() > _NOTABLE * deltas.abs().max()]


def largest_with_rest(parts: pd.DataFrame, by: str, top: int) -> pd.DataFrame:
    """The `label`, `delta_s` and `category` of the largest parts, and one row for all the others."""
    rows = roll_up(parts, by).rename(columns={by: "label"})[["label", "delta_s"]]
    rows["category"] = rows["label"].map(dict(zip(parts[by], parts["category"], strict=True)))
    if len(rows) <= top + 1:
        return rows
    rest = {"category": "other", "delta_s": net_change(rows.iloc[top:]), "label": f"the other {len(rows) - top:,}"}
    return pd.concat([rows.head(top), pd.DataFrame([rest])], ignore_index=True)


def main_change_per_call(paired: pd.DataFrame) -> PerCall | None:
    """The kernel that makes most of the change, if there is one and its calls stayed the same."""
    top, net = paired.iloc[0], net_change(paired)
    calls = top["baseline_calls"]
    if calls == top["candidate_calls"] > 0 and abs(top["delta_s"]) > abs(net) / 2 > 0:
        return PerCall(top["short_name"], calls, top["baseline_s"] / calls, top["candidate_s"] / calls)
    return None


def largest_first(parts: pd.DataFrame) -> pd.DataFrame:
    """Sorted by the size of the change, whatever its sign."""
    return parts.sort_values("delta_s", key=abs, ascending=False, kind="stable", ignore_index=True)
