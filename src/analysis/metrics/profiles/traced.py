"""All that linking and hardware counters add to a summary."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from analysis.metrics.profiles import operators, roofline, steps
from analysis.metrics.profiles.operators import PROFILE
from analysis.metrics.profiles.shares import with_shares
from analysis.model import links
from analysis.model.columns import COUNTERS
from analysis.model.logs import Logs

_CAUSES = {"queued": "already queued", "unknown": "unknown"}


@dataclass(frozen=True, eq=False)
class Traced:
    """Each table has `profile` and `profile_id`, is worked out when first used, and is described in docs/traces.md."""

    _logs: Logs

    @cached_property
    def steps(self) -> pd.DataFrame:
        """In order of time."""
        return steps.step_times(self._logs)

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """The program's own annotations."""
        return operators.by_range(self._logs)

    @cached_property
    def operators(self) -> pd.DataFrame:
        """With `unlinked`, they sum to GPU time."""
        return operators.by_operator(self._logs.work)

    @cached_property
    def unlinked(self) -> pd.DataFrame:
        """GPU time without an operator, by reason."""
        return operators.unlinked(self._logs.work)

    @cached_property
    def shapes(self) -> pd.DataFrame:
        """Each operator's recorded shapes, on the roofline."""
        return operators.by_shape(self._logs.work)

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """The kernels under each operator and shape."""
        return operators.kernels_by_operator(self._logs.work)

    @cached_property
    def idle(self) -> pd.DataFrame:
        """Idle time by `cause` and, where that is the host, by `reason`."""
        return with_shares(self._logs.idle.groupby([*PROFILE, "cause", "reason"], as_index=False)["time_s"].sum())

    @cached_property
    def idle_host(self) -> pd.DataFrame:
        """The host's part of idle time, by what the host was in."""
        rows = self._logs.idle[self._logs.idle["cause"] == "host"]
        return with_shares(rows.groupby([*PROFILE, "name"], as_index=False)["time_s"].sum())

    @cached_property
    def counters(self) -> pd.DataFrame:
        """Nsight Compute's, for each kernel."""
        return with_shares(roofline.with_bound(self._logs.counters))

    @cached_property
    def untimed(self) -> pd.DataFrame:
        """The `counters` of kernels without a duration, which no table of GPU time has."""
        return self.counters[self.counters["time_s"].isna()]

    @cached_property
    def totals(self) -> pd.DataFrame:
        """By `profile_id`, for linked traces: `unlinked_s`, each idle cause and `data_loader_s`; NaN if unknown."""
        logs, idle = self._logs, self.idle
        profiles = logs.profiles.set_index("profile_id").loc[logs.work["profile_id"].unique()]

        def total(times: pd.Series, table: pd.DataFrame) -> pd.Series:
            return times.groupby(table["profile_id"]).sum().reindex(profiles.index, fill_value=0.0).astype(float)

        has_timeline = profiles["idle_s"].notna()
        totals = {
            cause: total(idle["time_s"][idle["cause"] == cause], idle).where(has_timeline)
            for cause in links.IDLE_CAUSES
        }
        loading = total(idle["time_s"][idle["reason"] == links.LOADING], idle)
        totals["data_loader_s"] = loading.where(has_timeline & profiles["has_data_loader"].astype(bool))
        return pd.DataFrame(totals | {"unlinked_s": total(self.unlinked["gpu_time_s"], self.unlinked)})

    @cached_property
    def with_launches(self) -> set[int]:
        """The profiles in which some GPU event was linked to the host."""
        work = self._logs.work
        return set(work.loc[work["unlinked"] != links.NO_LAUNCH, "profile_id"].unique())


def idle_labels(idle: pd.DataFrame) -> pd.Series:
    """Each row's reason, or its cause where that is not the host."""
    return idle["reason"].where(idle["reason"] != "", idle["cause"].map(_CAUSES))


def span_parts(idle: pd.DataFrame, profile: pd.Series) -> pd.DataFrame:
    """One profile's span: `label`, `state`, `time_s` and `share` of its busy time and of each reason for idle time."""
    busy = pd.DataFrame({"label": ["busy"], "state": "busy", "time_s": profile["busy_s"]})
    parts = pd.concat([busy, idle.assign(label=idle_labels(idle), state="idle")[busy.columns]], ignore_index=True)
    return parts.assign(share=parts["time_s"] / profile["span_s"])


def with_counters(kernels: pd.DataFrame, counters: pd.DataFrame) -> pd.DataFrame:
    """The kernels with their hardware counters and bound."""
    keys, added = ["profile_id", "printed_name"], [*COUNTERS, "bound"]
    return kernels.join(counters.set_index(keys)[added], on=keys)
