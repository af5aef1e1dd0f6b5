"""What notebooks use to read logs and show results: `from analysis import notebook as nb`. See docs/api.md."""

import json
import os
import pickle
from collections.abc import Iterable, Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display

from analysis.metrics.selection import Texts, as_list
from analysis.metrics.speedups import geomean
from analysis.model import Logs
from analysis.present import rich, shared_view, views
from analysis.present.blocks import Block, Chart, Format, Table, Text
from analysis.publish import environment, parameters
from analysis.readers.loading import load
from analysis.units import duration, percent, ratio, times_faster

__all__ = [
    "answer", "caution", "chart", "check_parameters", "duration", "evidence", "findings", "geomean", "lead", "notes",
    "percent", "ratio", "read", "say", "sources", "table", "times_faster",
]  # fmt: skip


def check_parameters() -> None:
    """Fail on a misspelt parameter, about which papermill itself only warns. Call it right after the parameters."""
    cells = shell.user_ns["In"] if (shell := get_ipython()) else []
    if len(cells) > 3 and cells[-2].startswith("# Parameters\n"):
        parameters.check_names(parameters.defaults(cells[-2]), parameters.defaults(cells[-3]))


def read(paths: Texts, *, folder: str | None = None, rules: str | None = None, unit: str | None = None) -> Logs:
    """`load`, for a notebook that may run from anywhere: relative paths start in `folder`, or here, or further up."""
    names = as_list(paths)
    if handed_over := os.environ.get(environment.PARSED_LOGS):
        return pickle.loads(Path(handed_over).read_bytes())[tuple(names)]
    here, caller = Path.cwd(), json.loads(os.environ.get(environment.CALLER, "{}"))
    typed = any(
        value in (names, *names) or (isinstance(value, list) and paths in value) for value in caller.get("values", ())
    )
    starts = [Path(start) for start in (folder, typed and caller["folder"]) if start]
    starts = [start for start in (*starts, here, *here.parents) if all((start / name).exists() for name in names)]
    with chdir(starts[0] if starts else here):
        logs = load(*names, rules=rules)
    return logs.assume_unit(unit) if unit else logs


def lead(*sentences: str) -> None:
    """The answer. A site's index repeats it."""
    _show([Text(" ".join(sentences).strip(), "lead")])


def say(*sentences: str) -> None:
    _show([Text(" ".join(sentences))])


def caution(*sentences: str) -> None:
    _show([Text(" ".join(sentences), "caution")])


def table(
    name: str,
    frame: pd.DataFrame,
    caption: str = "",
    *,
    top: int = 10,
    columns: list[str] | None = None,
    formats: Mapping[str, Format] | None = None,
) -> None:
    """A table that sorts, folds after `top` rows, and downloads as `name`.csv."""
    _show([Table(name, frame, caption, top, columns, formats or {})])


def chart(kind: str, title: str, data: pd.DataFrame, **options: Any) -> None:
    """One of bars, stacked, waterfall, ratios, scatter and grid."""
    _show([Chart(kind, title, data, options)])


def answer(result: views.Result) -> None:
    """The headline, its doubts and one figure."""
    _show(views.view_of(result).answer(result))


def findings(result: views.Result, top: int = 4, *, heading: bool = True) -> None:
    blocks = views.view_of(result).findings(result, top)
    _show(block for block in blocks if heading or block.tone != "heading")


def evidence(result: views.Result, top: int = 10) -> None:
    """The figures and tables behind the answer."""
    _show(views.view_of(result).evidence(result, top))


def notes(*results: views.Result | Logs) -> None:
    found = [note for each in results for note in (each.notes if isinstance(each, Logs) else views.notes_of(each))]
    _show(shared_view.note_blocks(found, 12, on_page=True))


def sources(*results: views.Result | Logs) -> None:
    """The files that were read, with their checksums."""
    files = pd.concat([result.sources for result in results]).drop_duplicates()
    _show([Text("Sources", "heading"), shared_view.source_table(files)])


def _show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        data, metadata = rich.output(block)
        display(data, metadata=metadata, raw=True)
