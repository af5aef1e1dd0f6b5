"""One candidate against the baseline: is it faster, by how much, how sure, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from analysis.findings import collect
from analysis.metrics.compare import speedups
from analysis.metrics.compare.certainty import certainty, pooling_notes
from analysis.metrics.compare.folders import label_different_files
from analysis.metrics.compare.sides import Side
from analysis.metrics.matching import match_cases
from analysis.metrics.metric import Metric
from analysis.metrics.observations import observe
from analysis.metrics.profiles.changes import Explanation, explain
from analysis.model.errors import InputError
from analysis.model.labels import Labelled, find_label
from analysis.model.notes import Finding, Note
from analysis.results.options import CompareOptions


@dataclass(frozen=True, eq=False)
class Comparison(Explanation):
    """The tables are described in docs/api.md."""

    baseline: str
    candidate: str
    metric: Metric
    speedup: speedups.Speedup
    certainty: str
    scores: Labelled
    unscored: Labelled
    group_scores: Labelled
    findings: tuple[Finding, ...]
    notes: tuple[Note, ...]

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The cases that have a ratio."""
        return self.scores.flat()

    @cached_property
    def unmatched(self) -> pd.DataFrame:
        """The cases that have none, with the reason."""
        return self.unscored.flat()

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The speedups of the groups that were asked for."""
        return self.group_scores.flat()

    def by(self, *labels: str) -> pd.DataFrame:
        """The speedups of each group of cases."""
        if not labels:
            raise InputError("Name at least one label to group by.")
        return _grouped(self.scores, labels, self.metric).flat()


def compare_pair(pair: Sequence[Side], metric: Metric, options: CompareOptions) -> Comparison:
    """The second side against the first, on one metric."""
    names, logs = [side.name for side in pair], [side.logs for side in pair]
    observed, folder_notes = label_different_files([observe(own, metric) for own in logs])
    matched = match_cases(observed)
    scores, unscored = speedups.score_cases(matched, metric, options.fail_if_slower)
    explanation = Explanation()
    if metric.of_profiles and len(scores):
        repeats = matched.repeats[matched.repeats["case"].isin(scores.data.index)]
        explanation = explain(logs, names, repeats, only_kernels=metric.name == "kernel_time")
    scores = scores.renumbered()
    return Comparison(
        **vars(explanation),
        baseline=names[0],
        candidate=names[1],
        metric=metric,
        speedup=speedups.overall(scores.data, metric),
        certainty=certainty(scores.data, options.fail_if_slower is not None),
        scores=scores,
        unscored=unscored.renumbered(),
        group_scores=_grouped(scores, options.group_by, metric) if options.group_by else Labelled.empty(),
        findings=collect.of_comparison(logs, metric, scores, explanation.kernels),
        notes=(*folder_notes, *matched.notes, *pooling_notes(scores.data), *_repeat_notes(names, observed, scores)),
    )


def _grouped(scores: Labelled, labels: Sequence[str], metric: Metric) -> Labelled:
    return speedups.by_group(scores, [find_label(label, scores.labels) for label in labels], metric)


def _repeat_notes(names: list[str], observed: list[Labelled], scores: Labelled) -> Iterator[Note]:
    for name, rows, role in zip(names, observed, ("baseline", "candidate"), strict=True):
        files = rows.data["source"].nunique()
        if files > 1 and scores.data[f"{role}_repeats"].max() > 1:
            yield Note(f"Equal cases in the {files} files of {name} are taken as repeats.")
