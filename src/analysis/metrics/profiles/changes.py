"""Why the profiles of two sides differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from analysis.metrics.profiles import linked_changes
from analysis.metrics.profiles.attribution import attribute, roll_up
from analysis.metrics.profiles.pairing import median_weights, pair_kernels
from analysis.metrics.profiles.shares import profile_totals
from analysis.model.columns import ROLES
from analysis.model.links import NO_LAUNCH
from analysis.model.logs import Logs, stack

_CLOCKS = {"summed": "gpu_time_s", "busy": "busy_s", "elapsed": "span_s"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """The tables are those of a Comparison, and empty where the logs cannot give them."""

    of: str = ""  # the time that is split up
    kernels: pd.DataFrame = field(default_factory=pd.DataFrame)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    categories: pd.DataFrame = field(default_factory=pd.DataFrame)
    clocks: pd.DataFrame = field(default_factory=pd.DataFrame)
    activity: pd.DataFrame = field(default_factory=pd.DataFrame)
    per_step: bool = False  # whether times are those of each side's median step
    operators: pd.DataFrame = field(default_factory=pd.DataFrame)
    shapes: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranges: pd.DataFrame = field(default_factory=pd.DataFrame)
    replacements: pd.DataFrame = field(default_factory=pd.DataFrame)
    idle: pd.DataFrame = field(default_factory=pd.DataFrame)
    counters: pd.DataFrame = field(default_factory=pd.DataFrame)


def explain(sides: Sequence[Logs], names: Sequence[str], repeats: pd.DataFrame, only_kernels: bool) -> Explanation:
    """Compare the median runs among the `repeats` of the matched cases."""
    weights, rows, of = median_weights(repeats), [logs.kernels for logs in sides], "GPU time"
    if only_kernels:
        rows, of = [own[own["kind"] == "kernel"] for own in rows], "kernel time"
    paired = pair_kernels(rows, weights)
    changes, categories = attribute(paired), roll_up(paired, "category")
    tables = {"kernels": paired, "changes": changes, "categories": categories} | _linked(sides, weights, only_kernels)
    if times := _times_of(sides, repeats):
        of_span = median_weights(times["span_s"])
        tables |= {"clocks": _clocks(times), "activity": _first_activity(sides, names, of_span)}
        if _are_linked(sides, of_span):
            tables["idle"] = linked_changes.by_idle_reason([logs.idle for logs in sides], of_span)
    counted = [logs.only_profiles(own.index) for logs, own in zip(sides, weights, strict=True)]
    return Explanation(of=of, per_step="step" in sides[0].profiles, counters=_counters(counted), **tables)


def of_counters(sides: Sequence[Logs]) -> Explanation:
    """All that can be said of sides without durations."""
    return Explanation(counters=_counters(sides))


def _counters(sides: Sequence[Logs]) -> pd.DataFrame:
    """The kernels' hardware counters side by side, if both sides have some."""
    tables = [logs.counters for logs in sides]
    return linked_changes.paired_counters(tables) if all(map(len, tables)) else pd.DataFrame()


def _linked(sides: Sequence[Logs], weights: Sequence[pd.Series], only_kernels: bool) -> dict[str, pd.DataFrame]:
    """Each table needs both sides to have recorded what it splits by."""
    if not _are_linked(sides, weights):
        return {}
    work = [linked_changes.weighted(logs.work, own) for logs, own in zip(sides, weights, strict=True)]
    if only_kernels:
        work = [rows[rows["kind"] == "kernel"] for rows in work]
    tables: dict[str, pd.DataFrame] = {}
    if all((rows["unlinked"] == "").any() for rows in work):
        tables |= {"operators": linked_changes.by_operator(work), "replacements": linked_changes.replacements(work)}
    if all((rows["shapes"] != "").any() for rows in work):
        tables["shapes"] = linked_changes.by_shape(work)
    if any(rows["ranges"].map(len).any() for rows in work):
        tables["ranges"] = linked_changes.by_range(work)
    return tables


def _are_linked(sides: Sequence[Logs], weights: Sequence[pd.Series]) -> bool:
    for logs, own in zip(sides, weights, strict=True):
        work = logs.work[logs.work["profile_id"].isin(own.index)]
        if set(own.index) - set(work["profile_id"]) or (work["unlinked"] == NO_LAUNCH).all():
            return False
    return True


def _times_of(sides: Sequence[Logs], repeats: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each clock's column, the repeats with it as their value, in order. Nothing, unless all have a timeline."""
    totals = pd.concat([profile_totals(logs).assign(side=side) for side, logs in enumerate(sides)])
    columns = list(_CLOCKS.values())
    rows = repeats[["case", "side", "profile_id"]].merge(totals[["side", "profile_id", *columns]])
    if rows[columns].isna().any(axis=None):
        return {}
    return {column: rows.assign(value=rows[column]).sort_values(["case", "side", "value"]) for column in columns}


def _clocks(times: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Summed, busy and elapsed time: each one's own median over the repeats, as a mean over the devices."""
    means = [rows.groupby(["case", "side"])["value"].median().groupby("side").mean() for rows in times.values()]
    clocks = pd.DataFrame([list(pair) for pair in means], columns=[f"{role}_s" for role in ROLES])
    clocks.insert(0, "clock", list(_CLOCKS))
    return clocks.assign(speedup=clocks["baseline_s"] / clocks["candidate_s"])


def _first_activity(sides: Sequence[Logs], names: Sequence[str], weights: Sequence[pd.Series]) -> pd.DataFrame:
    """That of each side's first device, as if the side were one profile."""
    firsts = [logs.only_profiles(own.index[:1]).activity for logs, own in zip(sides, weights, strict=True)]
    return stack([rows.assign(profile=names[side], profile_id=side) for side, rows in enumerate(firsts)])
