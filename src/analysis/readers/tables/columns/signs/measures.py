"""Columns that hold what is compared."""

import re

from analysis.model import units
from analysis.model.vocabulary import is_numbered, is_one_of
from analysis.readers.tables.columns.evidence import MAIN_ROLES, Family, Field, Role
from analysis.readers.tables.columns.ratios import is_quotient
from analysis.readers.tables.columns.signs.inputs import is_given_to_the_run
from analysis.readers.tables.columns.signs.kinds import (
    RESULTS,
    STATISTICS,
    has_a_settings_name,
    is_aside,
    is_the_baseline,
    stem_of,
)
from analysis.readers.tables.columns.signs.settings import differs_between_sides
from analysis.readers.tables.sheet import have_one_magnitude
from analysis.readers.tables.values import CLOCK

_PEERS_APART = 5  # times; columns of one quantity are mostly closer than this


def may_count_per_second(field: Field, family: Family) -> bool:
    """`lookups_sec` could be the seconds that lookups took, or lookups each second."""
    is_plural = re.search(r"[a-z]{2}[^isu_]s_(s|sec)$", field.header.lower()) and not field.says("time")
    return bool(is_plural) and has_time_unit(field, family)


def has_time_unit(field: Field, family: Family) -> bool:
    """Its header or its cells give one."""
    return _may_be_measured(field, family) and (field.metric == "time" or field.unit == CLOCK)


def has_rate_unit(field: Field, family: Family) -> bool:
    """Its header or its cells give one."""
    return _may_be_measured(field, family) and field.metric == "rate"


def names_a_time(field: Field, family: Family) -> bool:
    """It has no unit, but a name such as `latency`. `step_time` is one, whereas `time_step` is a setting."""
    is_step = field.name.lower().endswith(("step", "steps")) and "per" not in field.name.lower()
    return _may_be_named_measure(field, family) and field.says("time") and not is_step


def names_a_rate(field: Field, family: Family) -> bool:
    """It has no unit, but a name such as `throughput`."""
    return _may_be_named_measure(field, family) and field.says("rate")


def is_statistic_or_run(field: Field, family: Family) -> bool:
    """`mean`, `std` or `run2`: alone, or after the name of another measure."""
    if not field.is_numeric or field.unit:
        return False
    stems = {"", *(stem_of(other.name) for other in family.having(*MAIN_ROLES))}
    is_statistic = field.says(*STATISTICS) and stem_of(field.name) in stems
    return is_statistic or is_numbered(field.name, "run")


def is_like_a_measure(field: Field, family: Family) -> bool:
    """The author's ratio sets it against a measure, or it is an average of the same magnitude as one with no unit."""
    if not field.is_numeric or field.unit or field.says(*RESULTS):
        return False
    own, measures = field.columns[0], [each.columns[0] for each in family.having(Role.TIME, Role.RATE)]
    pairs = [pair for other in measures for pair in ((own, other), (other, own))]
    if any(is_quotient(ratio.columns[0], *pair) for ratio in family.having(Role.RATIO) for pair in pairs):
        return True
    unitless = (other for other in measures if not other.unit)
    return field.says("mean", "median") and any(have_one_magnitude(own, other, _PEERS_APART) for other in unitless)


def holds_the_values(field: Field, family: Family) -> bool:
    """In a table with no time, rate or statistic, it is among the last columns of plain numbers."""
    has_statistics = any(each.says(*STATISTICS) and not stem_of(each.name) for each in family.having(Role.VALUE))
    if family.having(Role.TIME, Role.RATE) or has_statistics or is_given_to_the_run(field, family):
        return False
    return field in _value_fields(family)


def _may_be_measured(field: Field, family: Family) -> bool:
    is_named_result = field.header.startswith(f"{field.unit}_") and field.says("higher_is_better")  # as `ms_ssim` is
    return field.is_numeric and not (is_named_result or is_aside(field, family) or is_given_to_the_run(field, family))


def _may_be_named_measure(field: Field, family: Family) -> bool:
    is_other_quantity = field.unit == "%" or "%" in field.header or units.bytes_per(field.unit)
    return _may_be_measured(field, family) and not is_other_quantity and not field.says("number", "reading")


def _may_hold_values(field: Field, family: Family) -> bool:
    if field in family.decisions:
        return family.decisions[field].role == Role.VALUE
    is_first_of_several = not field.position and len(family.fields) > 1 and not family.having(Role.LABEL)
    return field.is_numeric and not (is_first_of_several or has_a_settings_name(field) or is_aside(field, family))


def _value_fields(family: Family) -> list[Field]:
    """From the first column that is surely a value to the last, with any like it on its left."""
    candidates = [each for each in family.fields if _may_hold_values(each, family)]
    plain = [each for each in candidates if not each.says(*RESULTS) and not each.unit]
    if not plain:  # a lone `score` is the value, but `accuracy` and `memory_mb` keep their names
        return [
            each for each in candidates if len(candidates) == 1 and not each.unit and not each.says("higher_is_better")
        ]
    if named := [each for each in plain if is_one_of(each.name, "value")]:
        return named
    first = next((at for at, each in enumerate(plain) if _is_surely_a_value(each, family)), len(plain) - 1)
    is_alone = first == len(plain) - 1 and not (plain[-1].says("value") or differs_between_sides(plain[-1], family))
    if is_alone and first and not family.is_swept(plain[first - 1]):  # a table by itself needs two columns to compare
        first -= 1
    while first and _is_peer(plain[first - 1], plain[first], family):
        first -= 1
    return plain[first:]


def _is_surely_a_value(field: Field, family: Family) -> bool:
    has_fractions = not field.is_whole and not family.is_swept(field)
    return (
        has_fractions or field.says("value") or is_the_baseline(field, family) or differs_between_sides(field, family)
    )


def _is_peer(field: Field, value: Field, family: Family) -> bool:
    return not family.is_swept(field) and have_one_magnitude(field.columns[0], value.columns[0], _PEERS_APART)
