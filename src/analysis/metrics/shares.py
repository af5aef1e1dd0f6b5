"""Where a profile's time goes. GPU time is kernels, copies, graphs and what a cut table leaves unlisted."""

import pandas as pd

from analysis.model import Logs


def gpu_rows(kernels: pd.DataFrame) -> pd.DataFrame:
    """The rows that add up to GPU time, each with its share of its profile's."""
    rows = kernels[kernels["kind"] != "host"]
    return with_shares(
        rows.assign(category=rows["category"].mask(rows["kind"].isin(["unlisted", "graph"]), "unlisted"))
    )


def with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    """Add each row's share of its profile, and put the largest first."""
    by_profile = rows.groupby("profile", sort=False)
    rows = rows.assign(share=rows["time_s"] / by_profile["time_s"].transform("sum"), order=by_profile.ngroup())
    return rows.sort_values(["order", "time_s"], ascending=[True, False]).drop(columns="order").reset_index(drop=True)


def by_category(rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.groupby(["profile", "category"], sort=False, as_index=False)[["calls", "time_s"]].sum(min_count=1)
    return with_shares(sums)


def over_all_profiles(rows: pd.DataFrame) -> pd.DataFrame:
    """Each kernel's calls and time in a whole job."""
    by_name = rows.groupby(["name", "kind"], sort=False)
    traits, sums = by_name[["short_name", "category", "tensor_core"]].first(), by_name[["calls", "time_s"]].sum()
    return with_shares(traits.join(sums).reset_index().assign(profile="")).drop(columns="profile")


def time_where(kernels: pd.DataFrame, mask: pd.Series, profiles: pd.Series) -> pd.Series:
    """For each profile, the time of the marked rows; unknown where there are none."""
    return profiles.map(kernels[mask.fillna(False)].groupby("profile")["time_s"].sum()).astype(float)


def profile_totals(logs: Logs) -> pd.DataFrame:
    kernels, names = logs.kernels, logs.profiles["profile"]
    kernel_time = time_where(kernels, kernels["kind"] == "kernel", names)
    return logs.profiles.assign(
        gpu_time_s=time_where(kernels, kernels["kind"] != "host", names),
        kernel_time_s=kernel_time,
        tensor_core_s=time_where(kernels, kernels["tensor_core"], names).fillna(kernel_time * 0),
        unlisted_s=time_where(kernels, kernels["kind"] == "unlisted", names).fillna(0),
    )


def largest_gain(time_s: float, total_s: float) -> float | None:
    """Amdahl's bound: the speedup if this time vanished."""
    return total_s / (total_s - time_s) if total_s > time_s * (1 + 1e-9) else None
