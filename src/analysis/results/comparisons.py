"""Every candidate against the baseline, and the gate over them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from analysis.metrics.compare.gaps import UNCHECKED
from analysis.metrics.compare.gate import Limits
from analysis.metrics.compare.plan import Step, broken_elsewhere, default_plan
from analysis.metrics.compare.sides import Side, renamed, sides_within, whole_sides
from analysis.metrics.metric import COUNTERS, Metric, available_metrics, choose_metrics, may_be_main
from analysis.metrics.selection import apply_filters, exclude_kernels
from analysis.metrics.sweeps.find import Sweep, find_sweeps
from analysis.model.accounts import Account
from analysis.model.errors import InputError
from analysis.model.logs import Logs, combine, stack
from analysis.model.notes import Note
from analysis.model.wording import listing
from analysis.results.comparison import Comparison, compare_pair
from analysis.results.crashes import crash_reasons, crashed_runs
from analysis.results.gate import Gate, idle_thresholds, judge
from analysis.results.options import CompareOptions

_FAR_WORSE_PERCENT = 25  # tails and start-up times are noisy, and a doubt must not cry wolf


@dataclass(frozen=True, eq=False)
class Comparisons:
    """A Comparison for each candidate and metric; index it or loop over it. The main metric's come first."""

    comparisons: tuple[Comparison, ...]
    gate: Gate | None
    exclusions: tuple[Note, ...]
    notes: tuple[Note, ...]
    sources: pd.DataFrame
    readings: tuple[Account, ...]
    sweeps: tuple[Sweep, ...] = ()

    @property
    def gate_failed(self) -> bool:
        """False if there is no gate."""
        return bool(self.gate and self.gate.failed)

    @property
    def gate_reasons(self) -> tuple[str, ...]:
        """Why the gate fails, worst first."""
        return self.gate.reasons if self.gate else ()

    @property
    def main(self) -> list[Comparison]:
        """Each candidate's comparison on the main metric."""
        return [each for each in self if each.metric == self[0].metric]

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __getitem__(self, index: int) -> Comparison:
        return self.comparisons[index]

    def __len__(self) -> int:
        return len(self.comparisons)


def compare(loaded: Sequence[Logs], options: CompareOptions) -> Comparisons:
    """Each later Logs against the first, or the sides inside them against the one named as the baseline."""
    within = options.baseline is not None or len(loaded) < 2
    if options.candidates and not within:
        raise InputError("--candidate picks sides inside a file, so it needs --baseline.")
    inputs, filtered = apply_filters([combine(loaded)] if within else loaded, options.filters)
    metrics = choose_metrics(inputs, options.metrics)
    sides = sides_within(inputs[0], options.baseline, options.candidates, metrics[0]) if within else whole_sides(inputs)
    narrowed, excluded = exclude_kernels([side.logs for side in sides], options.exclude)
    baseline, *candidates = renamed(list(map(Side, (side.name for side in sides), narrowed)), options.names)
    plan = list(map(Step, metrics)) if options.metrics else default_plan(baseline.logs, metrics[0])
    if options.limits.is_on and not options.metrics:
        plan += list(broken_elsewhere(plan, baseline.logs, [side.logs for side in candidates]))
    notes = [*(note for logs in loaded for note in logs.notes), *_metric_notes(inputs, plan, options)]

    comparisons = _run(_directed(plan, options), baseline, candidates, options)
    crashes, crash_notes = _crashes(loaded, comparisons, within)
    gate = judge(comparisons, options.limits, crashes)
    _require_ratios(comparisons, gate, within)
    if gate and not gate.failed and not options.metrics:
        notes += _ungated(plan, baseline, candidates, options)
    return Comparisons(
        comparisons=tuple(comparisons),
        gate=gate,
        sweeps=find_sweeps([baseline, *candidates], comparisons[0].metric, comparisons[0].scores.labels),
        exclusions=(*filtered, *excluded),
        notes=tuple(dict.fromkeys([*crash_notes, *notes, *idle_thresholds(comparisons, options.limits)])),
        sources=stack([logs.sources for logs in loaded]).drop_duplicates(),
        readings=tuple(dict.fromkeys(account for logs in loaded for account in logs.readings)),
    )


def _run(plan: list[Step], baseline: Side, candidates: list[Side], options: CompareOptions) -> list[Comparison]:
    """A further metric that has nothing to say about a candidate is left out, and its cases are not grouped."""
    first, *others = plan
    main = [compare_pair([baseline, side], first, options) for side in candidates]
    ungrouped = replace(options, group_by=())
    further = [compare_pair([baseline, side], step, ungrouped) for step in others for side in candidates]
    return main + [each for each in further if len(each.scores) or len(each.unscored)]


