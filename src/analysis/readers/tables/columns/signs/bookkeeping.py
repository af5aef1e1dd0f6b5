"""Columns that describe other cells, count runs or hold names."""

from analysis.model import units
from analysis.model.columns import MEASUREMENT_COLUMNS
from analysis.model.vocabulary import is_numbered, is_one_of, mentions, without
from analysis.readers.tables.columns.evidence import Family, Field, Role
from analysis.readers.tables.columns.signs.kinds import RESULTS, STATISTICS, is_aside
from analysis.readers.tables.values import names_a_measure


def gives_units(field: Field, _: Family) -> bool:
    """Its header is `unit`, and its cells are no numbers."""
    return is_one_of(field.header, "unit") and not field.numbers


def names_metrics(field: Field, family: Family) -> bool:
    """It says what the numbers beside it measure, as their own headers do not."""
    values = [other for other in family.fields if other.is_numeric and not other.says("setting")]
    if field.is_numeric or not values or family.having(Role.METRIC):
        return False
    if any(units.metric_of(column.header_unit) for other in values for column in other.columns):
        return False
    names = set(field.sample)
    with_units = sum(bool(units.split_header(name)[1]) for name in names)
    are_measures = all(names_a_measure(name) or mentions(name, *RESULTS) for name in names)
    has_a_rate = any(mentions(name, "rate") for name in names)
    return is_one_of(field.header, "metric") or with_units > len(names) / 2 or (are_measures and has_a_rate)


def names_statistics(field: Field, _: Family) -> bool:
    """Its header is `statistic`, and so are its cells."""
    known = (is_one_of(text, *STATISTICS) or text in ("sample", "once") for text in field.sample)
    return is_one_of(field.header, "statistic") and all(known)


def says_how_runs_ended(field: Field, _: Family) -> bool:
    """A status, an exit code, or a flag."""
    return field.outcome is not None


def is_our_bookkeeping(field: Field, family: Family) -> bool:
    """The place of a value, in a table that benchbook exported."""
    return field.header in ("source", "line") and set(MEASUREMENT_COLUMNS) <= {each.header for each in family.fields}


def is_empty(field: Field, _: Family) -> bool:
    """No cell holds anything."""
    return not field.sample and not names_a_measure(field.header)


def counts_runs(field: Field, _: Family) -> bool:
    """Its header or its cells name a run, a trial or a seed."""
    name = without(field.header, "number")
    if field.sample and all(is_numbered(text, "run", "step") for text in field.sample):
        return not mentions(field.header, "name", "setting") and (is_one_of(name, "run", "step") or name == "section")
    if not field.is_whole:
        return False
    if is_one_of(name, "run") and len(name) > 1:
        return True
    is_repeated = len(set(field.numbers)) < len(field.numbers)
    return (is_one_of(name, "run", "step") or (field.header == "#" and is_repeated)) and _counts_up(field.numbers)


def numbers_rows(field: Field, family: Family) -> bool:
    """An index. A lone `id` names cases, though."""
    if not field.is_whole or not (is_one_of(field.header, "number") or field.header.lower() in ("", "#", "unnamed: 0")):
        return False
    has_names = any(not other.is_numeric or other.says("setting") for other in family.undecided() if other is not field)
    if field.header.lower() == "id" and not has_names:
        return False
    return all(len(set(column.texts)) == len(column.texts) for column in field.columns) and (
        field.header != "" or _counts_up(field.numbers)
    )


def is_text(field: Field, family: Family) -> bool:
    """Words or identifiers, other than dates and remarks."""
    is_identifier = is_one_of(without(field.header, "number"), "identifier")
    return (is_identifier or not field.is_numeric) and not is_aside(field, family)


def _counts_up(numbers: list[float]) -> bool:
    distinct = set(numbers)
    return min(distinct, default=2) <= 1 and (max(distinct) <= len(distinct) or len(distinct) > 100)
