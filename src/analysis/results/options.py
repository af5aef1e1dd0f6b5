"""What a user may ask of a result. The fields are the command's options."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those that every result takes."""

    metric: str | None = None
    filters: Sequence[str] = ()
    exclude: Sequence[str] = ()
    group_by: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    """Those of a comparison."""

    baseline: str | None = None
    candidates: Sequence[str] = ()
    names: Sequence[str] = ()
    higher_is_better: bool = False
    fail_if_slower: float | None = None
