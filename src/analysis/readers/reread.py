"""Read general tables again, once it is known what they are compared with and what the user says of their columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from analysis.model.errors import InputError
from analysis.model.logs import Logs
from analysis.model.wording import listing
from analysis.readers.reading import Reading
from analysis.readers.tables.columns.evidence import Family, Role
from analysis.readers.tables.columns.overrides import Override, parse_overrides
from analysis.readers.tables.columns.run_columns import run_columns
from analysis.readers.tables.interpret import account_of, decide, open_questions, read_tables, tables_of
from analysis.readers.tables.rows.table import Table
from analysis.readers.tables.sheet import Sheet
from analysis.readers.tidy.logs import Origin, case_tables

_FILE = "file"  # not a column, but --column also says whether a folder's files are cases or repeats


def reread(loaded: Sequence[Logs], columns: Sequence[str], baseline: str | None) -> list[Logs]:
    """The same logs, with each guess checked against all sides. Raises if `columns` names one that none has.

    With no `baseline` each Logs is a side. Otherwise they are one, and the baseline may name a side inside them.
    """
    origins: list[Origin] = [logs.origin for logs in loaded if logs.origin]
    overrides = [*(override for origin in origins for override in origin.overrides), *parse_overrides(columns)]
    sides = [origin.sheets for origin in origins]
    if baseline is not None:
        sides = [[sheet for side in sides for sheet in side]]
    decided = decide(sides, overrides, baseline or "")
    _check_names(overrides, decided, loaded)
    tables = tables_of(decided)
    if _may_differ(origins, tables):
        readings = read_tables([[tables[sheet] for sheet in side] for side in sides])
        loaded = [_rebuilt(logs, tables, readings) for logs in loaded]
    doubts = tuple(open_questions(decided))
    return [_adjusted(replace(logs, notes=(*logs.notes, *doubts)), overrides) for logs in loaded]


def reread_as_runs(loaded: Sequence[Logs], columns: Sequence[str], order: str | None) -> list[Logs]:
    """`reread` for a history, which needs each row's date, commit and machine, and the column of this `order`."""
    origins: list[Origin] = [logs.origin for logs in loaded if logs.origin]
    given = [*(override for origin in origins for override in origin.overrides), *parse_overrides(columns)]
    kept = run_columns([sheet for origin in origins for sheet in origin.sheets], given, order)
    return reread(loaded, [*(f"{override.name}={override.role}" for override in kept), *columns], baseline="")


def _may_differ(origins: list[Origin], tables: dict[Sheet, Table]) -> bool:
    """Making a large table long takes time, and most need it only once."""
    before = {sheet: table for origin in origins for sheet, table in origin.tables.items()}
    have_titles = any(len({sheet.title for sheet in origin.sheets}) > 1 for origin in origins)
    return have_titles or any(_roles(table) != _roles(before[sheet]) for sheet, table in tables.items())


def _roles(table: Table) -> tuple[object, ...]:
    return account_of(table), table.measures, table.inverted


def _rebuilt(logs: Logs, tables: dict[Sheet, Table], readings: dict[Sheet, Reading]) -> Logs:
    """A copy that the user has relabelled stays as they made it."""
    origin: Origin | None = logs.origin
    if not origin:
        return logs
    as_loaded, afresh = (
        reduce(Logs.assume_unit, logs.assumed_units, replace(logs, assumed_units=(), **case_tables(each)))
        for each in (origin, replace(origin, tables=tables, readings=readings))
    )
    if not as_loaded.measurements.equals(logs.measurements):
        return logs
    return afresh


def _check_names(overrides: list[Override], decided: list[Family], everything: Sequence[Logs]) -> None:
    fields = [field for family in decided for field in family.fields]
    labels = {label.lower() for logs in everything for label in logs.measured.labels}
    for override in overrides:
        is_label = override.name in {*labels, _FILE} and override.role in (Role.LABEL, Role.REPEAT, Role.IGNORE)
        if not is_label and not any(map(override.fits, fields)):
            known = listing(dict.fromkeys([*(field.header for field in fields), *sorted(labels)]), 20) or "none"
            raise InputError(f"--column: no table has a column {override.name!r}. The columns are: {known}.")


def _adjusted(logs: Logs, overrides: list[Override]) -> Logs:
    """Labels that are no table's column, such as a tool's, can be overruled too."""
    roles = {override.name: override.role for override in overrides}
    if _FILE in roles:
        logs = replace(logs, files_are_cases=roles[_FILE] == Role.LABEL)
    dropped = {name for name, role in roles.items() if role in (Role.REPEAT, Role.IGNORE)}
    if not dropped:
        return logs
    return logs.with_each_case_table(
        lambda rows: rows.only_labels([n for n in rows.labels if n.lower() not in dropped])
    )
