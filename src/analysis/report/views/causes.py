"""Describe why GPU time changed between two profiles."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from analysis.analyse.comparison import Comparison
from analysis.analyse.profiles.explanation import Explanation, describe_replacement, without_variant_replacements
from analysis.analyse.profiles.kernel_changes import main_change_per_call, net_change, notable_changes, sum_changes_by
from analysis.analyse.profiles.operators import is_unlinked_reason
from analysis.analyse.speedups import summed_values_per_side
from analysis.model.wording import (
    Precision,
    change_text,
    count,
    listing,
    ratio,
    rough_duration,
    rough_signed_duration,
    shape_text,
)
from analysis.report.blocks import Block, Table, Text, rows_as_tuples
from analysis.report.charts import Activity, Bars, Chart, Waterfall
from analysis.report.views.notes import KERNEL_EVIDENCE
from analysis.report.views.speedup_view import Limits, display_precision_of, headline_start_text, overall_speedup_of

_TIMES = ["delta_s", "baseline_s", "candidate_s"]
_KERNEL_HEADINGS = {"baseline_kernels": "in the baseline", "candidate_kernels": "in the candidate"}
_BRIEF_ROWS = 5
_CAUSE_SENTENCES = 2  # in the answer
_CAUSE_WORDS = {
    "calls": "call counts",
    "time_per_call": "time per call",
    "added": "kernels only in the candidate",
    "removed": "kernels only in the baseline",
    "unlisted": "unlisted time",
}
_CLOCK_QUESTIONS = ["Are the kernels faster?", "Is the GPU occupied for less long?", "Does the work finish sooner?"]
KERNEL_COLUMNS = ["name", "delta_s", "baseline_s", "candidate_s", "baseline_calls", "candidate_calls"]
_HEADLINE_BARS = 7  # in a waterfall
_MOST_BARS = 12
_NOTABLE = 1.05  # a speedup, or a ratio of two, that a usual gate would notice
_MOSTLY_IDLE = 0.5  # of the span, busy


def headline_text(comparison: Comparison, limits: Limits, reservation: str, names_metric: bool) -> str:
    """Return a sentence on the change in time or memory. It ends in the `reservation`, unless it has a graver one."""
    speedup, name = overall_speedup_of(comparison), comparison.metric.name
    if any(finding.kind in ("collapsed_calls", "graphs") for finding in comparison.findings):
        return f"{comparison.candidate} and {comparison.baseline} cannot be compared: they do not show the same work."
    if comparison.metric.unit != "s":
        change = (
            display_precision_of(comparison, limits).change(speedup, "less", "more", as_saving=True) or "about the same"
        )
        link = "as" if change == "about the same" else "than"
        return f"{comparison.candidate} needs {change} {comparison.metric} {link} {comparison.baseline}{reservation}."
    elapsed = (name != "span" and _elapsed_speedup(comparison)) or speedup
    are_apart, elapsed_change = (
        _factor_in_either_direction(speedup / elapsed) > _NOTABLE,
        Precision(limits=limits).change(elapsed),
    )
    basis = (" per step" if comparison.per_step else "") + _equal_work_suffix(comparison)
    if (
        are_apart
        and name == "gpu_time"
        and _factor_in_either_direction(speedup) < _NOTABLE < _factor_in_either_direction(elapsed)
    ):
        basis = " per step" if comparison.elapsed_speedup else basis  # the whole span may have changed by less
        return f"{comparison.candidate} is {elapsed_change} than {comparison.baseline} in elapsed time{basis}."
    if are_apart and not (min(speedup, elapsed) > _NOTABLE or max(speedup, elapsed) < 1 / _NOTABLE):
        reservation = f", but {elapsed_change or 'the same'} in elapsed time"
    start = headline_start_text(comparison, limits, names_metric or are_apart or name != "gpu_time")
    return f"{start}{basis}{reservation}."


def values_text(comparison: Comparison, limits: Limits) -> str:
    """Return sentences with the times behind a headline, and what they were taken over."""
    write = partial(display_precision_of(comparison, limits).quantity, unit=comparison.metric.unit)
    before, after = map(write, summed_values_per_side(comparison.case_table.data))
    text = f"{_capitalised(str(comparison.metric))} is {after} against {before}"
    if len(comparison.cases) > 1:
        text += f" over {count(len(comparison.cases), 'profile')}"
    if comparison.per_step:
        first, second = comparison.cases[["baseline_repeats", "candidate_repeats"]].max()
        steps = f"{count(first, 'step')} a side" if first == second else f"{second:,} and {count(first, 'step')}"
        text += f", by the median of {steps}"
    if comparison.work_scale != 1:
        calls = f"{ratio(comparison.work_scale)} as many kernel calls"
        text += f", for {'other numbers of tokens' if comparison.has_shared_inference_phase else calls}"
    sentences = [f"{text}."]
    if comparison.has_shared_inference_phase:
        phases = rows_as_tuples(comparison.phases.dropna(subset="speedup"))
        changes = (f"{row.name} is {Precision().change(row.speedup) or 'the same'}" for row in phases)
        sentences.append(f"Per token, {listing(changes)}.")
    return " ".join([*sentences, *_elapsed_time_sentences(comparison)])


def cause_texts(comparison: Comparison) -> Iterator[Text]:
    """Yield the first sentences on where the time moved. The evidence has the others."""
    if len(comparison.kernels) and (sentences := list(_changed_part_sentences(comparison.scaled_to_equal_work()))):
        yield Text(" ".join(sentences[:_CAUSE_SENTENCES]), title="Cause:")


def headline_chart(comparison: Comparison) -> Chart:
    """Return a chart of the change by category, or by kernel if the rules know little. Memory gets its two peaks."""
    if comparison.metric.unit != "s":
        peaks = pd.DataFrame(
            {
                "side": [comparison.baseline, comparison.candidate],
                "peak_bytes": summed_values_per_side(comparison.case_table.data),
            }
        )
        title = f"{comparison.candidate} needs {change_text(*peaks['peak_bytes'])} {comparison.metric}"
        return Bars(title, peaks, label="side", value="peak_bytes")
    return _waterfall_chart(
        *_changed_categories_or_kernels(comparison.scaled_to_equal_work()),
        _HEADLINE_BARS,
        _equal_work_suffix(comparison),
    )


def evidence_blocks(comparison: Comparison, top: int, brief: bool, suffix: str) -> Iterator[Block]:
    """Yield the change by cause, category and kernel. `suffix` tells several comparisons' tables apart."""
    as_listed = "" if comparison.work_scale == 1 else " These times, and the tables', are as listed, for unequal work."
    further = list(_changed_part_sentences(comparison.scaled_to_equal_work()))[0 if suffix else _CAUSE_SENTENCES :]
    yield Text(" ".join([*further, _change_by_cause_sentence(comparison) + as_listed]))
    if suffix:  # a lone comparison has this chart beside its headline
        yield headline_chart(comparison)
    for table in _trace_tables(comparison, top, brief, suffix):
        is_unequal = as_listed and "delta_s" in table.frame
        yield replace(table, caption=f"{table.caption} Times are for unequal work.") if is_unequal else table
    caption = f"By category. {KERNEL_EVIDENCE}"
    yield Table(f"categories{suffix}", comparison.categories, caption, top, ["category", *_TIMES])
    if brief:
        yield Table(f"kernels{suffix}", comparison.kernels, "By kernel.", top, KERNEL_COLUMNS)
        return
    if len(comparison.replacements):  # by kernel, each of them would be a large loss beside a large gain
        yield _waterfall_chart(comparison.operators, "name", min(top, _MOST_BARS))
    elif _changed_categories_or_kernels(comparison)[1] == "category":
        yield _waterfall_chart(comparison.kernels, "short_name", min(top, _MOST_BARS))
    caption = "By kernel. Unlike a chart, it keeps variants apart."
    yield Table(f"kernels{suffix}", comparison.kernels, caption, top, [*KERNEL_COLUMNS, "category"])
    if len(comparison.changes):
        yield Table(f"changes{suffix}", comparison.changes, "By kernel and cause. The parts sum to the change.", 5)


