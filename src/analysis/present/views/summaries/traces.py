"""What linking shows of one profile: its steps, operators, shapes, ranges and idle time."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.profiles import steps
from analysis.metrics.profiles.roofline import roofs
from analysis.metrics.profiles.shares import joint_share
from analysis.metrics.profiles.traced import span_parts
from analysis.model import links
from analysis.model.shapes import bytes_rate, flops_rate, main_type, shape_text
from analysis.model.wording import count, duration, listing, percent
from analysis.present.blocks import Block, Table, Text
from analysis.present.charts import Bars, Chart
from analysis.present.trace_charts import Roofline, Steps
from analysis.results.summary import Summary

_BRIEF_ROWS = 5
_MOST_DOTS = 150
_CAUSES = {
    "host": "waiting for the host, whatever it was doing",
    "queued": "with work queued",
    "unknown": "for no recorded cause",
}
_RATES = {"flops_rate": flops_rate, "bytes_rate": bytes_rate}


def evidence(summary: Summary, top: int, brief: bool) -> Iterator[Block]:
    """Of several profiles, it shows the straggler or else the one with most GPU time."""
    linked = summary.profiles[summary.profiles["profile_id"].isin(summary.traced.with_launches)]
    if linked.empty:
        return
    profile = linked.loc[linked["gpu_time_s"].idxmax()]
    if summary.across and (linked["profile"] == summary.across.straggler).any():
        profile = linked[linked["profile"] == summary.across.straggler].iloc[0]
    sections = {
        "Why the GPU waits": _idle,
        "Steps": _steps,
        "Operators": _operators,
        "Roofline": _roofline,
        "Ranges": _ranges,
    }
    for title, section in sections.items():
        if blocks := list(section(summary, profile, min(top, _BRIEF_ROWS) if brief else top, brief)):
            yield Text(f"{title}: {profile['profile']}" if len(summary.profiles) > 1 else title, "heading")
            yield from blocks


def span_chart(summary: Summary, profile: pd.Series) -> Chart:
    """The span as busy time and each cause of idle time."""
    parts = span_parts(_of(summary.traced.idle, profile), profile)
    idle = parts[parts["state"] == "idle"]
    title = f"Idle for {percent(joint_share(idle))} of the span; largest cause: {idle['label'].iloc[0]}"
    return Bars(title, parts, label="label", value="time_s", hue="state")


def leads_with_idle_time(summary: Summary) -> bool:
    """Whether the one trace's main finding is a cause of idle time, so that the first figure should show those."""
    kinds = [finding.kind for finding in summary.findings if not finding.doubt]
    return len(summary.profiles) == len(summary.traced.with_launches) == 1 and kinds[:1] == ["idle"]


def _of(table: pd.DataFrame, profile: pd.Series) -> pd.DataFrame:
    return table[table["profile_id"] == profile["profile_id"]].drop(columns="profile")


def _idle(summary: Summary, profile: pd.Series, top: int, brief: bool) -> Iterator[Block]:
    if (idle := _of(summary.traced.idle, profile)).empty:
        return
    times, causes = summary.traced.totals.loc[profile["profile_id"]], dict(_CAUSES)
    if (idle["reason"] == links.FILTERED).any():
        causes["unknown"] = f"{links.FILTERED}, or {causes['unknown']}"
    parts = "; ".join(f"{duration(times[cause])} {words}" for cause, words in causes.items() if times[cause] > 0)
    yield Text(f"It is idle for {duration(profile['idle_s'])}: {parts}.")
    if not leads_with_idle_time(summary):
        yield span_chart(summary, profile)
    if len(places := _of(summary.traced.idle_host, profile)):
        caption = "What the host was in while the GPU waited for it, with shares of that wait. Profiling slows a host."
        yield Table("idle-host", places, caption, top)


def _steps(summary: Summary, profile: pd.Series, top: int, brief: bool) -> Iterator[Block]:
    rows = _of(summary.traced.steps, profile)
    if len(rows) < 2:
        return
    odd, usual = rows[rows["remark"] != ""], steps.typical(rows)
    title = f"The median of {count(len(rows), 'step')} takes {duration(usual['gpu_time_s'])} of GPU time"
    if pd.notna(usual["elapsed_s"]):
        title += f" and {duration(usual['elapsed_s'])} in all"
    remarks = listing((f"{row.name} ({row.remark})" for row in odd.itertuples()), 4)
    yield Steps(title, rows)
    if brief:
        yield Text(f"{title}.")
    caption = "A step has the GPU work launched in it. Elapsed time runs from the end of the step before."
    columns = [
        "name",
        "gpu_time_s",
        *(["elapsed_s", "span_s", "busy_s", "idle_s"] if rows["span_s"].notna().any() else []),
    ]
    if remarks:
        yield Text(f"These stand out: {remarks}.")
    yield Table("steps", rows, caption, top, [*columns, "remark"] if remarks else columns)