def _ungated(plan: list[Step], baseline: Side, candidates: list[Side], options: CompareOptions) -> Iterator[Note]:
    """A doubt if a gate passes though another time or rate got far worse, or another result broke."""
    lenient = replace(options, group_by=(), limits=Limits(max(options.limits.percent or 0, _FAR_WORSE_PERCENT)))
    compared, has_failures = [step.metric for step in plan], any(len(side.logs.failures) for side in candidates)
    for metric, side in product(filter(may_be_main, available_metrics(baseline.logs)), candidates):
        if metric in compared or not (metric.is_speed or has_failures):
            continue
        other = compare_pair([baseline, side], Step(metric), lenient)
        broken = other.failures.rows(other.failures.data["fails_gate"])
        worse = [f"{name} ({reason})" for name, reason in zip(broken.names(), broken.data["reason"], strict=True)]
        worse += other.scores.names()[other.scores.data["fails_gate"]].tolist() if metric.is_speed else []
        if worse:
            said = (
                f"The gate does not cover {metric}, which broke or got far worse in {side.name}: {listing(worse, 4)}."
            )
            yield Note(f"{said} To gate it too, add --metric all.", doubt=True)


def _crashes(loaded: Sequence[Logs], comparisons: list[Comparison], within: bool) -> tuple[list[str], list[Note]]:
    """The gate's reasons, and the doubts. Inside one log, a crash counts against a candidate that lacks cases."""
    lacks_cases = any(each.unscored.data["reason"].isin(UNCHECKED).any() for each in comparisons)
    baseline, candidates = loaded[0], loaded if within else loaded[1:]
    reasons = [reason for logs in candidates for reason in crash_reasons(baseline, logs, lacks_cases)]
    notes = [note for logs in candidates for note in crashed_runs(logs, lacks_cases, baseline)]
    return reasons, [*crashed_runs(baseline, lacks_cases=False), *notes]


def _require_ratios(comparisons: list[Comparison], gate: Gate | None, within: bool) -> None:
    """Raise if a candidate has no ratio at all, unless something broke, which is an answer in itself."""
    if comparisons[0].metric == COUNTERS:
        if gate:
            raise InputError("The sides have no durations in common, and a gate needs them. Record Duration too.")
        return
    scored = {each.candidate for each in comparisons if len(each.scores)}
    empty = [each for each in comparisons if each.candidate not in scored]
    is_one_of_many = within and scored and not gate  # a table's other sides need not all share cases with the baseline
    if empty and not is_one_of_many and not (gate and gate.has_breakage):
        raise _nothing_in_common(empty[0])


def _directed(plan: list[Step], options: CompareOptions) -> list[Step]:
    """Among several metrics, --higher-is-better is for those whose direction is unknown."""
    if not options.higher_is_better:
        return plan
    open_steps = [step for step in plan if not step.metric.has_known_direction] or plan[:1]
    if (metric := open_steps[0].metric).unit == "s":
        raise InputError(f"A longer {metric} is never better. Leave out --higher-is-better, or pick another --metric.")
    return [_upwards(step) if step in open_steps else step for step in plan]


def _upwards(step: Step) -> Step:
    return step._replace(metric=step.metric._replace(higher_is_better=True))


def _metric_notes(inputs: Sequence[Logs], plan: list[Step], options: CompareOptions) -> Iterator[Note]:
    compared: list[Metric] = [step.metric for step in plan]
    others = [other for other in available_metrics(inputs[0]) if other not in compared and not other.of_profiles]
    if others and not options.metrics:
        yield Note(f"This compares {listing(compared, 3)}. --metric picks another, or all: {listing(others)}.")
    undirected = [metric for metric in compared if not metric.has_known_direction]
    if undirected and not options.higher_is_better:
        whose = "The values" if undirected[0].name == "value" else f"The values of {listing(undirected)}"
        yield Note(
            f"{whose} have no known unit, so lower is taken as better. If not, add --higher-is-better.", doubt=True
        )
    if any(metric.is_speed and not metric.unit for metric in compared):
        message = "The values state no unit, so both sides are taken to use the same one. --unit declares it."
        yield Note(message, doubt=len(inputs) > 1)


def _nothing_in_common(comparison: Comparison) -> InputError:
    sides, reasons = f"{comparison.baseline} and {comparison.candidate}", comparison.unscored.data["reason"]
    lines = [f"No ratio: {sides} have no case in common with a value above zero."]
    for reason, names in comparison.unscored.names(every_label=True).groupby(reasons, sort=False):
        lines.append(f"  {reason}: {listing((f'“{name}”' for name in names), 4)}")
    if reasons.str.startswith("only").any():
        lines.append("Cases match by their labels. If a side holds several runs or variants, pick one with --filter.")
        lines.append("`benchbook inspect` shows which columns are labels, and --column NAME=ignore drops one.")
    return InputError("\n".join(lines))
