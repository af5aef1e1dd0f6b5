"""A folder's files are repeats, unless their values show that they are different benchmarks."""

import re
from collections.abc import Callable

import pandas as pd

from analysis.metrics.short_names import short_paths
from analysis.model.labels import Labelled
from analysis.model.notes import Note
from analysis.model.wording import listing

_FAR_APART = 1.6  # between the quartiles of a case's values in different files, so that one outlier is not enough
_MOST_CASES = 0.5
_RUN_NUMBER = re.compile(r"(run|rep|repeat|trial|iter|seed|)[-_ ]?\d+\.\w+", re.IGNORECASE)
_NAMINGS: list[Callable[[str], str]] = [
    lambda path: re.sub(r"\d+(?=\D*$)", "*", path),  # first `small/*.csv`, whose files stay repeats
    lambda path: "*" if _RUN_NUMBER.fullmatch(path) else path,
]


def label_different_files(sides: list[Labelled]) -> tuple[list[Labelled], list[Note]]:
    """Add a `file` label if all sides have files of the same names whose equal cases lie far apart."""
    names = [_relative_names(rows.data["source"]) for rows in sides]
    if not any(map(_lie_apart, sides, names)):
        return sides, []
    for naming in _NAMINGS:
        groups = [own.map(naming) for own in names]
        if all(set(own) == set(groups[0]) for own in groups) and all(map(_lie_apart, sides, groups)):
            labelled = [rows.with_label("file", own) for rows, own in zip(sides, groups, strict=True)]
            files = listing(groups[0].unique(), 4)
            return labelled, [
                Note(f"These files are too far apart to be repeats, so they are cases: {files}.", doubt=True)
            ]
    message = "Files that are taken as repeats differ widely. If they are different benchmarks, compare them apart."
    return sides, [Note(message, doubt=True)]


def _relative_names(sources: pd.Series) -> pd.Series:
    paths = list(sources.unique())
    return sources.map(dict(zip(paths, short_paths([[path] for path in paths]), strict=True)))


def _lie_apart(rows: Labelled, groups: pd.Series) -> bool:
    if groups.nunique() < 2:
        return False
    in_each_group = rows.data["value"].groupby([rows.case_numbers(), rows.data["statistic"], groups]).median()
    medians = in_each_group.groupby(level=[0, 1])
    spread = (medians.quantile(0.75) / medians.quantile(0.25))[medians.size() > 1]
    return bool((spread > _FAR_APART).mean() > _MOST_CASES)