def timeline_blocks(comparison: Comparison, suffix: str) -> Iterator[Block]:
    """Yield tables of summed, busy, elapsed and idle time, and the timelines of both sides."""
    whose = "one GPU, and a median over the steps, each with the wait before it" if comparison.per_step else "one GPU"
    caption = (
        "Summed time adds up every GPU event. Busy time counts overlapping events once. "
        f"Elapsed time also holds the idle gaps. Each is a mean for {whose}."
    )
    columns = ["clock", "speedup", "baseline_s", "candidate_s", "answers"]
    yield Table(f"clocks{suffix}", comparison.clocks.assign(answers=_CLOCK_QUESTIONS), caption, columns=columns)
    if len(comparison.idle):
        caption = "Idle time by its cause, summed over GPUs."
        yield Table(f"idle{suffix}", comparison.idle, caption, columns=["name", *_TIMES])
    if len(comparison.idle_host):
        caption = "The wait for the host, by the code that the host was in."
        yield Table(f"idle-host{suffix}", comparison.idle_host, caption, _BRIEF_ROWS, ["name", *_TIMES])
    before, after = comparison.clocks.iloc[-1][["baseline_s", "candidate_s"]]
    if len(comparison.activity):
        yield Activity(f"The span goes from {rough_duration(before)} to {rough_duration(after)}", comparison.activity)


