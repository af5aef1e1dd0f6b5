"""`load`: from paths to Logs."""

import os
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from analysis.kernels.rules import Classifier
from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.model.notes import WHOLE_RUN, Note
from analysis.model.wording import as_list, listing, name_pattern
from analysis.readers.duplicates import find_duplicates
from analysis.readers.jobs import Job, Refusal
from analysis.readers.paths import by_run, files_at
from analysis.readers.reading import Reading
from analysis.readers.tables.columns.overrides import parse_overrides
from analysis.readers.tables.columns.run_columns import run_columns
from analysis.readers.tables.interpret import decide, read_tables, tables_of
from analysis.readers.tidy.logs import Contents, Origin, build_logs
from analysis.readers.workers import run_jobs


def load(
    *paths: str | PathLike[str],
    rules: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    columns: str | Sequence[str] = (),
    as_runs: bool = False,
) -> Logs:
    """Read files and folders, whatever their formats.

    `rules` is a file of kernel rules that go before the built-in ones, `scheduler` the address of a Dask scheduler,
    and `columns` says what some columns of your own tables are, as in `wall=time:ms`.
    `as_runs` is for a history: dates stay labels, and a file is a run of its own even if another has the same data.
    """
    if not paths:
        raise InputError("No logs were given. Name at least one file or folder.")
    if not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError("Give each path as an argument of its own, as in load(*paths).")
    named, overrides = tuple(os.fspath(path) for path in paths), parse_overrides(as_list(columns))
    parts, refusals = _read(named, Classifier(rules), scheduler)
    sheets = [sheet for part in parts for sheet in part.sheets]
    if as_runs:
        overrides += run_columns(sheets, overrides)
    tables = tables_of(decide([sheets], overrides))
    readings = read_tables([list(tables.values())])
    kept, notes = _sift([part.with_rows_of(readings) for part in parts], refusals, named, as_runs)
    parts = [part for part in parts if part.name in kept]
    parts[0].readings += _failed_runs(refusals, parts)
    return build_logs(Origin(parts, notes, overrides, tables, readings), named)


def _sift(
    parts: list[Contents], refusals: list[Refusal], named: tuple[str, ...], keeps_copies: bool
) -> tuple[set[str], list[Note]]:
    """The names of the parts that count, and a note on each file that does not. Raises if none counts."""
    skipped = list(_refusal_notes(refusals, parts))
    parts, unrelated = _without_other_tables(parts, named)
    parts, repeated = (parts, []) if keeps_copies else _without_copies(parts)
    if not parts:
        reasons = listing((f"{note.source} ({note.message})" for note in skipped + unrelated), 3) or "it is empty"
        raise InputError(f"no file holds timings: {reasons}", listing(named))
    return {part.name for part in parts}, [*skipped, *repeated, *unrelated]


def _read(
    named: tuple[str, ...], classifier: Classifier, scheduler: str | None
) -> tuple[list[Contents], list[Refusal]]:
    """Only a file that was met in a folder may be passed over."""
    files = dict.fromkeys(file for path in named for file in files_at(path))
    jobs = [Job({name: Path(name).absolute() for name in run}, classifier) for run in by_run(files)]
    parts, refusals = [], []
    for outcome in run_jobs(jobs, scheduler):
        for refusal in outcome.refusals:
            if refusal.error.source in named:
                raise refusal.error
        refusals += outcome.refusals
        if outcome.contents.sources:
            parts.append(outcome.contents)
    return parts, refusals


def _refusal_notes(refusals: list[Refusal], parts: list[Contents]) -> Iterator[Note]:
    """An unusable file that is named like the logs is a run that failed, so it is a doubt."""
    series = {name_pattern(part.name) for part in parts}
    for error, is_broken in refusals:
        is_doubt = is_broken or name_pattern(error.source or "") in series
        yield Note(f"Skipped: {error.message}", error.source, error.line, is_doubt)


def _failed_runs(refusals: list[Refusal], parts: list[Contents]) -> Iterator[Reading]:
    series = {name_pattern(part.name) for part in parts}
    for error, _ in refusals:
        if error.source and name_pattern(error.source) in series:
            reading = Reading(error.source)
            reading.fail({}, "no results", error.line or 0, metric=WHOLE_RUN)
            yield reading


def _without_copies(parts: list[Contents]) -> tuple[list[Contents], list[Note]]:
    duplicates, kept, notes = find_duplicates(parts), [], []
    for position, part in enumerate(parts):
        duplicate = duplicates.get(position)
        if duplicate and duplicate.is_copy:
            notes.append(Note(f"Not counted again: the same data as {parts[duplicate.original].name}.", part.name))
            continue
        if duplicate:
            original = parts[duplicate.original].name
            notes.append(Note(f"Counted, as its values are coarse enough to match {original} by chance.", part.name))
        kept.append(part)
    return kept, notes


def _without_other_tables(parts: list[Contents], named: tuple[str, ...]) -> tuple[list[Contents], list[Note]]:
    """Beside timings, a folder's other tables of numbers are about something else."""
    has_timings, others = any(part.has_timings for part in parts), dict[str, None]()
    for part in (part for part in parts if not part.has_timings):
        if part.name in named and not part.measurements:
            advice = "If one is, name it with --column NAME=time:UNIT."
            raise InputError(f"holds no timings: no column of its table is a measure. {advice}", part.name)
        if part.name not in named and (has_timings or not part.measurements):
            others[part.name] = None
    notes = [Note("Skipped: it has no column of times or rates.", name) for name in others]
    return [part for part in parts if part.name not in others], notes
