"""Put runs in order: by the label that the user names, else by date, else as they are kept."""

import re
from typing import NamedTuple

import pandas as pd

from analysis.metrics.history.dates import is_date, parse_dates
from analysis.metrics.history.file_names import version_order
from analysis.metrics.history.stamps import Stamped
from analysis.model.notes import Note
from analysis.model.wording import count

_HASH = re.compile(r"(?<![^\W_])(?=\d*[a-f])[0-9a-f]{7,64}(?![^\W_])")
_MOSTLY = 0.5  # a few hashes have no letter
_ROWS = "the order of their rows"


class Ordered(NamedTuple):
    """The runs, oldest first, and what says so, in words that follow "by"."""

    runs: pd.DataFrame
    order: str
    doubts: tuple[Note, ...] = ()


def in_order(runs: pd.DataFrame, stamped: Stamped, is_given: bool) -> Ordered:
    """`runs` have a `name`, a `date` and a `file_run`, and arrive in the order of their rows."""
    kept = _by_label(runs, stamped.named_by) if stamped.named_by else _as_kept(runs)
    dates = kept.runs["date"]
    undated = int(dates.isna().sum())
    if is_given or dates.nunique() < 2:
        return kept
    if undated > len(runs) / 2:
        doubt = Note(f"There is no date for {count(undated, 'run')}, so the dates of the others are not used.")
        return kept._replace(doubts=(*kept.doubts, doubt))
    if dates.dropna().is_monotonic_decreasing:  # newest first, as `git log` lists them, and so within a day too
        dates = dates[::-1]
    ordered = runs.loc[dates.ffill().bfill().sort_values(kind="stable").index]
    doubt = Note(f"There is no date for {count(undated, 'run')}. Each follows the one kept before it.", doubt=True)
    return Ordered(ordered, stamped.dated_by, (doubt,) if undated else ())


def _by_label(runs: pd.DataFrame, label: str) -> Ordered:
    names = runs["name"]
    if names.map(is_date).all():
        key = names.map(parse_dates(list(names.unique())).moments)
    elif _are_hashes(names) or not names.str.contains(r"\d").all():
        return _as_kept(runs)
    else:
        key = names.map(version_order)
    return Ordered(runs.loc[key.sort_values(kind="stable").index], label)


def _as_kept(runs: pd.DataFrame) -> Ordered:
    files = runs["file_run"]
    if files.nunique() < 2:
        return Ordered(runs, _ROWS)
    by_name = runs.loc[files.map(version_order).sort_values(kind="stable").index]
    if not _are_hashes(files):
        return Ordered(by_name, "their files' names")
    if not files.is_monotonic_increasing and not by_name.index.is_monotonic_increasing:
        return Ordered(runs, "the order in which their files were named")
    advice = "Name the files oldest first, or put a number or a date before each hash."
    doubt = Note(f"The files' names are hashes, which have no order, and they record no date. {advice}", doubt=True)
    return Ordered(by_name, "their files' names", (doubt,))


def _are_hashes(names: pd.Series) -> bool:
    """Whether they differ first in a hash, and not in a number before it."""
    hashes = [_HASH.search(name) for name in names]
    starts = {name[: found.start()] for name, found in zip(names, hashes, strict=True) if found}
    return sum(map(bool, hashes)) > _MOSTLY * len(names) and len(starts) == 1
