"""Timelines across the ranks or devices of one job."""

from typing import Any, NamedTuple

import pandas as pd

from analysis.model.columns import TIMELINE_COLUMNS

_STRAGGLING = 1.05  # times the others' median; equal GPUs differ by a few percent


class Across(NamedTuple):
    """Medians over the devices, and the profile of the one that the others wait for."""

    devices: int
    span_s: float
    busy_s: float
    idle_s: float
    overlap: float
    straggler: str | None


class Straggler(NamedTuple):
    """A row of `job_gpus`, the column that shows it to be slow, and the others' median there."""

    gpu: Any
    column: str
    typical_s: float


def across(profiles: pd.DataFrame) -> Across | None:
    """None unless the profiles are the GPUs of one job."""
    peers = job_gpus(profiles)
    if peers.empty:
        return None
    slowest = straggler(peers)
    span, busy, idle, overlap = peers[["span_s", "busy_s", "idle_s", "overlap"]].median()
    return Across(len(peers), span, busy, idle, overlap, slowest.gpu["profile"] if slowest else None)


def straggler(peers: pd.DataFrame) -> Straggler | None:
    """Ranks wait inside their collectives, so it is the one that computes longest that holds the rest up."""
    if peers.empty:
        return None
    for column in ("compute_s", "span_s"):
        slowest = peers[column].idxmax()
        typical = peers[column].drop(slowest).median()
        if peers.at[slowest, column] > _STRAGGLING * typical > 0:
            return Straggler(peers.loc[slowest], column, typical)
    return None


def job_gpus(profiles: pd.DataFrame) -> pd.DataFrame:
    """A row for each GPU of a job, with the medians of its traces. Unrelated traces are no job."""
    traced = profiles.dropna(subset="span_s")
    one_run = len(traced[["source", "line"]].drop_duplicates()) == 1
    distinct_ranks = traced["rank"].notna().all() and traced["rank"].nunique() > 1
    if len(traced) < 2 or not (one_run or distinct_ranks):
        return traced[:0]
    nth_device = traced.groupby(["source", "line", "rank"], dropna=False).cumcount()
    gpus = traced.groupby(traced.groupby(["rank", nth_device], dropna=False).ngroup())
    return gpus[["profile", "rank", "device"]].first().join(gpus[TIMELINE_COLUMNS].median())
