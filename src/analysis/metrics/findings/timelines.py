"""Findings from timelines. `totals` has a row for each profile."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.ranks import job_gpus, straggler
from analysis.metrics.shares import largest_gain
from analysis.model import Finding, listing
from analysis.units import duration, percent, ratio


def _idle(totals: pd.DataFrame) -> Iterator[Finding]:
    for row in totals[totals["idle_s"] > totals["span_s"] / 2].itertuples():
        yield Finding(
            "idle",
            f"The GPU mostly waits: it is idle for {percent(row.idle_s / row.span_s)} of the span",
            f"It is busy for only {duration(row.busy_s)} of {duration(row.span_s)}.",
            "Look at the host: data loading, synchronisation and launch overhead. Try larger batches or CUDA graphs.",
            stake_s=row.idle_s,
            gain=largest_gain(row.idle_s, row.span_s),
            profile=row.profile,
        )


def _exposed_communication(totals: pd.DataFrame) -> Iterator[Finding]:
    rows = totals.assign(exposed_s=totals["communication_s"] * (1 - totals["overlap"]))
    for row in rows[(rows["exposed_s"] > rows["span_s"] / 10) & (rows["overlap"] < 0.5)].itertuples():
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
    if found := straggler(job_gpus(totals)):
        row, column, typical = found
        name = f"GPU {row['device']}" if pd.isna(row["rank"]) else f"Rank {row['rank']}"
        own, verb = row[column], "computes" if column == "compute_s" else "runs"
        yield Finding(
            "straggler",
            f"{name} is the straggler",
            f"It {verb} for {duration(own)}, {ratio(own / typical)} the others' median of {duration(typical)}.",
            "Compare its profile with another's; check its share of the data, its clocks and its host.",
            stake_s=own - typical,
            gain=largest_gain(own - typical, row["span_s"]),
            profile=row["profile"],
        )


def _missing_ranks(totals: pd.DataFrame) -> Iterator[Finding]:
    ranks, size = set(totals["rank"].dropna()), totals["world_size"].max()
    if len(ranks) > 1 and pd.notna(size) and len(ranks) < size:
        missing = listing(rank for rank in range(min(size, 1 << 20)) if rank not in ranks)
        title, evidence = f"Only {len(ranks):,} of the job's {size:,} ranks are here", f"Missing: {missing}."
        yield Finding("missing_ranks", title, evidence, "Add them, as one may be the straggler.", 0.0, doubt=True)


CHECKS = (_missing_ranks, _idle, _exposed_communication, _straggler)
