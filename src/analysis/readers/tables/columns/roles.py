"""The one ordered table of rules that gives each column its role.

Each rule in turn is tried on every column that has no role yet, so a test may rely on the roles above it. A wrong split
shows as unmatched cases and a wrong merge shows as nothing, so where the data cannot decide, rows stay apart.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from analysis.readers.tables.columns.evidence import Decision, Family, Field, Role
from analysis.readers.tables.columns.overrides import Override
from analysis.readers.tables.columns.signs import bookkeeping, derived, kinds, measures, settings


class Rule(NamedTuple):
    """A test, which also names the rule, and the reason that users see. With `other`, the reading is a doubt."""

    role: Role
    applies: Callable[[Field, Family], bool]
    reason: str
    other: Role | None = None


RULES = [
    Rule(Role.UNIT, bookkeeping.gives_units, "it gives each row's unit"),
    Rule(Role.STATISTIC, bookkeeping.names_statistics, "it gives each row's statistic"),
    Rule(Role.IGNORE, bookkeeping.is_our_bookkeeping, "it is a value's place in benchbook's own export"),
    Rule(Role.IGNORE, bookkeeping.is_empty, "it is empty"),
    Rule(Role.STATUS, bookkeeping.says_how_runs_ended, "it says whether each run worked"),
    Rule(Role.METRIC, bookkeeping.names_metrics, "it says what each row measures"),
    Rule(Role.REPEAT, bookkeeping.counts_runs, "it counts runs"),
    Rule(Role.IGNORE, bookkeeping.numbers_rows, "it numbers the rows"),
    Rule(Role.LABEL, bookkeeping.is_text, "it holds names"),
    Rule(Role.RATIO, derived.is_ratio, "it is a ratio of other columns, which is recomputed"),
    Rule(Role.DIFFERENCE, derived.is_difference, "its name says that it compares two other columns"),
    Rule(Role.SPREAD, derived.is_spread, "it is the error or interval of another column"),
    Rule(Role.LABEL, settings.names_a_setting, "its name is that of a setting"),
    Rule(Role.TIME, measures.may_count_per_second, "it ends in seconds, though after a plural", Role.RATE),
    Rule(Role.TIME, measures.has_time_unit, "it has a unit of time"),
    Rule(Role.RATE, measures.has_rate_unit, "its unit is a rate"),
    Rule(Role.RATE, measures.names_a_rate, "its name means a rate"),
    Rule(Role.TIME, measures.names_a_time, "its name means a time"),
    Rule(Role.VALUE, measures.is_statistic_or_run, "it is named as a statistic or a run"),
    Rule(Role.VALUE, kinds.is_the_baseline, "--baseline names it"),
    Rule(Role.VALUE, measures.is_like_a_measure, "its values are like those of a measure beside it"),
    Rule(Role.VALUE, measures.holds_the_values, "no column is a time or a rate, and the values begin here or earlier"),
    Rule(Role.LABEL, settings.is_swept, "it takes the same values for several cases, as a setting does"),
    Rule(Role.IGNORE, settings.is_unneeded_aside, "it is a date, remark, limit or input that names no case"),
    Rule(
        Role.RESULT,
        settings.names_a_changed_setting,
        "it is named as a setting, but the sides differ in it",
        Role.LABEL,
    ),
    Rule(Role.RESULT, settings.names_a_result, "its name is that of a result"),
    Rule(Role.RESULT, settings.varies_between_counted_runs, "it varies between the runs of one case"),
    Rule(Role.LABEL, settings.recurs_on_both_sides, "it tells rows apart, with the same values on both sides"),
    Rule(Role.RESULT, settings.may_be_a_changed_sweep, "it tells rows apart, but the sides differ in it", Role.LABEL),
    Rule(Role.RESULT, settings.differs_between_sides, "the sides differ in it"),
    Rule(Role.LABEL, settings.is_the_only_setting, "nothing else tells the rows apart"),
    Rule(
        Role.LABEL, settings.may_be_a_setting, "it tells rows apart, though by other values for each case", Role.IGNORE
    ),
    Rule(Role.LABEL, settings.stands_left, "it stands left of the measures"),
    Rule(Role.RESULT, lambda field, _: field.is_numeric, "it looks measured, and names no case"),
    Rule(Role.LABEL, lambda field, _: True, "it tells rows apart"),
]


def assign_roles(family: Family, overrides: Sequence[Override]) -> None:
    """Decide every field of the family. The user's word comes first."""
    for override in overrides:
        for field in filter(override.fits, family.fields):
            family.decisions[field] = Decision(override.role, "--column says so", override.unit)
    if side_field := _side_field(family):
        family.decisions[side_field] = Decision(Role.LABEL, "--baseline names one of its values")
        family.sides = list(side_field.labels)
    for rule in RULES:
        for field in family.undecided():
            if rule.applies(field, family):
                family.decisions[field] = Decision(rule.role, rule.reason, other=rule.other, outcome=field.outcome)


def _side_field(family: Family) -> Field | None:
    """The column whose values are the sides, so that the others can be checked against both."""
    wanted = family.baseline.lower()
    if not wanted or any(kinds.is_the_baseline(field, family) for field in family.fields):
        return None
    fields = [field for field in (*family.having(Role.LABEL), *family.undecided()) if not field.metric]
    exact = (field for field in fields for value in set(field.labels) if wanted in _spellings(field, value))
    texts = (field for field in fields if not field.is_numeric)
    partial = (field for field in texts if any(wanted in value.lower() for value in set(field.labels)))
    return next(exact, None) or next(partial, None)


def _spellings(field: Field, value: str) -> tuple[str, str]:
    return value.lower(), f"{field.header}={value}".lower()
