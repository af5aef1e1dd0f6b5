"""The pieces of a report. Their text is plain; each renderer escapes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from analysis import units
from analysis.errors import InputError

Format = Callable[[float], str]
_RATIO_WORDS = {"speedup", "geomean", "total", "worst", "best", "low", "high", "ratio"}


@dataclass
class Text:
    text: str
    tone: Literal["heading", "lead", "plain", "caution", "aside"] = "plain"
    title: str = ""  # set in bold before the text


@dataclass
class Table:
    """Columns are formatted by their names (see `format_for`), or by `formats`."""

    name: str  # of its CSV file
    frame: pd.DataFrame
    caption: str = ""
    top: int = 10  # the rows shown before it folds
    columns: list[str] | None = None  # those shown; the CSV has all
    formats: Mapping[str, Format] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"A table must show at least one row, not {self.top}.")

    def cells(self, rows: int) -> pd.DataFrame:
        """The first rows as text, under their column names. `short_name` stands in for `name`."""
        frame = self.frame.head(rows)
        shown = self.columns or [column for column in frame if column != "short_name"]
        source = {column: "short_name" if column == "name" and "short_name" in frame else column for column in shown}
        return pd.DataFrame({column: [self._cell(column, v) for v in frame[source[column]]] for column in shown})

    def is_numeric(self, column: str) -> bool:
        return self.frame[column].dtype.kind in "fiu"

    def heading(self, column: str) -> str:
        if self.frame[column].dtype.kind not in "fiub":
            return column
        return column.removesuffix("_s").removesuffix("_bytes").replace("_", " ").replace("gpu", "GPU")

    def _cell(self, column: str, value: Any) -> str:
        if pd.isna(value):
            return "–"
        if self.frame[column].dtype.kind == "b":
            return "yes" if value else "no"
        return self.formats.get(column, format_for(column))(value) if self.is_numeric(column) else str(value)


@dataclass
class Chart:
    """Drawn only when a notebook shows it, so that terminal output needs no plotting library."""

    kind: str  # a function in `charts`
    title: str
    data: pd.DataFrame
    options: dict[str, Any] = field(default_factory=dict)


Block = Text | Table | Chart


def format_for(column: str) -> Format:
    words = set(column.lower().replace(" ", "_").split("_"))
    if column == "delta_s":
        return lambda seconds: f"{'+' if seconds > 0 else ''}{units.duration(seconds)}"
    if column.endswith(("_s", "_bytes")):
        return units.duration if column.endswith("_s") else units.size
    if words & {"share", "overlap", "gap"}:
        return units.percent
    if words & _RATIO_WORDS:
        return lambda ratio: f"{ratio:,.3f}×"
    if column == "p_value":
        return lambda p: f"{p:.2g}"
    return (lambda line: f"{line:.0f}") if column == "line" else lambda value: units.quantity(value, "")


def shorten(text: str, width: int) -> str:
    """One printable line. Names differ at both ends, so the middle goes."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
