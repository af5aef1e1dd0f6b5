"""What notebooks use to read logs and show results: `from analysis import notebook as nb`. See docs/api.md."""

from collections.abc import Iterable, Mapping
from contextlib import chdir
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display

from analysis.api import Texts
from analysis.metrics.compare.speedups import geomean
from analysis.model.logs import Logs
from analysis.model.wording import as_list, duration, percent, ratio, times_faster
from analysis.present import charts
from analysis.present.blocks import Block, Format, Table, Text
from analysis.present.renderers.notebook import output
from analysis.present.views.notes import note_blocks, source_blocks
from analysis.present.views.report import Result, notes_of, view_of
from analysis.publish import environment, parameters
from analysis.readers.load import load

__all__ = [
    "answer", "caution", "chart", "check_parameters", "duration", "evidence", "findings", "geomean", "lead", "notes",
    "percent", "ratio", "read", "say", "sources", "table", "times_faster",
]  # fmt: skip


def check_parameters() -> None:
    """Fail on a misspelt parameter, about which papermill itself only warns. Call it right after the parameters."""
    cells = shell.user_ns["In"] if (shell := get_ipython()) else []
    if len(cells) > 3 and cells[-2].startswith("# Parameters\n"):
        parameters.check_names(parameters.defaults(cells[-2]), parameters.defaults(cells[-3]))


def read(
    paths: Texts, *, folder: str | None = None, rules: str | None = None, unit: str | None = None, columns: Texts = ()
) -> Logs:
    """`load`, for a notebook that may run from anywhere: relative paths start in `folder`, or here, or further up."""
    names = as_list(paths)
    if (logs := environment.handed_over(names)) is not None:
        return logs
    here = Path.cwd()
    starts = [Path(start) for start in (folder, environment.caller_folder(names)) if start] + [here, *here.parents]
    start = next((start for start in starts if all((start / name).exists() for name in names)), here)
    with chdir(start):
        logs = load(*names, rules=rules, columns=columns)
    return logs.assume_unit(unit) if unit else logs


def lead(*sentences: str) -> None:
    """The answer. A site's index repeats it."""
    _show([Text(" ".join(sentences).strip(), "lead")])


def say(*sentences: str) -> None:
    """A paragraph."""
    _show([Text(" ".join(sentences))])


def caution(*sentences: str) -> None:
    """A warning."""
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
    _show([charts.KINDS[kind](title, data, **options)])


def answer(result: Result) -> None:
    """The headline, its doubts and one figure."""
    _show(view_of(result).answer(result))


def findings(result: Result, top: int = 4, *, heading: bool = True) -> None:
    """What the result means, most time at stake first."""
    blocks = view_of(result).findings(result, top)
    _show(block for block in blocks if heading or not (isinstance(block, Text) and block.tone == "heading"))


def evidence(result: Result, top: int = 10) -> None:
    """The figures and tables behind the answer."""
    _show(view_of(result).evidence(result, top))


def notes(*results: Result | Logs) -> None:
    """What was skipped, assumed or suspect."""
    found = [each.notes if isinstance(each, Logs) else notes_of(each) for each in results]
    _show(note_blocks(chain(*found), 12, on_page=True))


def sources(*results: Result | Logs) -> None:
    """The files that were read, with their checksums."""
    files = pd.concat([result.sources for result in results]).drop_duplicates()
    _show(source_blocks(files))


def _show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        data, metadata = output(block, environment.is_for_page())
        display(data, metadata=metadata, raw=True)
