"""Comparisons as blocks: the gate, a headline for each, and then the evidence."""

from collections.abc import Iterator

import pandas as pd

from analysis.metrics.compare.gate import ROSE_FROM_ZERO, slowdown
from analysis.model.logs import stack
from analysis.model.wording import count, listing, percent
from analysis.present.blocks import Block, Table, Text
from analysis.present.charts import Chart
from analysis.present.views import causes, speedups
from analysis.present.views.notes import cautions, finding_texts
from analysis.results.comparison import Comparison
from analysis.results.comparisons import Comparisons

_MOST_HEADLINES = 12
_MOST_SECTIONS = 6
_MOST_FAILURES = 20


def answer(result: Comparisons) -> Iterator[Block]:
    """The gate, the headlines with their doubts, and one figure."""
    if result.fail_if_slower is not None:
        yield _gate(result)
    certainties = list(dict.fromkeys(comparison.certainty for comparison in result if comparison.certainty))
    for comparison in result.comparisons[:_MOST_HEADLINES]:
        yield Text(_headline(comparison, in_full=len(result) <= 2), "lead")
        notes = list(comparison.notes)
        if len(result) > 1:
            notes = [note._replace(source=comparison.candidate) for note in notes]
        yield from cautions(comparison.findings, notes)
        if len(certainties) > 1 and comparison.certainty:
            yield Text(comparison.certainty)
    yield from (Text(note.message, "caution") for note in result.exclusions)
    yield from cautions((), result.notes)
    if len(certainties) == 1:
        yield Text(certainties[0])
    yield _headline_chart(result)


def findings(result: Comparisons, top: int) -> Iterator[Block]:
    """What each comparison means."""
    for comparison in _with_sections(result):
        if texts := list(finding_texts(comparison.findings, top)):
            yield _heading("Findings", comparison, result)
            yield from texts


def evidence(result: Comparisons, top: int, brief: bool = False) -> Iterator[Block]:
    """The figures and tables behind the answer."""
    are_several = len(result) > 1
    if are_several:
        yield from _overview(result)
    for number, comparison in enumerate(_with_sections(result), start=1):
        suffix, rows = (f"-{number}", min(top, 5)) if are_several else ("", top)
        if len(comparison.kernels):
            yield _heading("Why it changed", comparison, result)
            yield from causes.causes(comparison, top, brief, suffix)
        if len(comparison.clocks):
            yield _heading("Summed, busy and elapsed time", comparison, result)
            yield from causes.clocks(comparison, suffix)
        # For one pair of profiles, the headline has said all that the table would.
        if not comparison.metric.of_profiles or len(comparison.cases) + len(comparison.unmatched) > 1:
            yield _heading("Cases", comparison, result)
            yield from speedups.evidence(comparison, rows, brief, suffix)


def _overview(result: Comparisons) -> Iterator[Block]:
    rows = [{"candidate": each.candidate, "cases": len(each.cases), **each.speedup._asdict()} for each in result]
    table = pd.DataFrame(rows).astype(dict.fromkeys(result[0].speedup._fields, float)).dropna(axis=1, how="all")
    yield Text("Candidates", "heading")
    yield Table("candidates", table, f"Speedups against {result[0].baseline}; above 1 is better.", 30)


def _with_sections(result: Comparisons) -> list[Comparison]:
    return sorted(result, key=lambda comparison: not comparison.scores.data["fails_gate"].any())[:_MOST_SECTIONS]


def _heading(text: str, comparison: Comparison, result: Comparisons) -> Text:
    return Text(f"{text}: {comparison.candidate}" if len(result) > 1 else text, "heading")


def _gate(result: Comparisons) -> Text:
    failures, unchecked = [], 0
    for comparison in result:
        whose = f"{comparison.candidate}: " if len(result) > 1 else ""
        cases, names = comparison.scores.data, speedups.case_names(comparison)
        for case, speedup in cases.loc[cases["fails_gate"], "speedup"].sort_values().items():
            failures.append(f"{whose}{names[case]} (+{percent(slowdown(speedup))})")
        has_risen = comparison.unscored.data["reason"] == ROSE_FROM_ZERO
        failures += [f"{whose}{name} ({ROSE_FROM_ZERO})" for name in comparison.unscored.names()[has_risen]]
        unchecked += (~has_risen).sum()
    limit = f"{result.fail_if_slower:g}%"
    gaps = f" It could not check {count(unchecked, 'unmatched case')}." if unchecked else ""
    if failures:
        return Text(
            f"Slower by more than {limit}: {listing(failures, _MOST_FAILURES)}.{gaps}", "caution", "The gate fails."
        )
    return Text(f"No case is shown to be slower by more than {limit}.{gaps}", title="The gate passes.")


def _headline(comparison: Comparison, in_full: bool) -> str:
    if comparison.cases.empty:
        reasons = listing(comparison.unscored.data["reason"].unique())
        return f"{comparison.candidate} has no ratio against {comparison.baseline}: {reasons}."
    view = causes if comparison.metric.of_profiles else speedups
    return view.headline(comparison, in_full)


def _headline_chart(result: Comparisons) -> Chart:
    scored = [comparison for comparison in result if comparison.speedup.geomean]
    best = max(scored, key=lambda comparison: comparison.speedup.geomean or 0)
    if len(result) == 1 and best.metric.of_profiles:
        return causes.headline_chart(best)
    title = f"{best.candidate} measures {speedups.describe_change(best.speedup.geomean or 1, best)}"
    if len(best.cases) > 1:
        title += " by geometric mean"
    if len(result) == 1:
        return speedups.dot_chart(title, best.scores.data.assign(label=_dot_labels(best)))
    dots = stack([each.scores.data.assign(label=each.candidate) for each in scored[: speedups.MOST_DOTS]])
    return speedups.dot_chart(f"{title}, the best of {len(result)} candidates", dots)


def _dot_labels(comparison: Comparison) -> pd.Series | str:
    """A row for each case if they are few, or else for each group, or else one for all."""
    if len(comparison.cases) <= speedups.MOST_DOTS:
        return speedups.case_names(comparison)
    if 0 < len(comparison.groups) <= speedups.MOST_DOTS:
        return comparison.scores.only_labels(list(comparison.group_scores.labels)).names()
    return comparison.candidate
