"""`compare`: is it faster, by how much, how sure, and why."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from analysis.errors import InputError
from analysis.metrics import attribution, export, speedups
from analysis.metrics.certainty import certainty, pooling_notes
from analysis.metrics.findings import comparisons as comparison_findings
from analysis.metrics.folders import label_different_files
from analysis.metrics.inputs import Source, as_logs
from analysis.metrics.matching import match_cases
from analysis.metrics.observations import Metric, available_metrics, choose_metric, observations
from analysis.metrics.selection import Texts, as_list, find_label, select
from analysis.metrics.shares import profile_totals
from analysis.metrics.sides import Side, sides_within, whole_sides
from analysis.model import CASE_COLUMNS, Finding, Logs, Note, case_names, combine, listing, stack


@dataclass(frozen=True, eq=False)
class Comparison:
    """One candidate against the baseline. The tables are described in docs/api.md."""

    baseline: str
    candidate: str
    metric: Metric
    speedup: speedups.Speedup
    certainty: str
    cases: pd.DataFrame
    unmatched: pd.DataFrame
    groups: pd.DataFrame
    changes: pd.DataFrame
    kernels: pd.DataFrame
    categories: pd.DataFrame
    clocks: pd.DataFrame
    activity: pd.DataFrame
    findings: tuple[Finding, ...]
    notes: tuple[Note, ...]

    def by(self, *labels: str) -> pd.DataFrame:
        """The speedups of each group of cases."""
        if not labels:
            raise InputError("Name at least one label to group by.")
        known = [label for label in self.cases if label not in CASE_COLUMNS]
        return speedups.by_group(self.cases, [find_label(label, known) for label in labels], self.metric)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A Comparison for each candidate; index it or loop over it."""

    comparisons: tuple[Comparison, ...]
    fail_if_slower: float | None
    exclusions: tuple[Note, ...]
    notes: tuple[Note, ...]
    sources: pd.DataFrame

    @property
    def gate_failed(self) -> bool:
        return self.fail_if_slower is not None and any(
            each.cases["fails_gate"].any() or (each.unmatched["reason"] == speedups.ROSE_FROM_ZERO).any()
            for each in self
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return export.comparisons_dict(self)

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __getitem__(self, index: int) -> Comparison:
        return self.comparisons[index]

    def __len__(self) -> int:
        return len(self.comparisons)


def compare(
    *sources: Source,
    baseline: str | None = None,
    candidates: Texts = (),
    names: Texts = (),
    metric: str | None = None,
    filters: Texts = (),
    exclude: Texts = (),
    group_by: Texts = (),
    higher_is_better: bool = False,
    fail_if_slower: float | None = None,
) -> Comparisons:
    """Compare each later source with the first, or the sides inside the sources with the one named `baseline`.

    The options are those of `benchbook compare`.
    """
    if fail_if_slower is not None and not 0 <= fail_if_slower < math.inf:
        raise InputError(f"The gate's threshold is {fail_if_slower}. Give a percentage of zero or more.")
    loaded = [as_logs(source) for source in sources]
    within = baseline is not None or len(loaded) < 2
    if candidates and not within:
        raise InputError("--candidate picks sides inside a file, so it needs --baseline.")
    inputs, exclusions = select([combine(loaded)] if within else loaded, filters, ())
    chosen = choose_metric(inputs, metric)
    if higher_is_better and chosen.unit == "s":
        raise InputError(f"A longer {chosen} is never better. Leave out --higher-is-better, or pick another --metric.")
    if within:
        measurements = inputs[0].measurements
        logs = replace(inputs[0], measurements=measurements[measurements["metric"] == chosen.name])
        sides = sides_within(logs, None if baseline is None else str(baseline), as_list(candidates), chosen.of_profiles)
    else:
        sides = whole_sides(inputs)
    narrowed, excluded = select([side.logs for side in sides], (), exclude)
    sides = [Side(*pair) for pair in zip(_names(sides, as_list(names)), narrowed, strict=True)]
    notes = [note for logs in loaded for note in logs.notes] + _metric_notes(inputs, chosen, metric, higher_is_better)
    chosen = chosen._replace(higher_is_better=chosen.higher_is_better or higher_is_better)
    comparisons = tuple(
        _compare_pair([sides[0], side], chosen, as_list(group_by), fail_if_slower) for side in sides[1:]
    )
    empty = [comparison for comparison in comparisons if comparison.cases.empty]
    if empty and (len(empty) == len(comparisons) or fail_if_slower is not None or not within):
        raise _nothing_in_common(empty[0])
    sources_read = stack([logs.sources for logs in loaded]).drop_duplicates()
    return Comparisons(comparisons, fail_if_slower, (*exclusions, *excluded), tuple(dict.fromkeys(notes)), sources_read)


def _names(sides: Sequence[Side], names: list[str]) -> list[str]:
    if names and len(names) != len(sides):
        found = listing(side.name for side in sides)
        raise InputError(f"Give one name for each of the {len(sides)} sides, in this order: {found}.")
    return names or [side.name for side in sides]


def _metric_notes(inputs: Sequence[Logs], metric: Metric, asked: str | None, higher_is_better: bool) -> list[Note]:
    notes = []
    others = [other for other in available_metrics(inputs[0]) if other != metric and not other.of_profiles]
    if others and not asked:
        notes.append(Note(f"This compares {metric}. --metric picks another: {listing(others)}."))
    is_cost = metric.unit in ("s", "B") or metric.name in ("time", "allocations")
    if not (is_cost or metric.higher_is_better or higher_is_better):
        message = "The values have no known unit, so lower is taken as better. If not, add --higher-is-better."
        notes.append(Note(message, doubt=True))
    if not metric.unit and metric.name != "allocations":
        message = "The values state no unit, so both sides are taken to use the same one. --unit declares it."
        notes.append(Note(message, doubt=len(inputs) > 1))
    return notes


def _compare_pair(sides: list[Side], metric: Metric, group_by: list[str], gate: float | None) -> Comparison:
    observed, notes = label_different_files([observations(side.logs, metric) for side in sides])
    matched = match_cases(*observed)
    cases, unmatched = speedups.score_cases(matched, metric, gate)
    findings = [*comparison_findings.differences(sides, metric), *comparison_findings.of_cases(cases, metric)]
    tables = dict.fromkeys(("groups", "changes", "kernels", "categories", "clocks", "activity"), pd.DataFrame())
    if metric.of_profiles and len(cases):
        weights = attribution.median_weights(matched.repeats[matched.repeats["case"].isin(cases.index)])
        paired = attribution.pair_kernels([side.logs.kernels for side in sides], weights)
        findings += comparison_findings.of_profiles(sides, paired)
        tables |= {
            "kernels": paired,
            "changes": attribution.attribute(paired),
            "categories": attribution.roll_up(paired),
        }
        tables |= _timelines(sides, weights)
    notes += [*matched.notes, *pooling_notes(cases)]
    for side, rows, role in zip(sides, observed, ("baseline", "candidate"), strict=True):
        if (files := rows["source"].nunique()) > 1 and cases[f"{role}_repeats"].max() > 1:
            notes.append(Note(f"Equal cases in the {files} files of {side.name} are taken as repeats."))
    comparison = Comparison(
        baseline=sides[0].name,
        candidate=sides[1].name,
        metric=metric,
        speedup=speedups.overall(cases, metric),
        cases=cases.reset_index(drop=True),
        unmatched=unmatched,
        certainty=certainty(cases, gate is not None),
        findings=tuple(sorted(findings, key=lambda finding: -finding.stake_s)),
        notes=tuple(notes),
        **tables,
    )
    return replace(comparison, groups=comparison.by(*group_by)) if group_by else comparison


def _timelines(sides: list[Side], weights: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Summed, busy and elapsed time as means over the devices, and the activity of each side's first device."""
    clocks, activity = pd.DataFrame({"clock": ["summed", "busy", "elapsed"]}), []
    for number, (role, side) in enumerate(zip(("baseline", "candidate"), sides, strict=True)):
        own = weights[weights["side"] == number].set_index("profile")["weight"]
        totals = profile_totals(side.logs).set_index("profile").loc[own.index, ["gpu_time_s", "busy_s", "span_s"]]
        if totals.isna().any(axis=None):
            return {}
        clocks[f"{role}_s"] = (totals.mul(own, axis=0).sum() / own.sum()).to_numpy()
        activity.append(side.logs.activity[side.logs.activity["profile"] == own.index[0]].assign(profile=side.name))
    return {"clocks": clocks.assign(speedup=clocks["baseline_s"] / clocks["candidate_s"]), "activity": stack(activity)}


def _nothing_in_common(comparison: Comparison) -> InputError:
    unmatched = comparison.unmatched
    lines = [
        f"No ratio: {comparison.baseline} and {comparison.candidate} have no case in common with a value above zero."
    ]
    for reason, names in case_names(unmatched, every_label=True).groupby(unmatched["reason"], sort=False):
        lines.append(f"  {reason}: {listing((f'“{name}”' for name in names), 4)}")
    if unmatched["reason"].str.startswith("only").any():
        lines.append("Cases match by their labels. If a side holds several runs or variants, pick one with --filter.")
    return InputError("\n".join(lines))
