"""Findings from timelines. `totals` has a row for each profile."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.profiles.ranks import job_gpus, straggler
from analysis.metrics.profiles.shares import largest_gain
from analysis.model.notes import Finding
from analysis.model.wording import duration, listing, percent, ratio

_MOSTLY = 0.5
_IDLE_SHARE = 0.2  # of the span; the gaps between back-to-back kernels can make up less
_EXPOSED_SHARE = 0.1  # of the span; less would not repay the work of hiding it
_MOST_RANKS = 1 << 20  # bounds the search, whatever a file claims


def _idle(totals: pd.DataFrame) -> Iterator[Finding]:
    """Where `waits` could name a cause, that finding stands instead."""
    for row in totals[(totals["idle_s"] > totals["span_s"] * _IDLE_SHARE) & ~totals["has_causes"]].itertuples():
        verb = "mostly waits" if row.idle_s > row.span_s * _MOSTLY else "waits"
        yield Finding(
            "idle",
            f"The GPU {verb}: it is idle for {percent(row.idle_s / row.span_s)} of the span",
            f"It is busy for only {duration(row.busy_s)} of {duration(row.span_s)}.",
            "Look at the host: data loading, synchronisation and launch overhead. Try larger batches or CUDA graphs.",
            stake_s=row.idle_s,
            gain=largest_gain(row.idle_s, row.span_s),
            profile=row.profile,
        )


def _exposed_communication(totals: pd.DataFrame) -> Iterator[Finding]:
    rows = totals.assign(exposed_s=totals["communication_s"] * (1 - totals["overlap"]))
    is_exposed = (rows["exposed_s"] > rows["span_s"] * _EXPOSED_SHARE) & (rows["overlap"] < _MOSTLY)
    for row in rows[is_exposed].itertuples():
        yield Finding(
            "communication",
            f"Communication is not hidden: compute overlaps {percent(row.overlap)} of it",
            f"It runs alone for {duration(row.exposed_s)}, {percent(row.exposed_s / row.span_s)} of the span.",
            "Start collectives earlier, in smaller buckets, and check whether this rank waits for a slower one.",
            stake_s=row.exposed_s,
            gain=largest_gain(row.exposed_s, row.span_s),
            profile=row.profile,
        )


def _straggler(totals: pd.DataFrame) -> Iterator[Finding]:
    found = straggler(job_gpus(totals))
    if not found:
        return
    gpu, column, typical = found
    name = f"GPU {gpu['device']}" if pd.isna(gpu["rank"]) else f"Rank {gpu['rank']}"
    own, verb = gpu[column], {"compute_s": "computes", "span_s": "runs"}[column]
    yield Finding(
        "straggler",
        f"{name} is the straggler",
        f"It {verb} for {duration(own)}, {ratio(own / typical)} the others' median of {duration(typical)}.",
        "Compare its profile with another's; check its share of the data, its clocks and its host.",
        stake_s=own - typical,
        gain=largest_gain(own - typical, gpu["span_s"]),
        profile=gpu["profile"],
    )


def _missing_ranks(totals: pd.DataFrame) -> Iterator[Finding]:
    ranks, size = set(totals["rank"].dropna()), totals["world_size"].max()
    if len(ranks) > 1 and pd.notna(size) and len(ranks) < size:
        missing = listing(rank for rank in range(min(size, _MOST_RANKS)) if rank not in ranks)
        title, evidence = f"Only {len(ranks):,} of the job's {size:,} ranks are here", f"Missing: {missing}."
        yield Finding("missing_ranks", title, evidence, "Add them, as one may be the straggler.", 0.0, doubt=True)


CHECKS = (_missing_ranks, _idle, _exposed_communication, _straggler)
