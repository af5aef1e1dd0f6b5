"""The columns that a history needs as labels, though a comparison would pool the rows that differ in them."""

import re
from collections.abc import Sequence

from analysis.model.vocabulary import is_one_of, without
from analysis.readers.tables.columns.evidence import Field, Role, families
from analysis.readers.tables.columns.overrides import Override
from analysis.readers.tables.sheet import Sheet

_PYTHON = re.compile(r"[23]\.\d\d?")


def run_columns(sheets: Sequence[Sheet], given: Sequence[Override], order: str | None = None) -> list[Override]:
    """Keep each row's date, commit, machine and `order`, unless the `given` overrides say otherwise."""
    kept, ordering = [], Override((order or "").lower(), Role.LABEL)
    for family in families([sheets]):
        stamps = [field for field in family.fields if _is_date(field) or _is_named(field, "commit")]
        if not stamps and len(family.sheets) == 1:  # in a folder, `run` counts the repeats within each file
            stamps = [field for field in family.fields if _is_named(field, "build") and not field.unit]
        kept += [*stamps, *(field for field in family.fields if _is_named(field, "machine") or _is_version(field))]
        kept += filter(ordering.fits, family.fields if order else [])
    free = [field for field in kept if not any(override.fits(field) for override in given)]
    return [Override(name, Role.LABEL) for name in dict.fromkeys(field.header.lower() for field in free)]


def _is_named(field: Field, words: str) -> bool:
    return is_one_of(without(field.header, "number"), words)


def _is_version(field: Field) -> bool:
    """`3.12` would pass for a measured number."""
    header = field.header.lower()
    return header.endswith("version") or (header == "python" and all(map(_PYTHON.fullmatch, field.sample)))


def _is_date(field: Field) -> bool:
    if field.holds_dates or is_one_of(field.header, "date"):
        return True
    if not field.is_numeric:
        return is_one_of(without(field.header, "time"), "moment")
    return field.holds_epochs
