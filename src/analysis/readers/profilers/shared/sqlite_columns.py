"""Read the tables of an Nsight Systems export into arrays, without holding their rows as Python objects."""

import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

Coder = Callable[[list[Any]], Any]  # from distinct values to the numbers that stand for them
_ROWS_AT_ONCE = 1 << 14


class Database:
    """Tables and columns come and go between versions, so ask before you use one."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """The whole of a small result."""
        return self._connection.execute(query, parameters).fetchall()

    def count(self, table: str) -> int:
        """Its number of rows, which is 0 if there is no such table."""
        return self.rows(f"SELECT COUNT(*) FROM {table}")[0][0] if table in self.tables else 0

    def has(self, table: str, column: str) -> bool:
        """False as well if there is no such table."""
        return bool(self.rows("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", table, column))

    def column_or_null(self, table: str, column: str) -> str:
        """For use in a query."""
        return column if self.has(table, column) else "NULL"

    def text(self, name: object) -> str:
        """A name that is given as text, or by its id in StringIds."""
        if isinstance(name, str):
            return name
        found = self.rows("SELECT value FROM StringIds WHERE id = ?", name)
        return str(found[0][0]) if found else "(unnamed)"

    def columns(self, query: str, coders: Mapping[str, Coder], most_rows: int) -> dict[str, np.ndarray]:
        """A result of any size, by column. Those without a coder are floats, with NaN for NULL."""
        cursor, filled = self._connection.execute(query), 0
        names = [name for name, *_ in cursor.description]
        columns = {name: np.empty(most_rows, np.int32 if name in coders else float) for name in names}
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            for name, values in zip(names, np.array(rows, object).T, strict=True):
                columns[name][filled : filled + len(rows)] = _coded(values, coders[name]) if name in coders else values
            filled += len(rows)
        return {name: column[:filled] for name, column in columns.items()}


def narrowed(codes: np.ndarray) -> np.ndarray:
    """In the smallest signed type that holds them."""
    return codes.astype(np.min_scalar_type(-1 - codes.max(initial=0)))


def _coded(values: np.ndarray, coder: Coder) -> np.ndarray:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.asarray(coder(distinct.tolist()))[codes]
