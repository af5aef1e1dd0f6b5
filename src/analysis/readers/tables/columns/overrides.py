"""What `--column NAME=ROLE[:UNIT]` says."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.model import units
from analysis.model.errors import InputError
from analysis.readers.tables.columns.evidence import Field, Role

_ROLES = (Role.LABEL, Role.REPEAT, Role.IGNORE, Role.TIME, Role.RATE, Role.VALUE)


class Override(NamedTuple):
    """The role, and perhaps the unit, that the user gives a column. `name` is in lower case."""

    name: str
    role: Role
    unit: str = ""

    def fits(self, field: Field) -> bool:
        """Whether it names this field, with or without its unit."""
        return any(self.name in (column.header.lower(), column.name.lower()) for column in field.columns)


def parse_overrides(texts: Iterable[str]) -> list[Override]:
    """Raises on one that is not in that form, or whose unit does not suit its role."""
    return [_parse(text) for text in texts]


def _parse(text: str) -> Override:
    name, equals, meaning = text.rpartition("=")
    role, _, unit = (part.strip() for part in meaning.partition(":"))
    if not equals or role.lower() not in _ROLES:
        raise InputError(f"--column {text!r} is not NAME=ROLE. The roles are {', '.join(_ROLES)}.")
    override = Override(name.strip().lower(), Role(role.lower()), unit)
    if unit and override.role != Role.VALUE and units.metric_of(unit) != override.role:
        raise InputError(
            f"--column {text!r}: {unit!r} is no unit of a {role}. Write it as wall=time:ms or bw=rate:GB/s."
        )
    return override
