"""Times and rates that were given to a run, and not measured in it."""

import math

from analysis.model.vocabulary import is_one_of
from analysis.readers.tables.columns.evidence import Family, Field
from analysis.readers.tables.columns.signs.kinds import has_other_timing, is_the_baseline, is_timing, other_timings

_STEADY, _MOVED = 1.02, 1.1  # times, from the least value to the greatest


def is_given_to_the_run(field: Field, family: Family) -> bool:
    """A time or rate that was a limit or an input, not a measurement."""
    if not (field.is_numeric and is_timing(field)) or is_the_baseline(field, family):
        return False
    if _is_a_clock_speed(field, family) or _is_a_fixed_duration(field, family):
        return True
    if field.says("limit") and not field.says("time", "rate") and not has_other_timing(field, family):
        return is_one_of(field.name, "limit") and len(field.numbers) == 1  # as in a configuration file
    if not has_other_timing(field, family):
        return False
    recurrence = family.recurrence(field)
    if field.says("limit") and "wall" not in field.name.lower():
        return recurrence == 1 or field.looks_chosen
    if recurrence is None:
        return field.says("input") and _is_chosen_sweep(field, family)
    others_differ = any(not family.is_same_on_both_sides(other) for other in other_timings(field, family))
    return recurrence == 1 and others_differ and (field.says("input") or _is_chosen_sweep(field, family))


def _is_a_clock_speed(field: Field, family: Family) -> bool:
    has_others = any(other.is_numeric and other is not field for other in family.fields)
    return has_others and field.says("limit") and field.unit.lower().endswith("hz")


def _is_a_fixed_duration(field: Field, family: Family) -> bool:
    """A load test runs for a set time, so its duration hardly varies while its rate does."""

    def reach(numbers: list[float]) -> float:
        return max(numbers) / min(numbers) if numbers and min(numbers) > 0 else math.inf

    is_duration = is_one_of(field.name, "time") and not field.name.lower().startswith("latenc")
    has_evidence = len(field.numbers) > 2 or field.says("input")
    rates = [other for other in other_timings(field, family) if other.metric == "rate" or other.says("rate")]
    return (
        is_duration
        and has_evidence
        and reach(field.numbers) < _STEADY
        and any(reach(rate.numbers) > _MOVED for rate in rates)
    )


def _is_chosen_sweep(field: Field, family: Family) -> bool:
    """Before the settings are known, only a repeated value shows a sweep."""
    is_repeated = all(len(set(column.texts)) < len(column.texts) for column in field.columns)
    return is_repeated and field.looks_chosen and family.is_swept(field)
