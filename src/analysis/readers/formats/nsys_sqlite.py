"""The SQLite export of Nsight Systems. Only activity tables are read: the rest holds the environment and output."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from tempfile import NamedTemporaryFile

import pandas as pd

from analysis.readers.files import LogFile
from analysis.readers.found import Entry, Found, Section

_COPY_NAME = """'[CUDA ' || CASE copyKind WHEN 1 THEN 'memcpy HtoD' WHEN 2 THEN 'memcpy DtoH' WHEN 8 THEN 'memcpy DtoD'
    WHEN 10 THEN 'memcpy PtoP' WHEN 11 THEN 'Unified Memory memcpy HtoD' WHEN 12 THEN 'Unified Memory memcpy DtoH'
    WHEN 13 THEN 'Unified Memory memcpy DtoD' ELSE 'memcpy' END || ']'"""
_ACTIVITIES = {  # table: kind, and the name or its id in StringIds
    "CUPTI_ACTIVITY_KIND_KERNEL": ("kernel", "demangledName"),
    "CUPTI_ACTIVITY_KIND_MEMCPY": ("copy", _COPY_NAME),
    "CUPTI_ACTIVITY_KIND_MEMSET": ("copy", "'[CUDA memset]'"),
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": ("graph", "'CUDA graph ' || graphId"),
}
_HOST_CALLS = """SELECT value, count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_RUNTIME
    JOIN StringIds ON id = nameId GROUP BY value"""


def read(file: LogFile, found: Found) -> bool:
    if not file.first_bytes.startswith(b"SQLite format 3\0"):
        return False
    try:
        with _connect(file) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            if "StringIds" not in tables:
                found.note("This database is no Nsight Systems export. Use the profiler's CSV or text output.")
            elif section := _section(database, tables, found):
                found.sections.append(section)
            else:
                found.note("This export has no kernel, copy or memset table. Profile with --trace=cuda.")
    except (sqlite3.Error, pd.errors.DatabaseError, ValueError, TypeError):
        raise file.error("the database is cut off or damaged. Export it again with nsys export -t sqlite.") from None
    return True


@contextmanager
def _connect(file: LogFile) -> Iterator[sqlite3.Connection]:
    with NamedTemporaryFile(suffix=".sqlite") as unpacked:
        if file.is_packed:
            unpacked.writelines(file.byte_blocks())
            unpacked.flush()
        uri = f"file:{unpacked.name}" if file.is_packed else file.path.as_uri()
        with closing(sqlite3.connect(f"{uri}?mode=ro&immutable=1", uri=True)) as database:
            yield database


def _section(database: sqlite3.Connection, tables: set[str], found: Found) -> Section | None:
    section = Section("Nsight Systems", found.source, 0, "sqlite")
    if "CUPTI_ACTIVITY_KIND_RUNTIME" in tables:
        rows = database.execute(_HOST_CALLS)
        section.entries = [Entry(str(name), "host", calls, (ns or 0) * 1e-9, None) for name, calls, ns in rows]
    if "TARGET_INFO_GPU" in tables:
        gpus = pd.read_sql("SELECT * FROM TARGET_INFO_GPU", database)
        ids = gpus.filter(["cuDevice", "deviceId", "id"])
        if "name" in gpus and len(ids.columns):
            section.gpus = dict(zip(ids.iloc[:, 0].astype(str), gpus["name"].astype(str), strict=True))
    parts = [_events(database, table, *how) for table, how in _ACTIVITIES.items() if table in tables]
    if not any(len(part) for part in parts):
        return None
    events = pd.concat(parts, ignore_index=True).astype(dict.fromkeys(["name", "kind", "device"], "category"))
    possible = events["time_s"] >= 0
    if not possible.all():
        found.note(f"Skipped {(~possible).sum():,} GPU events that lack a duration.", doubt=True)
    section.events = events[possible].assign(line=float("nan"))
    return section if possible.any() else None


def _events(database: sqlite3.Connection, table: str, kind: str, name: str) -> pd.DataFrame:
    columns = f"{name} AS name, deviceId AS device, start * 1e-9 AS start_s, (end - start) * 1e-9 AS time_s"
    events = pd.read_sql(f"SELECT {columns} FROM {table}", database, dtype={"start_s": float, "time_s": float})
    if kind == "kernel":
        names = dict(database.execute(f"SELECT id, value FROM StringIds WHERE id IN (SELECT {name} FROM {table})"))
        events["name"] = events["name"].map(names)
    return events.assign(
        kind=kind, name=events["name"].fillna("(unnamed)").astype(str), device=events["device"].map(str)
    )
