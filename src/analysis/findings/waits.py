"""Why a GPU waits, from a linked trace. Each check gets one profile's `Waits`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from analysis.metrics.profiles.shares import largest_gain
from analysis.model import links
from analysis.model.notes import Finding
from analysis.model.wording import duration, listing, percent

_WORTH_FIXING = 0.05  # of the span, for one cause
_ONE_CULPRIT = 0.5  # of the host's own time
_SLOW_LAUNCHES_S = 1e-3  # for each event: far more than dispatch takes, so the host does something else
_FASTER_DISPATCH = "Spend less host time on each operator, with torch.compile or CUDA graphs, or enlarge the batch."
_FEWER_LAUNCHES = 'Fuse them or replay them as a CUDA graph, as torch.compile(mode="reduce-overhead") does.'


class Waits(NamedTuple):
    """A profile's row of totals, its rows of the `idle` table, and its number of GPU events."""

    profile: Any
    idle: pd.DataFrame
    events: float

    def large(self, column: str, value: str) -> Iterator[pd.DataFrame]:
        """The rows with this value, if their time is worth a finding."""
        rows = self.idle[self.idle[column] == value]
        if rows["time_s"].sum() >= _WORTH_FIXING * self.profile.span_s > 0:
            yield rows

    def finding(self, cause: str, rows: pd.DataFrame, evidence: str, next_step: str) -> Finding:
        """The title gives the cause and the time at stake."""
        time, span = rows["time_s"].sum(), self.profile.span_s
        title = f"The GPU waits {duration(time)} {cause}, {percent(time / span)} of the span"
        return Finding("idle", title, evidence, next_step, time, largest_gain(time, span), profile=self.profile.profile)


def _data_loader(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("reason", links.LOADING):
        evidence = f"It is idle while the host is in {_by_time(rows, 'name').index[0]}."
        next_step = "Raise num_workers and prefetch_factor, with pin_memory=True, or decode on the GPU."
        if rows["name"].str.contains("SingleProcess").any():
            next_step = "The DataLoader has no workers: set num_workers above 0, with pin_memory=True."
        yield waits.finding("for the data loader", rows, evidence, next_step)


def _synchronisation(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("reason", links.SYNCHRONISING):
        call = _by_time(rows, "after").index[0]
        evidence = f"The host stops until the GPU has run dry, and then has nothing queued: {_largest(rows, 'after')}."
        cause, next_step = _SYNCHRONISERS.get(call, (call, "Remove the call from the loop, or wait on an event later."))
        yield waits.finding(f"on synchronising calls such as {cause}", rows, evidence, next_step)


def _allocation(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("reason", links.ALLOCATING):
        evidence = f"It is idle while the host is in {_largest(rows, 'name')}."
        next_step = (
            "Profile after a warm-up, as the first calls also set up the runtime. If it stays, reuse buffers, keep "
            "shapes steady and drop any empty_cache()."
        )
        yield waits.finding("for memory allocation", rows, evidence, next_step)


def _tiny_launches(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("reason", links.TINY_LAUNCHES):
        evidence = (
            f"These gaps end in kernels of under {duration(links.TINY_KERNEL_S)}, which take less time to run than to "
            f"launch. The host is in {_largest(rows, 'name')}."
        )
        yield waits.finding("between tiny launches", rows, evidence, _FEWER_LAUNCHES)


def _host_work(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("reason", links.PREPARING):
        times = _by_time(rows, "name")
        name, cause, next_step = times.index[0], "for the host to launch work", _FASTER_DISPATCH
        if times.iloc[0] > _ONE_CULPRIT * times.sum() and name != links.UNTRACED and "Launch" not in name:
            cause, next_step = (
                f"for the host in {name}",
                f"Speed up the CPU's part of {name}, or overlap it with GPU work.",
            )
        elif times.sum() > _SLOW_LAUNCHES_S * waits.events:
            next_step = (
                "Profile after a warm-up. If it stays, with_stack=True or a CPU profiler shows which code it is."
            )
        yield waits.finding(cause, rows, f"The host is in {_largest(rows, 'name')}.", next_step)


def _queued(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("cause", "queued"):
        evidence = (
            "The launches had returned, so the delay is in the driver, or in a wait for another stream or device."
        )
        next_step = "Look for waits on other ranks, streams or processes. If each gap is short, use CUDA graphs."
        yield waits.finding("with work already queued", rows, evidence, next_step)


def _unknown(waits: Waits) -> Iterator[Finding]:
    for rows in waits.large("cause", "unknown"):
        evidence = (
            "These gaps end in work with no recorded launch, such as page migrations or work from before the trace."
        )
        next_step = "Prefetch unified memory, if there is any. Otherwise synchronise before the profiler starts."
        yield waits.finding("for no recorded cause", rows, evidence, next_step)


def _by_time(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows.groupby(column)["time_s"].sum().sort_values(ascending=False, kind="stable")


def _largest(rows: pd.DataFrame, column: str) -> str:
    return listing(f"{name} for {duration(time)}" for name, time in _by_time(rows, column).head(3).items())


_KEEP_ON_GPU = "Keep the value on the GPU, and read it only every so many steps."
_SYNCHRONISERS = {  # an operator: how a program spells it, and the next step
    "aten::item": (".item()", _KEEP_ON_GPU),
    "aten::_local_scalar_dense": (".item()", _KEEP_ON_GPU),
    "aten::is_nonzero": ("`if tensor:`", "Decide on the GPU, with torch.where."),
    "aten::nonzero": (".nonzero()", "Use a mask of fixed shape, with torch.where."),
    "aten::index": ("indexing by a mask", "Use a mask of fixed shape, with torch.where."),
    "aten::to": (".to() or .cpu()", "Copy with non_blocking=True, to and from pinned memory."),
    "aten::copy_": (".copy_()", "Copy with non_blocking=True, to and from pinned memory."),
}
CHECKS = (_data_loader, _synchronisation, _allocation, _tiny_launches, _host_work, _queued, _unknown)
