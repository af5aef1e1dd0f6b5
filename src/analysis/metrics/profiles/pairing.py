"""Pair the kernels of two sides, whatever each tool's spelling."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import pandas as pd

from analysis.kernels.names import is_cut, match_key, split_name
from analysis.metrics.profiles.attribution import ROUNDING, largest_first
from analysis.metrics.profiles.shares import gpu_rows
from analysis.model.columns import ROLES

_COPY_WORDS = {"hosttodevice": "htod", "devicetohost": "dtoh", "devicetodevice": "dtod"}


def median_weights(repeats: pd.DataFrame) -> list[pd.Series]:
    """For each side, by `profile_id`, the weights of the one or two middle runs that each case's median comes from."""
    grouped = repeats.groupby(["case", "side"])
    size = grouped["value"].transform("size")
    is_middle = (2 * grouped.cumcount() - (size - 1)).abs() <= 1
    middle = repeats.assign(weight=1 / (2 - size % 2))[is_middle]
    return [rows.set_index("profile_id")["weight"] for _, rows in middle.groupby("side")]


def pair_kernels(sides: Sequence[pd.DataFrame], weights: Sequence[pd.Series]) -> pd.DataFrame:
    """A row for each kernel of either side, with its weighted calls and time on both."""
    tables = keyed(list(map(_weighted, sides, weights)))
    paired = pd.concat(tables).groupby("key", sort=False)[["name", "short_name", "kind", "category", "startup"]].first()
    for role, table in zip(ROLES, tables, strict=True):
        sums = table.groupby("key")[["calls", "time_s"]].sum().reindex(paired.index, fill_value=0.0)
        paired[f"{role}_calls"], paired[f"{role}_s"] = sums["calls"], sums["time_s"]
    delta = paired["candidate_s"] - paired["baseline_s"]
    return largest_first(paired.assign(delta_s=delta.where(delta.abs() > ROUNDING * paired["baseline_s"], 0.0)))


def keyed(sides: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The two sides' rows, each with a `key` that one kernel has on both."""
    key = cache(_key)
    tables = [rows.assign(key=pd.Series(map(key, rows["name"], rows["kind"]), rows.index, object)) for rows in sides]
    for own, other in (tables, tables[::-1]):
        own["key"] = own["key"].replace(_completions(own, other))
    return tables


def _weighted(kernels: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    rows = gpu_rows(kernels[kernels["profile_id"].isin(weights.index)])
    rows[["calls", "time_s"]] = rows[["calls", "time_s"]].mul(rows["profile_id"].map(weights), axis=0)
    return rows


def _key(name: str, kind: str) -> str:
    if kind != "copy":
        return match_key(name)
    # Every tool has its own words for the same copies.
    text = re.sub("[^a-z]", "", name.lower())
    if "memset" in text:
        return "[memset]"
    direction = next((short for long, short in _COPY_WORDS.items() if long in text or short in text), text)
    return f"[migration {direction}]" if "unified" in text else f"[copy {direction}]"


def _completions(own: pd.DataFrame, other: pd.DataFrame) -> dict[str, str]:
    """Keys of names that lack their end or their template arguments, where just one of the other side's fits."""
    spare, by_function = set(other["key"]) - set(own["key"]), defaultdict(list)
    for key in spare:
        by_function[key.partition("<")[0]].append(key)
    completions = {}
    for key, name in own.loc[~own["key"].isin(other["key"]), ["key", "name"]].drop_duplicates().itertuples(index=False):
        if split_name(name)[1] and not is_cut(name):
            continue
        start = key.rstrip(".…")
        is_cut_in_function = is_cut(name) and "<" not in start
        pool = spare if is_cut_in_function else by_function[start.partition("<")[0]]
        fitting = [full for full in pool if full.startswith(start)]
        if len(fitting) == 1:
            completions[key] = fitting[0]
    return completions
