"""Comparisons as blocks: the answer, and the evidence case by case."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.metrics.comparison import Comparison, Comparisons
from analysis.metrics.speedups import ROSE_FROM_ZERO
from analysis.model import CASE_COLUMNS, case_names, listing, stack
from analysis.present import causes_view
from analysis.present.blocks import Block, Chart, Table, Text
from analysis.present.shared_view import cautions, finding_texts
from analysis.units import count, duration, percent, quantity, ratio, times_faster

_MOST_DOTS = 14  # cases that get a labelled row each
_MOST_CANDIDATES = 6  # that get a section each


def answer(result: Comparisons) -> Iterator[Block]:
    if result.fail_if_slower is not None:
        yield _gate(result)
    certainties = dict.fromkeys(comparison.certainty for comparison in result if comparison.certainty)
    for comparison in result.comparisons[: 2 * _MOST_CANDIDATES]:
        yield Text(_headline(comparison, in_full=len(result) <= 2), "lead")
        own_notes = [
            note._replace(source=comparison.candidate) if len(result) > 1 else note for note in comparison.notes
        ]
        yield from cautions(comparison.findings, own_notes)
        if len(certainties) > 1 and comparison.certainty:
            yield Text(comparison.certainty)
    yield from (Text(note.message, "caution") for note in result.exclusions)
    yield from cautions((), result.notes)
    if len(certainties) == 1:
        yield Text(next(iter(certainties)))
    yield _headline_chart(result)


def findings(result: Comparisons, top: int = 4) -> Iterator[Block]:
    for comparison in _detailed(result):
        if texts := list(finding_texts(comparison.findings, top)):
            yield _heading("Findings", comparison, result)
            yield from texts


def evidence(result: Comparisons, top: int, brief: bool = False) -> Iterator[Block]:
    """`brief` leaves out what only a page has room for."""
    if len(result) > 1:
        rows = [{"candidate": each.candidate, "cases": len(each.cases), **each.speedup._asdict()} for each in result]
        table = pd.DataFrame(rows).astype(dict.fromkeys(result[0].speedup._fields, float)).dropna(axis=1, how="all")
        yield Text("Candidates", "heading")
        yield Table("candidates", table, f"Speedups against {result[0].baseline}; above 1 is better.", 30)
    for number, comparison in enumerate(_detailed(result), start=1):
        suffix = f"-{number}" if len(result) > 1 else ""
        if len(comparison.kernels):
            yield _heading("Why it changed", comparison, result)
            yield from causes_view.causes(comparison, top, brief, suffix, after_categories=len(result) == 1)
        if len(comparison.clocks):
            yield _heading("Summed, busy and elapsed time", comparison, result)
            yield from causes_view.clocks(comparison, suffix)
        # For one pair of profiles, the headline has said all that the table would.
        if not comparison.metric.of_profiles or len(comparison.cases) + len(comparison.unmatched) > 1:
            yield _heading("Cases", comparison, result)
            yield from _case_blocks(comparison, top if len(result) == 1 else min(top, 5), brief, suffix)


def _detailed(result: Comparisons) -> list[Comparison]:
    return sorted(result, key=lambda comparison: not comparison.cases["fails_gate"].any())[:_MOST_CANDIDATES]


def _heading(text: str, comparison: Comparison, result: Comparisons) -> Text:
    return Text(f"{text}: {comparison.candidate}" if len(result) > 1 else text, "heading")


def _gate(result: Comparisons) -> Text:
    failures = [
        f"{f'{comparison.candidate}: ' if len(result) > 1 else ''}{name} (+{percent(1 / speedup - 1)})"
        for comparison in result
        for failed in [comparison.cases[comparison.cases["fails_gate"]].sort_values("speedup")]
        for name, speedup in zip(_names(comparison)[failed.index], failed["speedup"], strict=True)
    ]
    unmatched = stack([comparison.unmatched.assign(name_=case_names(comparison.unmatched)) for comparison in result])
    risen = unmatched.loc[unmatched["reason"] == ROSE_FROM_ZERO, "name_"]
    failures += [f"{name} ({ROSE_FROM_ZERO})" for name in risen]
    limit, unchecked = f"{result.fail_if_slower:g}%", len(unmatched) - len(risen)
    gaps = f" It could not check {count(unchecked, 'unmatched case')}." if unchecked else ""
    if failures:
        return Text(f"Slower by more than {limit}: {listing(failures, 20)}.{gaps}", "caution", "The gate fails.")
    return Text(f"No case is shown to be slower by more than {limit}.{gaps}", title="The gate passes.")


def _names(comparison: Comparison) -> pd.Series:
    return case_names(comparison.cases).replace("all", str(comparison.metric))


def _headline(comparison: Comparison, in_full: bool) -> str:
    cases, speedup, metric = comparison.cases, comparison.speedup, comparison.metric
    baseline, candidate = comparison.baseline, comparison.candidate
    if speedup.geomean is None or speedup.worst is None or speedup.best is None:
        return f"{candidate} has no ratio against {baseline}: {listing(comparison.unmatched['reason'].unique())}."
    if metric.of_profiles:
        return causes_view.headline(comparison, in_full)
    verb = "is" if cases["verdict"].isin(["faster", "slower"]).any() else "measures"
    change = _change(speedup.geomean, comparison)
    sentence = f"{candidate} {verb} {change} {'of' if change.startswith('within') else 'than'} {baseline}"
    if len(cases) == 1:
        values = (quantity(cases[role].iloc[0], metric.unit) for role in ("candidate", "baseline"))
        sentence += f": {' against '.join(values)}, a speedup of {ratio(speedup.geomean)}."
    else:
        total = f", and {ratio(speedup.total)} by total {metric}" if speedup.total else ""
        mean = f"the geometric mean of {count(cases['pooled'].sum(), 'case')}"
        sentence += f": a speedup of {ratio(speedup.geomean)} by {mean}{total}."
        pooled, names = cases.loc[cases["speedup"].between(speedup.worst, speedup.best), "speedup"], _names(comparison)
        extremes = (
            f"{ratio(speedup.worst)} ({names[pooled.idxmin()]}) to {ratio(speedup.best)} ({names[pooled.idxmax()]})"
        )
        sentence += f" Cases range from {extremes}." if in_full and speedup.worst < speedup.best else ""
    left_out = len(comparison.unmatched)
    return sentence + (f" It leaves out {count(left_out, 'unmatched case')}." if left_out else "")


def _change(speedup: float, comparison: Comparison) -> str:
    is_speed = comparison.metric.unit == "s" or comparison.metric.name in ("time", "rate")
    if is_speed or comparison.metric.of_profiles:
        return times_faster(speedup)
    return times_faster(speedup, f"better in {comparison.metric}", f"worse in {comparison.metric}")


def _headline_chart(result: Comparisons) -> Chart:
    scored = [comparison for comparison in result if comparison.speedup.geomean]
    best = max(scored, key=lambda comparison: comparison.speedup.geomean or 0)
    if len(result) == 1 and best.metric.of_profiles:
        return causes_view.category_chart(best)
    title = f"{best.candidate} measures {_change(best.speedup.geomean or 1, best)}"
    title += (" by geometric mean" if len(best.cases) > 1 else "") + (
        f", the best of {len(result)} candidates" if len(result) > 1 else ""
    )
    if len(result) == 1 and len(best.cases) <= _MOST_DOTS:
        return _dot_chart(title, best.cases.assign(label=_names(best)))
    if len(result) == 1 and 0 < len(best.groups) <= _MOST_DOTS:
        labels = list(best.groups.columns[:-5])
        return _dot_chart(title, best.cases.assign(label=case_names(best.cases[labels])))
    return _dot_chart(title, stack([each.cases.assign(label=each.candidate) for each in scored[:_MOST_DOTS]]))


def _dot_chart(title: str, cases: pd.DataFrame) -> Chart:
    intervals = cases["low"].notna().any() and cases["label"].is_unique
    axis = "speedup of each case" + (", with its 95% interval" if intervals else "") + "; right of 1× is better"
    data = cases[["label", "speedup", "verdict", *(["low", "high"] if intervals else [])]]
    return Chart("ratios", title, data, {"label": "label", "hue": "verdict", "axis": axis})


def _case_blocks(comparison: Comparison, top: int, brief: bool, suffix: str) -> Iterator[Block]:
    cases, metric = comparison.cases, comparison.metric
    if len(comparison.groups):
        yield Table(f"groups{suffix}", comparison.groups.dropna(axis=1, how="all"), "By group.", max(top, 30))
    if len(cases) > _MOST_DOTS and not brief:
        yield from _spread_charts(comparison)
    if len(cases):
        labels = [label for label in cases if label not in CASE_COLUMNS]
        columns = [*([label for label in labels if cases[label].nunique() > 1] or labels[-3:]), "speedup"]
        columns += (["low", "high", "p_value"] if cases["p_value"].notna().any() else []) + [
            "verdict",
            "baseline",
            "candidate",
        ]
        columns += (["pooled"] if not cases["pooled"].all() else []) + (
            ["fails_gate"] if cases["fails_gate"].any() else []
        )
        if folds := len(cases) > top:
            cases = cases.iloc[np.lexsort([-np.abs(np.log(cases["speedup"])).round(9), ~cases["fails_gate"]])]
        caption = f"The {metric} of each case{', largest changes first' if folds else ''}. A speedup above 1 is better"
        caption += "; low and high bound its 95% interval." if "low" in columns else "."
        formats = dict.fromkeys(["baseline", "candidate"], lambda value: quantity(value, metric.unit))
        yield Table(f"cases{suffix}", cases, caption, top, columns, formats)
    if len(unmatched := comparison.unmatched):
        columns = [column for column in unmatched if unmatched[column].nunique() > 1 or min(unmatched.shape) <= 4]
        yield Table(
            f"unmatched{suffix}", unmatched, "Cases without a ratio.", top, list(dict.fromkeys([*columns, "reason"]))
        )


def _spread_charts(comparison: Comparison) -> Iterator[Chart]:
    cases = comparison.cases.assign(label=_names(comparison)).sort_values("speedup", kind="stable")
    span = f"from {ratio(cases['speedup'].iloc[0])} to {ratio(cases['speedup'].iloc[-1])}"
    yield _dot_chart(f"The worst and best cases run {span}", pd.concat([cases.head(4), cases.tail(4)]))
    if comparison.metric.unit == "s":
        longest = cases.loc[cases["baseline"].idxmax()]
        title = f"The longest case, at {duration(longest['baseline'])}, has a speedup of {ratio(longest['speedup'])}"
        data = cases[["baseline", "speedup", "verdict"]].rename(columns={"baseline": "baseline_time_s"})
        yield Chart("scatter", title, data, {"x": "baseline_time_s", "y": "speedup", "hue": "verdict"})
