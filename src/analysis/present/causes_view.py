"""Why GPU time changed between two profiles, as blocks."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.attribution import roll_up
from analysis.metrics.comparison import Comparison
from analysis.model import listing
from analysis.present.blocks import Block, Chart, Table, Text, format_for
from analysis.present.shared_view import KERNEL_EVIDENCE
from analysis.units import count, duration, percent, ratio

_signed = format_for("delta_s")
_CAUSES = {
    "calls": "call counts",
    "time_per_call": "time per call",
    "added": "kernels only in the candidate",
    "removed": "kernels only in the baseline",
    "unlisted": "unlisted time",
}


def headline(comparison: Comparison, in_full: bool) -> str:
    before, after = comparison.cases[["baseline", "candidate"]].sum()
    baseline, candidate, metric = comparison.baseline, comparison.candidate, comparison.metric
    times = f"{duration(after)} against {duration(before)}"
    times += f" over {count(len(comparison.cases), 'profile')}" if len(comparison.cases) > 1 else ""
    if any(finding.kind in ("collapsed_calls", "graphs") for finding in comparison.findings):
        return (
            f"{candidate} lists {_more_or_less(before, after)} {metric} than {baseline} ({times}), but that is no "
            f"{'speedup' if after < before else 'slowdown'} to rely on: the profiles do not show the same work."
        )
    sentence = f"{candidate} takes {_more_or_less(before, after)} {metric} than {baseline}: {times}"
    details = [_clock_sentence(comparison), _where_sentence(comparison), _per_call_sentence(comparison)]
    unmatched = len(comparison.unmatched)
    left_out = f"It leaves out {count(unmatched, 'unmatched profile')}." if unmatched else ""
    sentences = [f"{sentence}, a speedup of {ratio(before / after)}.", left_out, *(details if in_full else ())]
    return " ".join(filter(None, sentences))


def category_chart(comparison: Comparison) -> Chart:
    return _waterfall(*_telling_parts(comparison), 7)


def causes(comparison: Comparison, top: int, brief: bool, suffix: str, after_categories: bool) -> Iterator[Block]:
    """`after_categories` says that the page already has the chart by category."""
    by_cause = comparison.changes.groupby("cause")["delta_s"].sum().sort_values(key=abs, ascending=False)
    parts = listing(f"{_CAUSES[cause]} {_signed(delta)}" for cause, delta in by_cause.items())
    yield Text(f"GPU time changed by {_signed(by_cause.sum())}: {parts}." if parts else "No kernel's time changed.")
    if not after_categories:
        yield category_chart(comparison)
    caption = f"By category, where a replaced kernel nets against its replacement. {KERNEL_EVIDENCE}"
    yield Table(f"categories{suffix}", comparison.categories, caption, top)
    if _telling_parts(comparison)[0] == "category":
        yield _waterfall("short_name", comparison.kernels, min(top, 12))
    columns = [
        "name",
        "delta_s",
        "baseline_s",
        "candidate_s",
        "baseline_calls",
        "candidate_calls",
        *(["category"] if not brief else []),
    ]
    yield Table(
        f"kernels{suffix}",
        comparison.kernels,
        "By kernel, largest changes first. Unlike a chart, it keeps variants apart." if not brief else "By kernel.",
        top,
        columns,
    )
    if not brief and len(comparison.changes):
        yield Table(f"changes{suffix}", comparison.changes, "By kernel and cause. The parts sum to the change.", 5)


def clocks(comparison: Comparison, suffix: str) -> Iterator[Block]:
    answers = ["Are the kernels faster?", "Is the GPU occupied for less long?", "Does the work finish sooner?"]
    caption = (
        "Summed time adds up every GPU event. Busy time counts overlapping events once. "
        "Elapsed time also holds the idle gaps. Each is a mean for one GPU."
    )
    yield Table(f"clocks{suffix}", comparison.clocks.assign(answers=answers), caption)
    before, after = comparison.clocks.iloc[2][["baseline_s", "candidate_s"]]
    yield Chart("activity", f"The span goes from {duration(before)} to {duration(after)}", comparison.activity)


def _where_sentence(comparison: Comparison) -> str:
    label, parts = _telling_parts(comparison)
    deltas = roll_up(parts, label).set_index(label)["delta_s"]
    largest = deltas[deltas.abs() > 0.1 * deltas.abs().max()].head(3)
    moved = listing(f"{name} ({_signed(delta)})" for name, delta in largest.items())
    return moved and f"GPU time moved most in {moved}."


def _per_call_sentence(comparison: Comparison) -> str:
    """Said when one kernel, called equally often, makes most of the change."""
    top, net = comparison.kernels.iloc[0], comparison.kernels["delta_s"].sum()
    calls = top["baseline_calls"]
    if not (calls == top["candidate_calls"] > 0 and abs(top["delta_s"]) > abs(net) / 2 > 0):
        return ""
    old, new = (duration(top[side] / calls) for side in ("baseline_s", "candidate_s"))
    return f"{top['short_name']} went from {old} to {new} a call, with {count(calls, 'call')} on each side."


def _clock_sentence(comparison: Comparison) -> str:
    if comparison.clocks.empty:
        return ""
    summed, _, elapsed = comparison.clocks.to_dict("records")
    before, after = elapsed["baseline_s"], elapsed["candidate_s"]
    span = f"span is {_more_or_less(before, after, 'longer', 'shorter')} ({duration(after)} against {duration(before)})"
    if (summed["speedup"] > 1) != (elapsed["speedup"] > 1) and comparison.metric.name != "span":
        return f"Yet its {span}. The span says whether the work finishes sooner; GPU time only judges the kernels."
    return f"Its {span}, and the span says whether the work finishes sooner."


def _more_or_less(before: float, after: float, more: str = "more", less: str = "less") -> str:
    if before == after or not before or not after:
        return f"no {more}" if after <= before else more
    factor = max(after / before, before / after)
    return f"{ratio(factor) if factor >= 2 else percent(abs(after / before - 1))} {more if after > before else less}"


def _telling_parts(comparison: Comparison) -> tuple[str, pd.DataFrame]:
    """Categories, unless the change is in kernels that the rules do not know."""
    if comparison.categories["category"].iloc[0] == "other":
        return "short_name", comparison.kernels
    return "category", comparison.categories


def _waterfall(label: str, parts: pd.DataFrame, top: int) -> Chart:
    first = roll_up(parts, label).iloc[0]
    title = f"{first[label]} changed most: {_signed(first['delta_s'])}, of a net {_signed(parts['delta_s'].sum())}"
    return Chart("waterfall", title if first["delta_s"] else "Nothing changed", parts, {"label": label, "top": top})