def _operators(summary: Summary, profile: pd.Series, top: int, brief: bool) -> Iterator[Block]:
    operators, unlinked = _of(summary.traced.operators, profile), _of(summary.traced.unlinked, profile)
    if operators.empty:
        return
    caption = "Each GPU event counts under the innermost operator that launched it."
    yield Table("operators", operators, caption, top, ["name", "gpu_time_s", "share", "calls", "kernels"])
    if len(unlinked):
        parts = "; ".join(
            f"{duration(row.gpu_time_s)} ({percent(row.share)}) {_UNLINKED[row.reason]}"
            for row in unlinked.itertuples()
        )
        yield Text(f"Some GPU time has no operator: {parts}.")
    if not brief:
        kernels = _in_words(_of(summary.traced.kernels, profile))
        columns = ["operator", "time_s", "calls", "shapes", "name"]
        yield Table(
            "operator-kernels", kernels, "The kernels under each operator and shape.", min(top, _BRIEF_ROWS), columns
        )


def _roofline(summary: Summary, profile: pd.Series, top: int, brief: bool) -> Iterator[Block]:
    shapes = _of(summary.traced.shapes, profile)
    rows = _in_words(shapes[shapes["flops_rate"].notna()])
    if rows.empty:
        return
    caption = (
        f"Matrix products, convolutions and attention whose recorded inputs give their FLOPs: "
        f"{percent(joint_share(rows))} of GPU time."
    )
    if rows["peak_share"].notna().any():
        caption += " The peak share is of the roofline; a latency-bound call is too small to fill the GPU."
    elif rows["bytes"].notna().any():
        gpu, types = profile["gpu"] or "this GPU", listing(rows["dtypes"].unique(), 3)
        caption += f" The peaks of {gpu} for {types} are unknown: --rules can give them, with its bandwidth."
    else:
        caption += " The trace records no types, so there are no bytes or shares of a peak."
    if shapes.loc[shapes["flops"].isna(), "operator"].str.contains("conv(?!ert)").any():
        caption += " Convolutions count only where the trace has their stride and padding."
    if len(dots := rows.dropna(subset="intensity").head(_MOST_DOTS)):
        yield _roofline_chart(dots)
    known = [column for column in ("peak_share", "bound", "flops_rate") if rows[column].notna().any()]
    columns = ["operator", "gpu_time_s", *known, "shapes"]
    if rows["bytes"].notna().any() and not brief:
        columns += ["bytes_rate", "dtypes"]
    yield Table("shapes", rows, caption, top, columns, _RATES)


def _roofline_chart(rows: pd.DataFrame) -> Chart:
    first, (peak_flops, peak_bytes) = rows.iloc[0], roofs(rows)
    title = f"The costliest shape, {first['operator']} on {first['shapes']}, reaches {flops_rate(first['flops_rate'])}"
    if pd.notna(first["peak_share"]):
        title += f": {percent(first['peak_share'])} of its roofline"
    data = rows.assign(label=rows["operator"] + " " + rows["shapes"])[
        ["label", "operator", "intensity", "flops_rate", "share"]
    ]
    return Roofline(title, data, peak_flops=peak_flops, peak_bytes=peak_bytes)


def _ranges(summary: Summary, profile: pd.Series, top: int, brief: bool) -> Iterator[Block]:
    if len(rows := _of(summary.traced.ranges, profile)):
        caption = "The program's own annotations. Each includes those inside it; --filter range=NAME shows one alone."
        yield Table("ranges", rows, caption, top, ["name", "gpu_time_s", "share", "calls"])


def _in_words(rows: pd.DataFrame) -> pd.DataFrame:
    spellings = {"shapes": shape_text, "dtypes": main_type}
    return rows.assign(**{column: rows[column].map(text) for column, text in spellings.items() if column in rows})


_UNLINKED = {
    links.NO_LAUNCH: "has no recorded launch, as when it was launched before the trace began",
    links.NO_OPERATOR: "was launched outside any operator",
}
