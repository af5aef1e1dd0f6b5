"""What several tests ask of a field: whether it is a timing, an aside or the baseline."""

from analysis.model.vocabulary import is_one_of, without
from analysis.readers.tables.columns.evidence import Family, Field
from analysis.readers.tables.values import CLOCK

STATISTICS = ("mean", "median", "min", "max", "stddev", "percentile")
RESULTS = ("higher_is_better", "lower_is_better", "reading")


def is_aside(field: Field, family: Family) -> bool:
    """When or where a row was measured, or a remark on it."""
    if field.holds_dates or (is_one_of(field.header, "aside") and not (field.is_numeric and field.says("spread"))):
        return True
    if not field.is_numeric:
        return is_one_of(without(field.header, "time"), "moment")
    is_time_of_day = field.unit == CLOCK and field.header.lower() == "time" and has_other_timing(field, family)
    is_moment = is_one_of(without(field.name, "time"), "moment") and has_other_timing(field, family)
    return field.holds_epochs or is_time_of_day or is_moment


def is_the_baseline(field: Field, family: Family) -> bool:
    """`--baseline` names it."""
    return field.is_numeric and family.baseline.lower() in {field.header.lower(), field.name.lower()} - {""}


def stem_of(name: str) -> str:
    """What a measure's name says besides "time" and its statistic."""
    return without(name, "time", "rate", "value", *STATISTICS)


def is_timing(field: Field) -> bool:
    """Whether its unit or its name means a time or a rate."""
    return bool(field.metric) or field.unit == CLOCK or field.says("time", "rate")


def other_timings(field: Field, family: Family) -> list[Field]:
    """The times and rates beside it, less spreads and limits."""
    others = (other for other in family.fields if other is not field and other.is_numeric and is_timing(other))
    return [other for other in others if not other.says("spread", "stddev") and not is_one_of(other.name, "limit")]


def has_other_timing(field: Field, family: Family) -> bool:
    """Whether a time or a rate stands beside it."""
    return bool(other_timings(field, family))


def has_a_settings_name(field: Field) -> bool:
    """Whether it is named as a setting, and its values could have been chosen."""
    is_result = field.says("higher_is_better", "lower_is_better") or (field.says("reading") and not field.is_whole)
    could_be_set = field.is_whole or field.looks_chosen or bool(field.unit) or not field.position
    return field.is_numeric and field.says("setting") and could_be_set and not is_result and not is_timing(field)
