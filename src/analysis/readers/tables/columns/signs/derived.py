"""Columns that were computed from others."""

from itertools import permutations

from analysis.model.vocabulary import without
from analysis.readers.tables.columns.evidence import Family, Field
from analysis.readers.tables.columns.ratios import is_quotient
from analysis.readers.tables.columns.signs.kinds import is_the_baseline, stem_of
from analysis.readers.tables.sheet import TIMES_SIGNS
from analysis.readers.tables.values import names_a_measure

_ROWS_FOR_A_PATTERN = 3  # fewer can agree by chance
_MOST_MEASURES = 12  # bounds the search for a quotient


def is_ratio(field: Field, family: Family) -> bool:
    """Its name or its cells say so, or it is one column over another."""
    others = [other for other in family.undecided() if other.is_numeric and other is not field]
    if not field.is_numeric or field.metric or not field.position or not others:
        return False
    if field.unit in TIMES_SIGNS or (field.says("ratio") and not family.is_swept(field)):
        return True
    if field.unit or field.is_whole or field.says("time", "rate", "setting"):
        return False
    is_named_quotient = "/" in field.header and any(other.name and other.name in field.header for other in others)
    earlier = [other for other in others if other.position < field.position and not other.says("setting")]
    pairs = permutations(earlier[:_MOST_MEASURES], 2)
    return is_named_quotient or (
        len(set(field.numbers)) >= _ROWS_FOR_A_PATTERN
        and any(is_quotient(field.columns[0], top.columns[0], bottom.columns[0]) for top, bottom in pairs)
    )


def is_difference(field: Field, family: Family) -> bool:
    """Its name says so, and there are two columns that it could compare."""
    others = [other for other in family.undecided() if other.is_numeric and not other.says("difference", "setting")]
    return field.is_numeric and field.says("difference") and len(others) > (0 if field.says("saving") else 1)


def is_spread(field: Field, family: Family) -> bool:
    """It is named as an error or interval of another column. A standard deviation is a statistic instead."""
    words = ("spread", "error") if field.metric or field.says("time", "rate") else ("spread",)
    if not field.is_numeric or is_the_baseline(field, family):
        return False
    if not (field.says(*words) or field.name in ("±", "+/-")) or field.says("percentile"):
        return False
    stem = without(field.name, *words, "time", "rate").strip("±+/%0123456789 _")
    centres = [other for other in family.fields if other.is_numeric and not other.says(*words) and other is not field]
    centres = [other for other in centres if names_a_measure(other.header) or other.metric]
    has_centre = [stem_of(other.name).lower() == stem.lower() for other in centres]
    if field.says("stddev"):  # as in `std_err`
        return bool(centres)
    # Beside `conv_ms` and `pool_ms`, a bare `range_ms` is one more operation.
    is_among_series = not stem and len({stem_of(other.name) for other in centres}) > 1 and not any(has_centre)
    return not is_among_series and (any(has_centre) or (not stem and bool(centres)))