def _operator_sentences(explanation: Explanation) -> Iterator[str]:
    """Yield a sentence on the operator that changed most, and on its kernel if that was replaced."""
    if explanation.operators.empty:
        return
    first = explanation.operators.iloc[0]
    if not first["delta_s"] or is_unlinked_reason(first["name"]):
        return
    before, after = map(rough_duration, first[["baseline_s", "candidate_s"]])
    sentence = f"The operator {first['name']} went from {before} to {after}"
    if swap := describe_replacement(explanation.replacements, first["name"]):
        sentence += f", with {swap}"
    yield f"{sentence}."


def _module_and_function_sentences(explanation: Explanation) -> Iterator[str]:
    """Yield sentences on the module and the function that changed most."""
    tables = [table for table in (explanation.modules, explanation.functions) if len(table)]
    firsts = [
        row
        for table in tables
        for row in rows_as_tuples(table.head(1))
        if row.delta_s and not is_unlinked_reason(row.name)
    ]
    if firsts:
        places = " and ".join(f"{row.name} ({rough_signed_duration(row.delta_s)})" for row in firsts)
        yield f"In Python, the change is largest in {places}{_equal_work_suffix(explanation)}."


def _host_wait_sentences(explanation: Explanation) -> Iterator[str]:
    """Yield a sentence on the host's code if the wait for it changed more than the kernels did."""
    for row in rows_as_tuples(explanation.idle_host.head(1)):
        if abs(row.delta_s) > max(
            abs(net_change(explanation.kernels)), (_NOTABLE - 1) * explanation.kernels["baseline_s"].sum()
        ):
            yield f"The GPU's wait for the host changed most in {row.name} ({rough_signed_duration(row.delta_s)})."


def _trace_tables(explanation: Explanation, top: int, brief: bool, suffix: str) -> Iterator[Table]:
    """Yield the change by operator, replaced kernel, shape and range, as far as both traces record them."""
    few = min(top, _BRIEF_ROWS)
    if len(explanation.phases):
        columns = [
            "name",
            "speedup",
            "baseline_per_token_s",
            "candidate_per_token_s",
            "baseline_tokens",
            "candidate_tokens",
        ]
        yield Table(f"phases{suffix}", explanation.phases, "GPU time per token, phase by phase.", top, columns)
    if len(explanation.operators):
        caption = "By operator. The parts sum to the change."
        yield Table(f"operators{suffix}", explanation.operators, caption, top, ["name", *_TIMES])
    if len(replaced := without_variant_replacements(explanation.replacements).rename(columns=_KERNEL_HEADINGS)):
        caption = "Replaced kernels, which only one side ran under an operator."
        yield Table(
            f"replacements{suffix}", replaced, caption, few, ["operator", "delta_s", *_KERNEL_HEADINGS.values()]
        )
    if len(explanation.shapes) and not brief:
        shapes = explanation.shapes.assign(shapes=explanation.shapes["shapes"].map(shape_text))
        caption = "By operator and shape. The CSV has the kernels that each side ran."
        yield Table(f"shapes{suffix}", shapes, caption, top, ["operator", *_TIMES, "shapes"])
    if len(explanation.ranges):
        caption = "By range. Work counts in its innermost range alone, so the parts sum to the change."
        yield Table(f"ranges{suffix}", explanation.ranges, caption, few, ["name", *_TIMES])
    for noun, table in (("module", explanation.modules), ("function", explanation.functions)):
        if len(table):
            caption = f"By innermost Python {noun}. The parts sum to the change."
            yield Table(f"{noun}s{suffix}", table, caption, few, ["name", *_TIMES])


