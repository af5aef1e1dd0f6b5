"""A linked trace's GPU time by operator, shape and range, from the `work` table."""

import pandas as pd

from analysis.metrics.profiles import roofline
from analysis.metrics.profiles.shares import with_shares
from analysis.model.logs import Logs
from analysis.model.wording import listing

PROFILE = ["profile", "profile_id"]
_NAMED_KERNELS = 1  # beside an operator or a shape; the rest are counted


def by_operator(work: pd.DataFrame) -> pd.DataFrame:
    """Each operator's `calls`, `gpu_time_s`, `share` and main `kernels`, largest first."""
    return _sums(work, ["operator"], []).rename(columns={"operator": "name"})


def by_shape(work: pd.DataFrame) -> pd.DataFrame:
    """Likewise for each recorded shape, with its place on the roofline. `dtypes` are those that took most time."""
    keys = ["operator", "shapes"]
    sums = _sums(work, keys, ["flops", "bytes", "compute_limit_s", "memory_limit_s"])
    typed = work.groupby(["profile_id", *keys, "dtypes"], as_index=False)["time_s"].sum()
    main = typed.sort_values("time_s", kind="stable").drop_duplicates(["profile_id", *keys], keep="last")
    return roofline.placed(sums[sums["shapes"] != ""].merge(main.drop(columns="time_s")))


def kernels_by_operator(work: pd.DataFrame) -> pd.DataFrame:
    """Each kernel under each operator and shape. Time without an operator has the reason in its place."""
    keys = [*PROFILE, "operator", "shapes", "name", "short_name"]
    rows = work.assign(operator=operator_or_reason(work)).groupby(keys, as_index=False)[["calls", "time_s"]].sum()
    return with_shares(rows)


def unlinked(work: pd.DataFrame) -> pd.DataFrame:
    """The time that has no operator, by `reason`."""
    rows = with_shares(work.groupby([*PROFILE, "unlinked"], as_index=False)[["calls", "time_s"]].sum())
    return rows[rows["unlinked"] != ""].rename(columns={"unlinked": "reason", "time_s": "gpu_time_s"})


def by_range(logs: Logs) -> pd.DataFrame:
    """Ranges include those inside them, so their shares can sum to more than one."""
    paths = logs.work.groupby([*PROFILE, "ranges"], as_index=False, sort=False)["time_s"].sum()
    rows = with_shares(paths).explode("ranges").dropna(subset="ranges").rename(columns={"ranges": "name"})
    sums = rows.groupby([*PROFILE, "name"], as_index=False)[["time_s", "share"]].sum()
    calls = logs.range_calls.groupby(["profile_id", "name"])["calls"].sum()
    return _largest_first(sums.join(calls, on=["profile_id", "name"]))[
        [*PROFILE, "name", "calls", "gpu_time_s", "share"]
    ]


def operator_or_reason(work: pd.DataFrame) -> pd.Series:
    """Each row's operator, or in brackets why it has none."""
    return work["operator"].where(work["unlinked"] == "", work["unlinked"].map("({})".format))


def is_reason(name: str) -> bool:
    """Whether `operator_or_reason` gave this name for lack of an operator."""
    return name.startswith("(")


def main_kernels(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """For each group, the short name of its largest kernel, and how many more it has."""
    times = rows.groupby([*keys, "short_name"], as_index=False)["time_s"].sum()
    ranked = times.sort_values("time_s", ascending=False, kind="stable")
    return ranked.groupby(keys)["short_name"].agg(lambda names: listing(names.tolist(), _NAMED_KERNELS))


def _sums(work: pd.DataFrame, keys: list[str], costs: list[str]) -> pd.DataFrame:
    """A cost is known for a group only if it is for all of its calls."""
    groups = work.groupby([*PROFILE, *keys])
    sums = groups[["operator_calls", "time_s"]].sum().join(groups[costs].sum(skipna=False) if costs else [])
    sums["kernels"] = main_kernels(work, [*PROFILE, *keys])
    rows = with_shares(sums.reset_index().rename(columns={"operator_calls": "calls"}))
    return _largest_first(rows[rows["operator"] != ""])


def _largest_first(rows: pd.DataFrame) -> pd.DataFrame:
    ranked = rows.sort_values(["profile_id", "time_s"], ascending=[True, False], ignore_index=True)
    return ranked.rename(columns={"time_s": "gpu_time_s"})
