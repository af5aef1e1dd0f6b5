"""Group observations into runs, and put the runs in order."""

import re
from typing import NamedTuple

import pandas as pd

from analysis.metrics.history.file_names import RECURS
from analysis.metrics.history.order import in_order
from analysis.metrics.history.stamps import Stamped
from analysis.metrics.history.steps import FEWEST_RUNS
from analysis.model.labels import Labelled
from analysis.model.notes import Note
from analysis.model.vocabulary import is_one_of, mentions
from analysis.model.wording import listing

_ONE_SITTING = pd.Timedelta(minutes=10)  # between the rows of one run of a suite, each stamped as it ends
_MOSTLY = 0.8  # of a run's cases have one value of a label that only describes the run
_VERSION = re.compile(r"v?\d+\.\d+\S*")
_LONG_HASH = re.compile(r"^([0-9a-f]{8})[0-9a-f]{4,56}\b")


class Timeline(NamedTuple):
    """Observations with the number of their run as `side`, and the `run`, `short`, `commit` and `date` of each."""

    rows: Labelled
    runs: pd.DataFrame
    order: str  # what put them in order, to follow "by"
    notes: list[Note]


def find_runs(stamped: Stamped, is_order_given: bool) -> Timeline:
    """Each run measures a case once, though perhaps with repeats. A commit that was measured again is another run."""
    rows = stamped.rows.with_data(date=_run_dates(stamped))
    rows = rows.with_data(name=_names(rows, stamped.has_own_dates))
    rows, notes = _without_descriptions(rows)
    rows = rows.with_data(visit=0 if is_order_given else _visits(rows))
    key = rows.data.groupby(["name", "visit"], sort=False).ngroup()
    runs = rows.data.groupby(key).agg(
        name=("name", "first"), commit=("commit", "first"), date=("date", "min"), file_run=("file_run", "first")
    )
    runs, order, doubts = in_order(runs, stamped, is_order_given)
    numbers = pd.Series(range(len(runs)), index=runs.index)
    return Timeline(rows.with_data(side=key.map(numbers)), _described(runs), order, [*stamped.notes, *notes, *doubts])


def _run_dates(stamped: Stamped) -> pd.Series:
    """The date at which each row's run began."""
    data = stamped.rows.data
    if not stamped.has_own_dates:
        return data.groupby("file_run")["date"].transform("min")
    keys = ["source", "name", "date"]
    moments = data[keys].drop_duplicates().sort_values(keys)
    is_start = ~(moments.groupby(keys[:2])["date"].diff() <= _ONE_SITTING)
    # Runs that merely follow each other closely hold the same cases, and mostly stand alone or form one chain.
    if not FEWEST_RUNS <= is_start.sum() <= len(moments) / 2:
        return data["date"]
    starts = moments.assign(start=moments["date"].where(is_start).ffill().where(moments["date"].notna()))
    return data[keys].merge(starts, how="left", on=keys)["start"].set_axis(data.index)


def _names(rows: Labelled, has_own_dates: bool) -> pd.Series:
    """A run's commit or build, else its date in a table, else its file, else its place among a case's rows."""
    data = rows.data
    names = data["name"]
    if has_own_dates:
        names = names.where(names != "", data["date"].map(_date_texts(data["date"])).fillna(""))
    if (names != "").all() and (names.nunique() > 1 or data["date"].nunique() > 1):
        return names
    if data["file_run"].nunique() > 1:
        return names.where(names != "", data["file_run"])
    if names.nunique() > 1:
        return names.replace("", "unnamed")
    nth = data.groupby([rows.case_numbers(), "metric", "statistic"]).cumcount() + 1
    return "run " + nth.astype(str)


def _without_descriptions(rows: Labelled) -> tuple[Labelled, list[Note]]:
    """A commit's author or a rented machine's name would cut every series into pieces."""
    dropped = [label for label in rows.varying_labels() if _describes_runs(label, rows)]
    kept = rows.only_labels([label for label in rows.labels if label not in dropped])
    machines = [label for label in dropped if is_one_of(label, "machine")]
    notes = [Note(f"Taken to describe runs, and not to tell series apart: {listing(dropped)}.")] if dropped else []
    if machines:
        notes.append(Note(f"Most runs had a {machines[0]} of their own, so a change may be one of machine."))
    return kept, notes


def _describes_runs(label: str, rows: Labelled) -> bool:
    if not _may_describe_runs(label, rows):
        return False
    others = rows.only_labels([other for other in rows.labels if other != label])
    return (rows.labels[label].groupby([rows.data["name"], others.case_numbers()]).nunique() == 1).mean() >= _MOSTLY


def _may_describe_runs(label: str, rows: Labelled) -> bool:
    """By its name, by holding versions that follow each other, or by having values that seldom recur."""
    values, is_about = rows.labels[label], mentions(label, "about_a_run")
    if mentions(label, "name", "setting") and not (is_about or is_one_of(label, "machine", "number")):
        return False
    if all(map(_VERSION.fullmatch, values.unique())):
        over_time = values[rows.data["date"].sort_values(kind="stable").index]
        return (over_time != over_time.shift()).sum() < 2 * values.nunique()  # those that take turns are a matrix
    if is_about:
        return True
    return rows.data["name"].groupby(values).transform("nunique").median() < RECURS


def _visits(rows: Labelled) -> pd.Series:
    """How often each row's case has been measured under its run's name, in other files or at other times."""
    data = rows.data
    is_one_run = data.groupby("file_run")["name"].transform("nunique") == 1
    occasions = data[["date"]].assign(file=data["file_run"].where(is_one_run, ""))
    occasion = occasions.groupby(["date", "file"], sort=False, dropna=False).ngroup()
    if (occasion.groupby(data["name"]).nunique() == 1).all():
        return occasion * 0
    by_date = occasion.groupby([occasions["date"], occasion], dropna=False).ngroup()
    return by_date.groupby([data["name"], rows.case_numbers()]).rank(method="dense")


def _described(runs: pd.DataFrame) -> pd.DataFrame:
    """A run goes by its commit if it has one. A name that was used before gets a count."""
    runs = runs.reset_index(drop=True)
    names = runs["commit"].where((runs["commit"] != "") & (runs["commit"].nunique() > 1), runs["name"])
    nth = names.groupby(names).cumcount() + 1
    names = names.where(nth == 1, names + " (" + nth.astype(str) + ")")
    short = names.str.replace(_LONG_HASH, r"\1", regex=True)
    dates = runs["date"].map(_date_texts(runs["date"])).astype(object).fillna("")
    return pd.DataFrame({"run": names, "short": short, "commit": runs["commit"], "date": dates})


def _date_texts(dates: pd.Series) -> dict[pd.Timestamp, str]:
    """In ISO form, without the time of day if none has one."""
    known = dates.dropna().drop_duplicates()
    are_days = (known == known.dt.normalize()).all()
    return dict(zip(known, known.dt.strftime("%Y-%m-%d" if are_days else "%Y-%m-%dT%H:%M:%SZ"), strict=True))