def _elapsed_speedup(comparison: Comparison) -> float | None:
    """Return the speedup in elapsed time: that of the median step, or else that of the span, for equal work."""
    has_other_tokens = (
        comparison.has_shared_inference_phase and comparison.work_scale != 1
    )  # gaps need not grow with tokens
    if comparison.elapsed_speedup or comparison.clocks.empty or has_other_tokens:
        return comparison.elapsed_speedup
    return float(comparison.clocks["speedup"].iloc[-1] * comparison.work_scale)


def _factor_in_either_direction(speedup: float) -> float:
    return max(speedup, 1 / speedup)


def _elapsed_time_sentences(comparison: Comparison) -> Iterator[str]:
    if comparison.clocks.empty or (comparison.has_shared_inference_phase and comparison.work_scale != 1):
        return
    _, busy, elapsed = rows_as_tuples(comparison.clocks)
    before, after = elapsed.baseline_s, elapsed.candidate_s
    if comparison.metric.name != "span":
        yield f"Elapsed time is {rough_duration(after)} against {rough_duration(before)}."
    if busy.baseline_s < _MOSTLY_IDLE * before and busy.candidate_s < _MOSTLY_IDLE * after:
        yield "On both sides the GPU is mostly idle."


def _changed_part_sentences(comparison: Comparison) -> Iterator[str]:
    yield from _host_wait_sentences(comparison)
    largest = notable_changes(*_changed_categories_or_kernels(comparison)).head(3)
    if len(largest):
        moved = listing(f"{name} ({rough_signed_duration(delta)})" for name, delta in largest.items())
        yield f"{_capitalised(comparison.of)} moved most in {moved}{_equal_work_suffix(comparison)}."
    if comparison.work_scale == 1:  # a capture that ends mid-step holds more of some operators than of others
        yield from _operator_sentences(comparison)
    yield from _module_and_function_sentences(comparison)
    if main := main_change_per_call(comparison.kernels):
        old, new = rough_duration(main.baseline_s), rough_duration(main.candidate_s)
        subject = "It" if list(largest.index) == [main.name] and comparison.operators.empty else main.name
        yield f"{subject} went from {old} to {new} a call, with {count(main.calls, 'call')} on each side."


def _change_by_cause_sentence(comparison: Comparison) -> str:
    if comparison.changes.empty:
        return "No kernel's time changed."
    by_cause = sum_changes_by(comparison.changes, "cause")
    parts = listing(
        f"{_CAUSE_WORDS[row.cause]} {rough_signed_duration(row.delta_s)}" for row in rows_as_tuples(by_cause)
    )
    return f"{_capitalised(comparison.of)} changed by {rough_signed_duration(net_change(by_cause))}: {parts}."


def _equal_work_suffix(explanation: Explanation) -> str:
    return "" if explanation.work_scale == 1 else ", for equal work"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _changed_categories_or_kernels(comparison: Comparison) -> tuple[pd.DataFrame, str]:
    """Return the categories, or the kernels if the rules do not know those that changed, and the naming column."""
    if comparison.categories["category"].iloc[0] == "other":
        return comparison.kernels, "short_name"
    return comparison.categories, "category"


def _waterfall_chart(parts: pd.DataFrame, label: str, top: int, basis: str = "") -> Chart:
    first, title = sum_changes_by(parts, label).iloc[0], "Nothing changed"
    if first["delta_s"]:
        net = rough_signed_duration(net_change(parts))
        title = f"{first[label]} changed most: {rough_signed_duration(first['delta_s'])}, of a net {net}{basis}"
    return Waterfall(title, parts, label=label, top=top)
