"""A folder's files are repeats, unless their values show that they are different benchmarks."""

import re
from collections.abc import Callable

import pandas as pd

from analysis.metrics.sides import short_paths
from analysis.model import Note, label_columns, listing

_FAR_APART = 1.6  # between the quartiles of a case's values in different files, so that one outlier is not enough
_RUN_NUMBER = re.compile(r"(run|rep|repeat|trial|iter|seed|)[-_ ]?\d+\.\w+", re.IGNORECASE)
_NAMINGS: list[Callable[[str], str]] = [
    lambda path: re.sub(r"\d+(?=\D*$)", "*", path),
    lambda path: "*" if _RUN_NUMBER.fullmatch(path) else path,
]


def label_different_files(sides: list[pd.DataFrame]) -> tuple[list[pd.DataFrame], list[Note]]:
    """Add a `file` label if both sides have files of the same names whose equal cases lie far apart."""
    names = [_relative_names(rows["source"]) for rows in sides]
    apart = [_lie_apart(rows, own) for rows, own in zip(sides, names, strict=True)]
    if not any(apart):
        return sides, []
    for naming in _NAMINGS if all(apart) else ():  # first `small/*.csv`, whose files stay repeats
        groups = [own.map(naming) for own in names]
        if set(groups[0]) == set(groups[1]) and all(map(_lie_apart, sides, groups)):
            message = (
                f"These files are too far apart to be repeats, so they are cases: {listing(groups[0].unique(), 4)}."
            )
            return [rows.assign(file=own) for rows, own in zip(sides, groups, strict=True)], [Note(message, doubt=True)]
    message = "Files that are taken as repeats differ widely. If they are different benchmarks, compare them apart."
    return sides, [Note(message, doubt=True)]


def _relative_names(sources: pd.Series) -> pd.Series:
    paths = list(sources.unique())
    return sources.map(dict(zip(paths, short_paths([[path] for path in paths]), strict=True)))


def _lie_apart(rows: pd.DataFrame, groups: pd.Series) -> bool:
    if groups.nunique() < 2:
        return False
    keys = [rows[label] for label in (*label_columns(rows), "statistic")]
    medians = rows["value"].groupby([*keys, groups]).median().groupby(level=list(range(len(keys))))
    spread = (medians.quantile(0.75) / medians.quantile(0.25))[medians.size() > 1]
    return bool((spread > _FAR_APART).mean() > 0.5)
