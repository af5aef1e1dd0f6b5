"""The functions that programs call. They join loading to results, and results to their JSON."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from analysis.model.logs import Logs, combine
from analysis.present.renderers import json_data
from analysis.readers.load import load
from analysis.results import comparisons, summary
from analysis.results.options import CompareOptions, Options

Source = Logs | str | PathLike[str]
Texts = str | Sequence[str]


class Summary(summary.Summary):
    """What is in some logs, and where the time goes. The tables are described in docs/api.md."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return json_data.of_summary(self)


class Comparisons(comparisons.Comparisons):
    """A Comparison for each candidate; index it or loop over it."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return json_data.of_comparisons(self)


def summarize(
    *sources: Source, metric: str | None = None, filters: Texts = (), exclude: Texts = (), group_by: Texts = ()
) -> Summary:
    """Summarise logs, files or folders. The options are those of `benchbook summary`."""
    options = Options(metric=metric, filters=as_list(filters), exclude=as_list(exclude), group_by=as_list(group_by))
    return Summary(**vars(summary.summarize(combine(_loaded(sources)), options)))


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
    options = CompareOptions(
        baseline=None if baseline is None else str(baseline),
        candidates=as_list(candidates),
        names=as_list(names),
        metric=metric,
        filters=as_list(filters),
        exclude=as_list(exclude),
        group_by=as_list(group_by),
        higher_is_better=higher_is_better,
        fail_if_slower=fail_if_slower,
    )
    return Comparisons(**vars(comparisons.compare(_loaded(sources), options)))


def as_list(texts: Texts | None) -> list[str]:
    """A repeatable option's values, given one, several or none."""
    if isinstance(texts, str):
        return [texts]
    return [str(text) for text in texts or ()]


def _loaded(sources: Sequence[Source]) -> list[Logs]:
    return [source if isinstance(source, Logs) else load(source) for source in sources]
