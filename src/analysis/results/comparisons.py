"""Every candidate against the baseline, and the gate over them all."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.metrics.compare.gate import ROSE_FROM_ZERO
from analysis.metrics.compare.sides import Side, renamed, sides_within, whole_sides
from analysis.metrics.metric import Metric, available_metrics, choose_metric
from analysis.metrics.selection import apply_filters, exclude_kernels
from analysis.model.errors import InputError
from analysis.model.logs import Logs, combine, stack
from analysis.model.notes import Note
from analysis.model.wording import listing
from analysis.results.comparison import Comparison, compare_pair
from analysis.results.options import CompareOptions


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
        """False if there is no gate."""
        return self.fail_if_slower is not None and any(
            each.cases["fails_gate"].any() or (each.unmatched["reason"] == ROSE_FROM_ZERO).any() for each in self
        )

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __getitem__(self, index: int) -> Comparison:
        return self.comparisons[index]

    def __len__(self) -> int:
        return len(self.comparisons)


def compare(loaded: Sequence[Logs], options: CompareOptions) -> Comparisons:
    """Each later Logs against the first, or the sides inside them against the one named as the baseline."""
    within = options.baseline is not None or len(loaded) < 2
    _check(options, within)
    inputs, filtered = apply_filters([combine(loaded)] if within else loaded, options.filters)
    metric = choose_metric(inputs, options.metric)
    notes = [*(note for logs in loaded for note in logs.notes), *_metric_notes(inputs, metric, options)]
    metric = _directed(metric, options)
    sides = sides_within(inputs[0], options.baseline, options.candidates, metric) if within else whole_sides(inputs)
    narrowed, excluded = exclude_kernels([side.logs for side in sides], options.exclude)
    baseline, *candidates = renamed(list(map(Side, (side.name for side in sides), narrowed)), options.names)
    comparisons = tuple(compare_pair([baseline, candidate], metric, options) for candidate in candidates)
    # Among the many sides of a table, some may share nothing with the baseline. A gate or a named file must.
    empty = [comparison for comparison in comparisons if not len(comparison.scores)]
    if empty and (len(empty) == len(comparisons) or options.fail_if_slower is not None or not within):
        raise _nothing_in_common(empty[0])
    sources = stack([logs.sources for logs in loaded]).drop_duplicates()
    return Comparisons(
        comparisons, options.fail_if_slower, (*filtered, *excluded), tuple(dict.fromkeys(notes)), sources
    )


def _check(options: CompareOptions, within: bool) -> None:
    if options.fail_if_slower is not None and not 0 <= options.fail_if_slower < math.inf:
        raise InputError(f"The gate's threshold is {options.fail_if_slower}. Give a percentage of zero or more.")
    if options.candidates and not within:
        raise InputError("--candidate picks sides inside a file, so it needs --baseline.")


def _directed(metric: Metric, options: CompareOptions) -> Metric:
    if not options.higher_is_better:
        return metric
    if metric.unit == "s":
        raise InputError(f"A longer {metric} is never better. Leave out --higher-is-better, or pick another --metric.")
    return metric._replace(higher_is_better=True)


def _metric_notes(inputs: Sequence[Logs], metric: Metric, options: CompareOptions) -> Iterator[Note]:
    others = [other for other in available_metrics(inputs[0]) if other != metric and not other.of_profiles]
    if others and not options.metric:
        yield Note(f"This compares {metric}. --metric picks another: {listing(others)}.")
    is_cost = metric.unit in ("s", "B") or metric.name in ("time", "allocations")
    if not (is_cost or metric.higher_is_better or options.higher_is_better):
        message = "The values have no known unit, so lower is taken as better. If not, add --higher-is-better."
        yield Note(message, doubt=True)
    if not metric.unit and metric.name != "allocations":
        message = "The values state no unit, so both sides are taken to use the same one. --unit declares it."
        yield Note(message, doubt=len(inputs) > 1)


def _nothing_in_common(comparison: Comparison) -> InputError:
    sides, reasons = f"{comparison.baseline} and {comparison.candidate}", comparison.unscored.data["reason"]
    lines = [f"No ratio: {sides} have no case in common with a value above zero."]
    for reason, names in comparison.unscored.names(every_label=True).groupby(reasons, sort=False):
        lines.append(f"  {reason}: {listing((f'“{name}”' for name in names), 4)}")
    if reasons.str.startswith("only").any():
        lines.append("Cases match by their labels. If a side holds several runs or variants, pick one with --filter.")
    return InputError("\n".join(lines))
