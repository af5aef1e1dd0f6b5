"""The SQLite export of Nsight Systems. Only activity tables are read: the rest holds the environment and output."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from tempfile import NamedTemporaryFile

import pandas as pd

from analysis.readers.files import LogFile
from analysis.readers.reading import Reading, Section

_COPY_NAME = """'[CUDA ' || CASE copyKind WHEN 1 THEN 'memcpy HtoD' WHEN 2 THEN 'memcpy DtoH' WHEN 8 THEN 'memcpy DtoD'
    WHEN 10 THEN 'memcpy PtoP' WHEN 11 THEN 'Unified Memory memcpy HtoD' WHEN 12 THEN 'Unified Memory memcpy DtoH'
    WHEN 13 THEN 'Unified Memory memcpy DtoD' ELSE 'memcpy' END || ']'"""
_ACTIVITIES = {  # table: kind, and the name or its id in StringIds
    "CUPTI_ACTIVITY_KIND_KERNEL": ("kernel", "demangledName"),
    "CUPTI_ACTIVITY_KIND_MEMCPY": ("copy", _COPY_NAME),
    "CUPTI_ACTIVITY_KIND_MEMSET": ("copy", "'[CUDA memset]'"),
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": ("graph", "'CUDA graph ' || graphId"),
}
_TIMES = "start * 1e-9 AS start_s, (end - start) * 1e-9 AS time_s"


def read(file: LogFile) -> list[Reading]:
    """A file that is a database. Raises if it is damaged."""
    if not file.first_bytes.startswith(b"SQLite format 3\0"):
        return []
    try:
        with _connect(file) as database:
            return [_read(database, file.name)]
    except (sqlite3.Error, pd.errors.DatabaseError, ValueError, TypeError):
        raise file.error("the database is cut off or damaged. Export it again with nsys export -t sqlite.") from None


@contextmanager
def _connect(file: LogFile) -> Iterator[sqlite3.Connection]:
    with NamedTemporaryFile(suffix=".sqlite") as unpacked:
        if file.is_packed:
            unpacked.writelines(file.byte_blocks())
            unpacked.flush()
        uri = f"file:{unpacked.name}" if file.is_packed else file.path.as_uri()
        with closing(sqlite3.connect(f"{uri}?mode=ro&immutable=1", uri=True)) as database:
            yield database


def _read(database: sqlite3.Connection, source: str) -> Reading:
    reading = Reading(source)
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if "StringIds" not in tables:
        reading.note("This database is no Nsight Systems export. Use the profiler's CSV or text output.")
        return reading
    events = _events(database, tables, reading)
    if events.empty:
        reading.note("This export has no kernel, copy or memset table. Profile with --trace=cuda.")
        return reading
    section = Section("Nsight Systems", source, 0, "sqlite", events=events)
    if "CUPTI_ACTIVITY_KIND_RUNTIME" in tables:
        section.calls = _calls(database)
    if "TARGET_INFO_GPU" in tables:
        section.gpus = _gpus(database)
    reading.sections.append(section)
    return reading


def _events(database: sqlite3.Connection, tables: set[str], reading: Reading) -> pd.DataFrame:
    parts = [_activity(database, table, *how) for table, how in _ACTIVITIES.items() if table in tables]
    if not parts:
        return pd.DataFrame()
    events = pd.concat(parts, ignore_index=True).astype(dict.fromkeys(["name", "kind", "device"], "category"))
    possible = events["time_s"] >= 0
    if not possible.all():
        reading.note(f"Skipped {(~possible).sum():,} GPU events that lack a duration.", doubt=True)
    return events[possible].assign(line=float("nan"))


def _activity(database: sqlite3.Connection, table: str, kind: str, name: str) -> pd.DataFrame:
    events = _select(database, table, f"{name} AS name, deviceId AS device")
    if kind == "kernel":
        events["name"] = events["name"].map(_strings(database, table, name))
    names = events["name"].fillna("(unnamed)").astype(str)
    return events.assign(kind=kind, name=names, device=events["device"].map(str))


def _calls(database: sqlite3.Connection) -> pd.DataFrame:
    table = "CUPTI_ACTIVITY_KIND_RUNTIME"
    calls = _select(database, table, f"nameId AS name, {_or_null(database, table, 'globalTid')} AS thread")
    names = calls["name"].map(_strings(database, table, "nameId")).astype("category")
    return calls.assign(name=names, thread=calls["thread"].fillna(0))


def _gpus(database: sqlite3.Connection) -> dict[str, str]:
    gpus = pd.read_sql("SELECT * FROM TARGET_INFO_GPU", database)
    ids = gpus.filter(["cuDevice", "deviceId", "id"])
    if "name" not in gpus or ids.columns.empty:
        return {}
    return dict(zip(ids.iloc[:, 0].astype(str), gpus["name"].astype(str), strict=True))


def _select(database: sqlite3.Connection, table: str, columns: str) -> pd.DataFrame:
    """These columns, with each row's times and correlation."""
    query = f"SELECT {columns}, {_TIMES}, {_or_null(database, table, 'correlationId')} AS correlation FROM {table}"
    return pd.read_sql(query, database, dtype=dict.fromkeys(["start_s", "time_s", "correlation"], float))


def _strings(database: sqlite3.Connection, table: str, column: str) -> dict[int, str]:
    """Only the strings that this column refers to."""
    return dict(database.execute(f"SELECT id, value FROM StringIds WHERE id IN (SELECT {column} FROM {table})"))


def _or_null(database: sqlite3.Connection, table: str, column: str) -> str:
    """Columns come and go between versions."""
    present = database.execute("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", (table, column)).fetchone()
    return column if present else "NULL"
