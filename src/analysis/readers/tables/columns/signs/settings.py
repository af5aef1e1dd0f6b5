"""Of the other numbers, which are settings that name cases, and which are results."""

from analysis.readers.tables.columns.evidence import MAIN_ROLES, Family, Field, Role
from analysis.readers.tables.columns.signs.inputs import is_given_to_the_run
from analysis.readers.tables.columns.signs.kinds import RESULTS, has_a_settings_name, is_aside

_MOSTLY_RECURS = 0.5  # of a setting's values; a side may have run a few more or fewer
_SWEEP_RANGE = 2  # times, from its least value to its greatest; a reading drifts less


def names_a_setting(field: Field, family: Family) -> bool:
    """A name such as `batch`, unless the sides never agree on a value that tells no rows apart."""
    return has_a_settings_name(field) and not _changed_between_sides(field, family)


def names_a_changed_setting(field: Field, family: Family) -> bool:
    """A name such as `size`, with values on which the sides do not agree."""
    return has_a_settings_name(field) and _changed_between_sides(field, family)


def is_swept(field: Field, family: Family) -> bool:
    """It takes the same values, equally often, for several cases."""
    return family.is_swept(field)


def is_unneeded_aside(field: Field, family: Family) -> bool:
    """A date, remark or input that does not tell rows apart in the same way on both sides."""
    if not (is_aside(field, family) or is_given_to_the_run(field, family)):
        return False
    if not family.tells_rows_apart(field):
        return True
    recurrence = family.recurrence(field)
    if recurrence is None:
        return is_aside(field, family)
    return recurrence < _MOSTLY_RECURS or (is_aside(field, family) and not family.is_same_on_both_sides(field))


def names_a_result(field: Field, family: Family) -> bool:
    """A name such as `accuracy` or `memory`, or a percentage; but a `count` of 10, 100 and 1,000 may be a setting."""
    if not field.is_numeric or not (field.says(*RESULTS) or field.unit == "%" or "%" in field.header):
        return False
    is_wide = max(field.numbers, default=0) >= _SWEEP_RANGE * min(field.numbers, default=1)
    is_like_a_sweep = field.looks_chosen and (is_wide or family.is_same_on_both_sides(field))
    return not (is_like_a_sweep and family.recurrence(field) in (None, 1) and family.tells_rows_apart(field))


def recurs_on_both_sides(field: Field, family: Family) -> bool:
    """It tells rows apart, and the sides mostly have the same values."""
    return family.tells_rows_apart(field) and (family.recurrence(field) or 0) >= _MOSTLY_RECURS


def may_be_a_changed_sweep(field: Field, family: Family) -> bool:
    """It tells rows apart by round values that the sides do not share."""
    return field.looks_chosen and family.recurrence(field) is not None and family.tells_rows_apart(field)


def differs_between_sides(field: Field, family: Family) -> bool:
    """A case has other values on each side."""
    return family.recurrence(field) is not None and not family.is_same_on_both_sides(field)


def varies_between_counted_runs(field: Field, family: Family) -> bool:
    """It differs between rows that a counter already marks as runs of one case."""
    return field.is_numeric and family.has_counted_runs() and family.tells_rows_apart(field)


def is_the_only_setting(field: Field, family: Family) -> bool:
    """Nothing else names a case, and its values are round or come first."""
    is_plausible = field.looks_chosen or (stands_left(field, family) and _is_in_order(field))
    return not family.having(Role.LABEL) and is_plausible and family.tells_rows_apart(field)


def may_be_a_setting(field: Field, family: Family) -> bool:
    """Rows differ in it and in no label, and it may be a setting by its values or its place."""
    return family.tells_rows_apart(field) and (field.looks_chosen or stands_left(field, family))


def stands_left(field: Field, family: Family) -> bool:
    """Settings come before the measures, and are not fractions with many digits."""
    is_left = all(field.position < measure.position for measure in family.having(*MAIN_ROLES))
    return is_left and (field.is_whole or field.looks_chosen or not field.position)


def _is_in_order(field: Field) -> bool:
    numbers = [cell.value for cell in field.columns[0].cells if cell]
    return sorted(numbers) in (numbers, numbers[::-1])


def _changed_between_sides(field: Field, family: Family) -> bool:
    """One value for each side is left to the matching of cases, which says that it differs."""
    recurrence = family.recurrence(field)
    if recurrence is None or recurrence >= _MOSTLY_RECURS or len(set(field.labels)) <= len(set(family.sides)):
        return False
    return bool(family.having(Role.LABEL)) and not (family.tells_rows_apart(field) and field.looks_chosen)
