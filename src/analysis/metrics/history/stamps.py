"""When and where each observation was made, from its labels, from what its file records, or from its file's path."""

import re
from functools import reduce
from typing import NamedTuple

import pandas as pd

from analysis.metrics.history.dates import counts_time, is_date, parse_dates
from analysis.metrics.history.file_names import MOSTLY, RECURS, kinds_of, place_files
from analysis.metrics.history.steps import FEWEST_RUNS
from analysis.model.labels import Labelled, find_label
from analysis.model.logs import Logs
from analysis.model.notes import Note
from analysis.model.vocabulary import is_one_of, mentions, without

_HASH = re.compile(r"[0-9a-f]{7,64}")
_TIME_OF_DAY = re.compile(r"[0-2]?\d:[0-5]\d(:[0-5]\d)?( ?[AP]M)?")


class Stamped(NamedTuple):
    """Observations with a `name` and a `commit`, which may be empty, a `date`, and the `file_run` of their file.

    `named_by` is the label that gave the names, and `dated_by` says where the dates are from.
    """

    rows: Labelled
    named_by: str
    dated_by: str
    has_own_dates: bool  # those of rows, and not of whole files
    notes: list[Note]


def stamp(rows: Labelled, logs: Logs, order: str | None) -> Stamped:
    """The labels that name runs become data, and what tells a folder's machines and benchmarks apart become labels."""
    files = _files(logs, list(rows.data["source"].unique()))
    of_files = files.loc[rows.data["source"]].set_axis(rows.data.index)
    values = {label: [value for value in rows.labels[label].unique() if value] for label in rows.labels}
    dates = sorted((label for label in values if _holds_dates(label, values[label])), key=lambda n: -len(values[n]))
    times = [label for label, own in values.items() if dates and own and all(map(_TIME_OF_DAY.fullmatch, own))]
    commits = [label for label in values if label not in dates and _holds_commits(label, values[label])]
    named_by = find_label(order, values) if order else ""
    if not (order or commits or dates):
        named_by = _build_label(values, files["run"].nunique())

    commit = rows.labels[commits[0]] if commits else of_files["commit"]
    text, dated_by = _date_texts(rows.labels[dates[:1] + times[:1]], of_files)
    moments, is_ambiguous = parse_dates(list(text.unique()))
    data = {"commit": commit, "date": text.map(moments), "file_run": of_files["run"]}
    stamped = rows.with_data(name=rows.labels[named_by] if named_by else commit, **data)
    if _are_parallel(stamped.data, bool(dates)):
        of_files = of_files.assign(kind=rows.data["source"].map(kinds_of(list(files.index))))
    taken = {
        named_by,
        *commits[:1],
        *dates[:1],
        *times,
        *(label for label in dates if mentions(label, "moment", "time")),
    }
    stamped = _with_file_labels(stamped.only_labels([label for label in values if label not in taken]), of_files, logs)
    doubt = Note(
        "The dates are read with the month first, though it may be the day. Write them as 2026-01-31.", doubt=True
    )
    return Stamped(stamped, named_by, dated_by, bool(dates), [doubt] if is_ambiguous else [])


def _files(logs: Logs, sources: list[str]) -> pd.DataFrame:
    """By source: its place in the folder, and what it records."""
    places = pd.DataFrame(list(place_files(sources).values()), index=sources)
    recorded = logs.sources.drop_duplicates("source").set_index("source").loc[sources]
    gpus = logs.profiles.groupby("source")["gpu"].first().reindex(sources).fillna("")
    return places.assign(
        date_in_name=places["date"],
        date=recorded["date"],
        commit=recorded["commit"].where(recorded["commit"] != "", places["commit"]),
        host=recorded["host"],
        hardware=gpus.where(gpus != "", recorded["hardware"]),
    )


def _holds_dates(label: str, values: list[str]) -> bool:
    is_named = mentions(label, "moment", "time")
    if not is_named and (len(values) < RECURS or is_one_of(label, "build", "commit")):
        return False
    dated = sum(is_date(value) or (is_named and counts_time(value)) for value in values)
    return dated >= MOSTLY * len(values) > 0


def _holds_commits(label: str, values: list[str]) -> bool:
    if is_one_of(without(label, "number"), "commit"):
        return True
    are_hashes = all(map(_HASH.fullmatch, values)) and not all(map(str.isdecimal, values))
    return are_hashes and len(values) >= FEWEST_RUNS and not mentions(label, "name")


def _build_label(values: dict[str, list[str]], files: int) -> str:
    """A label such as `build` names the runs, unless the files count more of them."""
    named = [label for label in values if is_one_of(without(label, "number"), "build")]
    best = max(named, key=lambda label: len(values[label]), default="")
    return best if best and len(values[best]) >= max(files, 2) else ""


def _date_texts(own: pd.DataFrame, of_files: pd.DataFrame) -> tuple[pd.Series, str]:
    """The dates, and where they are from. A table may keep the day and the time in columns of their own."""
    if columns := [own[label] for label in own]:
        return reduce(lambda day, time: day + " " + time, columns), "their dates"
    named, recorded = ((of_files[column] != "").mean() for column in ("date_in_name", "date"))
    if named > recorded:
        return of_files["date_in_name"], "the dates in their files' names"
    return of_files["date"], "the dates that their files record"


def _are_parallel(rows: pd.DataFrame, has_own_dates: bool) -> bool:
    """Whether files hold runs over the same time, as one for each benchmark does and one for each month does not."""
    moments = rows["date"] if has_own_dates else pd.Series(pd.factorize(rows["name"])[0], rows.index)
    spans = moments.groupby(rows["source"]).agg(["min", "max", "nunique"]).sort_values("min")
    spans = spans[spans["nunique"] >= RECURS]
    return bool((spans["min"] < spans["max"].cummax().shift()).any())


def _with_file_labels(rows: Labelled, of_files: pd.DataFrame, logs: Logs) -> Labelled:
    kinds = of_files["kind"]
    may_differ = logs.files_are_cases is not False and kinds.nunique() > 1
    if may_differ and (kinds.groupby(rows.case_numbers()).nunique() > 1).any():
        rows = rows.with_label("file", kinds)
    if any(is_one_of(label, "machine") for label in rows.labels):
        return rows
    for name in ("host", "hardware"):
        if len(set(of_files[name].unique()) - {""}) > 1:
            rows = rows.with_label(name, of_files[name])
    return rows
