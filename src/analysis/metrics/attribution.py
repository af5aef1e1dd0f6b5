"""Split a change in GPU time into call counts, time per call, and kernels added or removed."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from analysis.kernels.names import is_cut, match_key, split_name
from analysis.metrics.shares import gpu_rows

_COPY_WORDS = {"hosttodevice": "htod", "devicetohost": "dtoh", "devicetodevice": "dtod"}


def median_weights(repeats: pd.DataFrame) -> pd.DataFrame:
    """For each case and side, the middle run (or the two middle runs) that its median comes from."""
    grouped = repeats.groupby(["case", "side"])
    size = grouped["value"].transform("size")
    middle = (grouped.cumcount() - (size - 1) / 2).abs() <= 0.5
    return repeats.assign(weight=1 / (2 - size % 2))[middle].rename(columns={"origin": "profile"})


def pair_kernels(sides: list[pd.DataFrame], weights: pd.DataFrame) -> pd.DataFrame:
    """A row for each kernel of either side, with its calls and time on both."""
    tables = []
    for side, kernels in enumerate(sides):
        rows = gpu_rows(kernels).merge(weights.loc[weights["side"] == side, ["profile", "weight"]], on="profile")
        rows[["calls", "time_s"]] = rows[["calls", "time_s"]].mul(rows["weight"], axis=0)
        keys = [_key(name, kind) for name, kind in zip(rows["name"], rows["kind"], strict=True)]
        tables.append(rows.assign(key=pd.Series(keys, dtype=object)))
    for own, other in (tables, tables[::-1]):
        own["key"] = own["key"].replace(_completions(own, other))
    about = pd.concat(tables).groupby("key", sort=False)[["name", "short_name", "kind", "category", "startup"]].first()
    sums = [
        table.groupby("key")[["calls", "time_s"]].sum().set_axis([f"{role}_calls", f"{role}_s"], axis=1)
        for role, table in zip(("baseline", "candidate"), tables, strict=True)
    ]
    paired = about.join(sums[0]).join(sums[1]).fillna(0).reset_index(drop=True)
    delta = paired["candidate_s"] - paired["baseline_s"]
    paired["delta_s"] = delta.where(delta.abs() > 1e-13 * paired["baseline_s"], 0.0)  # less is only rounding
    return paired.sort_values("delta_s", key=abs, ascending=False, kind="stable", ignore_index=True)


def attribute(paired: pd.DataFrame) -> pd.DataFrame:
    """The causes of each kernel's change. Their `delta_s` sum to the change in GPU time."""
    before, after = paired["baseline_calls"] > 0, paired["candidate_calls"] > 0
    extra_calls = (paired["candidate_calls"] / paired["baseline_calls"] - 1).where(before & after, 0)
    by_calls = paired.assign(cause="calls", delta_s=extra_calls * paired["baseline_s"])
    cause = np.select([before & after, after, before], ["time_per_call", "added", "removed"], "unlisted")
    rest = paired.assign(cause=cause, delta_s=paired["delta_s"] - by_calls["delta_s"])
    changes = pd.concat([by_calls, rest])[["name", "short_name", "category", "cause", "delta_s"]]
    changes = changes[changes["delta_s"].abs() > 1e-13 * paired["baseline_s"].sum()]
    return changes.sort_values("delta_s", key=abs, ascending=False, kind="stable", ignore_index=True)


def roll_up(paired: pd.DataFrame, by: str = "category") -> pd.DataFrame:
    """By category or short name, where a replaced kernel nets against its replacement."""
    sums = paired.groupby(by, as_index=False)[["baseline_s", "candidate_s", "delta_s"]].sum()
    return sums.sort_values("delta_s", key=abs, ascending=False, kind="stable", ignore_index=True)


def largest_with_rest(parts: pd.DataFrame, label: str, top: int) -> pd.DataFrame:
    """The largest parts, and one row for all the others, so that the sum stays whole."""
    rows = roll_up(parts, label).rename(columns={label: "label"})[["label", "delta_s"]]
    rows["category"] = rows["label"].map(dict(zip(parts[label], parts["category"], strict=True)))
    if len(rows) <= top + 1:
        return rows
    rest = {"category": "other", "delta_s": rows["delta_s"].iloc[top:].sum(), "label": f"the other {len(rows) - top:,}"}
    return pd.concat([rows.head(top), pd.DataFrame([rest])], ignore_index=True)


def _key(name: str, kind: str) -> str:
    if kind != "copy":
        return match_key(name)
    # Every tool has its own words for the same copies.
    text = re.sub("[^a-z]", "", name.lower())
    direction = next((short for long, short in _COPY_WORDS.items() if long in text or short in text), "")
    copy = "migration" if "unified" in text else "copy"
    return "[memset]" if "memset" in text else f"[{copy} {direction or text}]"


def _completions(own: pd.DataFrame, other: pd.DataFrame) -> dict[str, str]:
    """Keys of names that lack their end or their template arguments, where just one of the other side's fits."""
    own_keys, by_function = set(own["key"]), defaultdict(list)
    for key in set(other["key"]) - own_keys:
        by_function[key.partition("<")[0]].append(key)
    completions: dict[str, str] = {}
    for key, name in own.loc[~own["key"].isin(other["key"]), ["key", "name"]].drop_duplicates().itertuples(index=False):
        if is_cut(name) or not split_name(name)[1]:
            start = key.rstrip(".…")
            pool = (
                by_function[start.partition("<")[0]]
                if "<" in start or not is_cut(name)
                else set(other["key"]) - own_keys
            )
            fits = [full for full in pool if full.startswith(start)]
            completions |= {key: fits[0]} if len(fits) == 1 else {}
    return completions
