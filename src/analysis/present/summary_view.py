"""A summary as blocks."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.metrics.summary import Summary
from analysis.model import case_names, label_columns, listing
from analysis.present.blocks import Block, Chart, Table, Text
from analysis.present.shared_view import KERNEL_EVIDENCE, cautions, finding_texts
from analysis.units import count, duration, percent, quantity

_MOST_PROFILES = 12  # in one chart


def answer(summary: Summary) -> Iterator[Block]:
    timed = summary.profiles.dropna(subset="gpu_time_s")
    if len(timed):
        sentences, chart = _one_profile(summary, timed.iloc[0]) if len(timed) == 1 else _many_profiles(summary, timed)
        yield Text(sentences, "lead")
    elif len(summary.profiles):
        yield Text("These logs hold no GPU time, only host API calls.", "lead")
    if _has_cases(summary):
        yield Text(_measurement_sentences(summary), "plain" if len(timed) else "lead")
    yield from (Text(note.message, "caution") for note in summary.exclusions)
    yield from cautions(summary.findings, summary.notes)
    if len(timed):
        yield chart
    elif len(summary.cases):
        yield _case_chart(summary)


def findings(summary: Summary, top: int = 4) -> Iterator[Block]:
    if texts := list(finding_texts(summary.findings, top, name_profiles=len(summary.profiles) > 1)):
        yield Text("Findings", "heading")
        yield from texts


def evidence(summary: Summary, top: int, brief: bool = False) -> Iterator[Block]:
    """`brief` leaves out what only a page has room for."""
    several = len(summary.profiles) > 1
    if several:
        yield Text("Profiles", "heading")
        yield _profile_table(summary, top)
    if len(summary.kernels):
        yield Text("Where the time goes", "heading")
        yield from _kernel_blocks(summary, top, several, brief)
    if len(summary.activity) and not brief:
        yield Text("Timeline", "heading")
        yield _activity_chart(summary)
    if len(summary.host_calls) and not (brief and len(summary.kernels)):
        yield Text("Host API calls", "heading")
        caption = "Time on the CPU, which never adds to GPU time. Shares are of all host API time."
        columns = (["profile"] if several else []) + ["name", "calls", "time_s", "share"]
        yield Table("host-calls", summary.host_calls[columns], caption, min(top, 5))
    if len(summary.cases):
        yield Text("Measurements", "heading")
        yield from _measurement_tables(summary, top, brief)


def _one_profile(summary: Summary, profile: Any) -> tuple[str, Chart]:
    categories = summary.categories
    on_gpu = f" on {profile['gpu']}" if profile["gpu"] else ""
    leading = listing(
        f"{row.category} {percent(row.share)}" for row in categories.head(3).itertuples() if row.share > 0.01
    )
    sentences = [
        f"{profile['profile']} has {duration(profile['gpu_time_s'])} of GPU time{on_gpu}"
        + (f": {leading}" if leading else "")
        + "."
    ]
    named = summary.kernels[summary.kernels["kind"] == "kernel"]
    if len(named) and profile["gpu_time_s"]:
        sentences.append(f"The largest kernel is {named['short_name'].iloc[0]}, at {percent(named['share'].iloc[0])}.")
    if profile["tensor_core_s"] > 0:
        sentences.append(
            f"By their names, tensor-core kernels take {percent(profile['tensor_core_s'] / profile['gpu_time_s'])}."
        )
    if profile["span_s"] > 0:
        span, busy, idle = (duration(profile[column]) for column in ("span_s", "busy_s", "idle_s"))
        overlap = (
            f"; compute overlaps {percent(profile['overlap'])} of communication" if pd.notna(profile["overlap"]) else ""
        )
        sentences.append(f"Over a span of {span} the GPU is busy for {busy} and idle for {idle}{overlap}.")
    # Where the rules know little, kernels say more than categories.
    label, rows = (
        ("short_name", summary.kernels.head(8))
        if categories["category"].iloc[0] == "other"
        else ("category", categories.head(8))
    )
    title = f"{rows[label].iloc[0]} is the largest part of GPU time" + (
        f", at {percent(rows['share'].iloc[0])}" if profile["gpu_time_s"] > 0 else ""
    )
    data = rows[list(dict.fromkeys([label, "category", "time_s", "share"]))].fillna({"share": 0})
    return " ".join(sentences), Chart("bars", title, data, {"label": label, "value": "time_s", "hue": "category"})


def _many_profiles(summary: Summary, timed: pd.DataFrame) -> tuple[str, Chart]:
    ranked = timed.sort_values("gpu_time_s", ascending=False, kind="stable")
    most, least = ranked.iloc[0], ranked.iloc[-1]
    sentences = [
        f"The {len(timed):,} profiles hold from {duration(least['gpu_time_s'])} ({least['profile']}) to "
        f"{duration(most['gpu_time_s'])} ({most['profile']}) of GPU time."
    ]
    if (across := summary.across) is not None:
        span, idle = duration(across.span_s), duration(across.idle_s)
        sentences.append(f"Across {across.devices:,} GPUs the median span is {span}, with {idle} idle.")
        stragglers = [finding.title for finding in summary.findings if finding.kind == "straggler"]
        sentences.append(f"{stragglers[0]}." if stragglers else "None of these is a straggler.")
    shown = summary.categories[summary.categories["profile"].isin(ranked["profile"].head(_MOST_PROFILES))]
    title = f"{most['profile']} has the most GPU time" + (
        f" (the {_MOST_PROFILES} largest are shown)" if len(timed) > _MOST_PROFILES else ""
    )
    options = {"label": "profile", "value": "time_s", "hue": "category"}
    return " ".join(sentences), Chart("stacked", title, shown[["profile", "category", "time_s"]], options)


def _profile_table(summary: Summary, top: int) -> Table:
    optional = ["kernel_time_s", "rank", "span_s", "busy_s", "idle_s", "overlap"]
    columns = ["profile", "gpu_time_s", *(column for column in optional if summary.profiles[column].notna().any())]
    profiles = summary.profiles.drop(columns="ranges")
    if not summary.across:
        return Table("profiles", profiles, top=top, columns=columns)
    ranked = profiles.sort_values("compute_s", ascending=False, kind="stable")
    columns = ["compute_s" if column == "kernel_time_s" else column for column in columns]
    return Table("profiles", ranked, "The GPU that computes longest comes first.", top, columns)


def _kernel_blocks(summary: Summary, top: int, several: bool, brief: bool) -> Iterator[Block]:
    kernels, lead = summary.kernels, (["profile"] if several else [])
    about = ["name", "time_s", "share", "calls", "category", "tensor_core"]
    if summary.across:
        yield Table("job-kernels", summary.job_kernels, f"Summed over all profiles. {KERNEL_EVIDENCE}", top, about)
        if brief:
            return
    if several:  # the largest of each profile first, so that a folded table shows them all
        kernels = kernels.iloc[kernels.groupby("profile").cumcount().argsort(kind="stable")]
    elif not brief and len(kernels) > 1 and summary.categories["category"].iloc[0] != "other":
        largest = kernels.head(min(top, 20))[["short_name", "category", "time_s", "share"]].fillna({"share": 0})
        title = f"The {len(largest)} largest rows take {percent(largest['share'].sum())} of GPU time"
        yield Chart("bars", title, largest, {"label": "short_name", "value": "time_s", "hue": "category"})
    basis = f"Shares are of {'each profile’s' if several else 'all'} GPU time: kernels, copies and memsets."
    columns = [*lead, *about, *(["rule"] if not brief else [])]
    caption = basis if summary.across else f"{basis} {KERNEL_EVIDENCE}"
    yield Table("kernels", kernels.drop(columns="printed_name"), caption, top, columns)
    if not brief:
        yield Table(
            "categories", summary.categories, "By category.", top, [*lead, "category", "time_s", "share", "calls"]
        )


def _activity_chart(summary: Summary) -> Chart:
    traced = summary.profiles.dropna(subset="span_s").sort_values("compute_s", ascending=False, kind="stable")
    first, shown = traced.iloc[0], traced["profile"].iloc[sorted({0, len(traced) // 2, len(traced) - 1})]
    who = "The GPU" if len(traced) == 1 else f"{first['profile']} computes most, and"
    title = f"{who} is busy for {duration(first['busy_s'])} of {duration(first['span_s'])}"
    return Chart("activity", title, summary.activity[summary.activity["profile"].isin(shown)])


def _has_cases(summary: Summary) -> bool:
    return summary.metric is not None and len(summary.cases) > 0 and summary.metric.name != "wall_time"


def _measurement_sentences(summary: Summary) -> str:
    assert summary.metric
    values, names, unit = summary.cases["value"], case_names(summary.cases), summary.metric.unit
    unknown = " The table states no unit." if not unit else ""
    if len(values) == 1:
        return (
            f"The logs hold one case of {summary.metric} ({names.iloc[0]}): {quantity(values.iloc[0], unit)}.{unknown}"
        )
    return (
        f"The logs hold {count(len(values), 'case')} of {summary.metric}, from {quantity(values.min(), unit)} "
        f"({names[values.idxmin()]}) to {quantity(values.max(), unit)} ({names[values.idxmax()]}).{unknown}"
    )


def _case_chart(summary: Summary) -> Chart:
    assert summary.metric
    largest = summary.cases.assign(label=case_names(summary.cases)).nlargest(_MOST_PROFILES, "value")[
        ["label", "value"]
    ]
    of_all = (
        f" (the {len(largest)} highest of {len(summary.cases):,} cases)" if len(largest) < len(summary.cases) else ""
    )
    title = f"{largest['label'].iloc[0]} has the highest {summary.metric}{of_all}"
    return Chart("bars", title, largest, {"label": "label", "value": "value", "unit": summary.metric.unit})


def _measurement_tables(summary: Summary, top: int, brief: bool) -> Iterator[Block]:
    metric, cases = summary.metric, summary.cases
    assert metric
    formats = dict.fromkeys(["value", "least", "middle", "most"], lambda value: quantity(value, metric.unit))
    if len(summary.groups):
        yield Table(
            "groups",
            summary.groups,
            "The least, median and greatest case of each group.",
            max(top, 30),
            formats=formats,
        )
    labels = list(cases.columns[:-3])
    columns = [*([label for label in labels if cases[label].nunique() > 1] or labels), "value", "statistic", "repeats"]
    ordered = cases.sort_values("value", ascending=False, kind="stable") if len(cases) > top else cases
    yield Table("cases", ordered, f"The {metric} of each case; repeats take their median.", top, columns, formats)
    if not brief:
        columns = [*label_columns(summary.measurements), "metric", "value", "unit", "statistic", "line"]
        yield Table("measurements", summary.measurements, "Every value as read, in seconds and bytes.", 3, columns)
