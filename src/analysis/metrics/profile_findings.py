"""What a profile means. Each check yields its finding for the profiles where it holds."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.metrics.ranks import straggler
from analysis.metrics.shares import largest_gain, profile_totals
from analysis.model import Finding, Logs, listing
from analysis.units import count, duration, percent, ratio

_HALF = re.compile(r"half|b?fp?16|bf(loat)?16|h(gemm|cudnn)", re.IGNORECASE)
_ALGORITHMS = ("winograd", "fft", "implicit", "explicit", "direct", "_engine", "cudnn_")
_FEW_CALLS = 4


def profile_findings(logs: Logs) -> list[Finding]:
    """Ranked by time at stake."""
    if logs.profiles.empty:
        return []
    totals = profile_totals(logs).set_index("profile", drop=False)
    checks = (
        _startup,
        _autotuning,
        _layout,
        _copies,
        _off_tensor_cores,
        _hidden_by_graphs,
        _unlisted,
        _timeline,
        _straggler,
    )
    findings = [finding for check in checks for finding in check(logs.kernels, totals)]
    return sorted(findings, key=lambda finding: -finding.stake_s)


def _large_parts(
    rows: pd.DataFrame, totals: pd.DataFrame, least_share: float
) -> Iterator[tuple[str, float, float, str]]:
    """The profiles where these rows take a large share: the profile, their time, its GPU time, and their names."""
    times = rows.groupby("profile", sort=False)["time_s"].sum()
    gpu_times = totals["gpu_time_s"].reindex(times.index)
    large = times.index[(times >= least_share * gpu_times) & (times > 0)]
    names: dict[str, dict[str, None]] = {profile: {} for profile in large}
    ranked = rows[rows["profile"].isin(large)].sort_values("time_s", ascending=False)
    for profile, name in zip(ranked["profile"], ranked["short_name"], strict=True):
        names[profile][name] = None
    for profile in large:
        yield profile, times[profile], gpu_times[profile], listing(names[profile], 2)


def _startup(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    for profile, time, total, names in _large_parts(kernels[kernels["startup"]], totals, 0.05):
        yield Finding(
            "startup",
            f"One-off start-up work is {percent(time / total)} of GPU time",
            f"{names} takes {duration(time)}. GPU time is {duration(total)} with it and {duration(total - time)} without.",
            "Profile after a warm-up, or leave it out with --exclude.",
            time, largest_gain(time, total), profile=profile,
        )  # fmt: skip


def _autotuning(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    """A search tries many convolution algorithms, each only a few times."""
    rare = kernels[(kernels["category"] == "convolution") & (kernels["calls"] <= _FEW_CALLS)]
    algorithms = rare["short_name"].astype(str).str.extract(f"({'|'.join(_ALGORITHMS)})")[0]
    tried = algorithms.groupby(rare["profile"]).nunique()
    for profile, time, total, _ in _large_parts(rare[rare["profile"].map(tried) >= 5], totals, 0.05):
        yield Finding(
            "autotuning",
            f"Up to {percent(time / total)} of GPU time looks like an autotuning search",
            f"{tried[profile]} kinds of convolution algorithm each ran at most {_FEW_CALLS} times. GPU time is "
            f"{duration(total)} with them and {duration(total - time)} without; the chosen algorithms are among them.",
            "Start the profiler after a few warm-up steps.",
            time, largest_gain(time, total), profile=profile,
        )  # fmt: skip


def _layout(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    for profile, time, total, names in _large_parts(kernels[kernels["category"] == "layout"], totals, 0.1):
        yield Finding(
            "layout",
            f"Layout conversions take {percent(time / total)} of GPU time",
            f"{duration(time)} goes to rearranging data, in {names}.",
            "Keep tensors in the layout that the heavy kernels want (NCHW or channels-last) from end to end.",
            time, largest_gain(time, total), profile=profile,
        )  # fmt: skip


def _copies(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    with_kernels = totals.index[totals["kernel_time_s"].notna()]
    copies = kernels[(kernels["category"] == "memory") & kernels["profile"].isin(with_kernels)]
    for profile, time, total, names in _large_parts(copies, totals, 0.2):
        yield Finding(
            "copies",
            f"Copies take {percent(time / total)} of GPU time",
            f"{duration(time)} goes to moving data, in {names}.",
            "Keep data on the GPU between steps; pin host memory and overlap the copies that must stay.",
            time, largest_gain(time, total), profile=profile,
        )  # fmt: skip


def _off_tensor_cores(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    matrix = kernels[kernels["category"].isin(["matmul", "convolution"]) & ~kernels["tensor_core"].fillna(True)]
    half = matrix.loc[[bool(_HALF.search(name)) for name in matrix["name"]]]
    for profile, time, total, names in _large_parts(half, totals, 0.1):
        yield Finding(
            "tensor_cores",
            f"Half-precision matrix work runs off tensor cores for {percent(time / total)} of GPU time",
            f"{duration(time)} is in {names}, whose names show no tensor-core instruction.",
            "If this GPU has tensor cores, make channels and matrix sizes multiples of 8 and try channels-last.",
            time, largest_gain(time, total), profile=profile,
        )  # fmt: skip


def _hidden_by_graphs(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    next_step = "Profile with nsys profile --cuda-graph-trace=node."
    for profile, time, total, _ in _large_parts(kernels[kernels["kind"] == "graph"], totals, 0.01):
        evidence = (
            f"{duration(time)} of {duration(total)} ran inside graphs. It counts as GPU time, but not as kernels."
        )
        yield Finding("graphs", "CUDA graphs hide kernels", evidence, next_step, time, doubt=True, profile=profile)

    host = kernels[kernels["kind"] == "host"].astype({"name": str})

    def per_profile(rows: pd.DataFrame, column: str = "calls") -> pd.Series:
        return rows.groupby("profile")[column].sum().reindex(totals.index, fill_value=0)

    replays = per_profile(host[host["name"].str.contains("GraphLaunch")])
    launches = per_profile(
        host[host["name"].str.match(r"(cuda|cu|hip)\w*Launch") & ~host["name"].str.contains("Graph")]
    )
    recorded = per_profile(kernels[kernels["kind"].isin(["kernel", "graph"])])
    waited = per_profile(host[host["name"].str.contains("Synchronize")], "time_s")
    # Where a tool records the kernels of graphs, there are more kernels than launches. A cut table shows too few.
    hidden = (replays > 0) & (recorded < launches + replays) & (totals["unlisted_s"] == 0)
    for profile in totals.index[hidden & totals["gpu_time_s"].notna()]:
        evidence = (
            f"The program launched {count(replays[profile], 'graph')}, whose kernels are not listed. The table has "
            f"{duration(totals.at[profile, 'gpu_time_s'])}, while the host waited {duration(waited[profile])} for the GPU."
        )
        title = "CUDA graphs hide kernels, so GPU time is understated"
        yield Finding("graphs", title, evidence, next_step, waited[profile], doubt=True, profile=profile)


def _unlisted(kernels: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    for profile, time, total, _ in _large_parts(kernels[kernels["kind"] == "unlisted"], totals, 0.02):
        yield Finding(
            "unlisted",
            f"{percent(time / total)} of GPU time is unlisted",
            f"The table is cut short: its own total or percentages show {duration(time)} more than its kernel rows.",
            "Export the whole table.",
            time, doubt=True, profile=profile,
        )  # fmt: skip


def _timeline(_: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    row: Any
    for row in totals[totals["span_s"] > 0].itertuples():
        if row.idle_s > row.span_s / 2:
            yield Finding(
                "idle",
                f"The GPU mostly waits: it is idle for {percent(row.idle_s / row.span_s)} of the span",
                f"It is busy for {duration(row.busy_s)} of {duration(row.span_s)}, so faster kernels would change little.",
                "Look at the host: data loading, synchronisation and launch overhead. Try larger batches or CUDA graphs.",
                row.idle_s, largest_gain(row.idle_s, row.span_s), profile=row.profile,
            )  # fmt: skip
        exposed = row.communication_s * (1 - row.overlap)
        if exposed > row.span_s / 10 and row.overlap < 0.5:
            yield Finding(
                "communication",
                f"Communication is not hidden: compute overlaps {percent(row.overlap)} of it",
                f"For {duration(exposed)}, {percent(exposed / row.span_s)} of the span, it runs with no compute beside it.",
                "Start collectives earlier, in smaller buckets, and check whether this rank waits for a slower one.",
                exposed, largest_gain(exposed, row.span_s), profile=row.profile,
            )  # fmt: skip


def _straggler(_: pd.DataFrame, totals: pd.DataFrame) -> Iterator[Finding]:
    if found := straggler(totals):
        row, column, typical = found
        name = f"GPU {row['device']}" if pd.isna(row["rank"]) else f"Rank {row['rank']}"
        verb = "computes" if column == "compute_s" else "runs"
        yield Finding(
            "straggler",
            f"{name} is the straggler",
            f"It {verb} for {duration(row[column])}, {ratio(row[column] / typical)} the others' median of {duration(typical)}.",
            "Compare its profile with another's; check its share of the data, its clocks and its host.",
            row[column] - typical, largest_gain(row[column] - typical, row["span_s"]), profile=row["profile"],
        )  # fmt: skip
