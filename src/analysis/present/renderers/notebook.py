"""Blocks as notebook outputs.

nbval skips images and sees only what pandas would print, so each `text/plain` form ends in a digest of all its data.
"""

import base64
import hashlib
import re
from typing import Any, NamedTuple

import pandas as pd

from analysis.present.blocks import Block, Table, Text, for_readers
from analysis.present.charts import Chart
from analysis.present.renderers import html, plain

FOR_PAGE = "benchbook_page"  # the key of metadata that publishing takes out of the notebook again
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.]+$)|[\t\r]")
_FIGURE_WIDTH = 680  # pixels


class Output(NamedTuple):
    """What a notebook displays, by MIME type."""

    data: dict[str, str]
    metadata: dict[str, Any]


def output(block: Block, for_page: bool = False) -> Output:
    """A block as a notebook keeps it. `for_page` adds the forms that only a page and its files need."""
    if isinstance(block, Text):
        data = {"text/html": html.paragraph(block), "text/plain": f"{block.title} {block.text}".strip()}
        return Output(data, {"benchbook": {"tone": block.tone}})
    return _table(block) if isinstance(block, Table) else _chart(block, for_page)


def _table(table: Table) -> Output:
    csv = _to_csv(table.frame)
    text = f"{plain.terminal([table])}\n{_digest(table.frame, csv)}"
    metadata = {"benchbook": {"csv": re.sub(r"[^\w-]+", "-", table.name)}}
    return Output({"text/html": html.table(table), "text/csv": csv, "text/plain": text}, metadata)


def _chart(chart: Chart, for_page: bool) -> Output:
    from analysis.present.renderers.figures.draw import images

    text = f"Figure: {chart.title}\n{_digest(chart.data, _to_csv(for_readers(chart.data)))}"
    metadata = {"image/png": {"width": _FIGURE_WIDTH, "alt": f"{chart.noun}: {chart.title}"}}
    files = images(chart, ["png", "svg", "pdf"] if for_page else ["png"])
    encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
    data = {"image/png": encoded.pop("png"), "text/plain": text}
    return Output(data, metadata | {FOR_PAGE: encoded} if for_page else metadata)


def _to_csv(frame: pd.DataFrame) -> str:
    texts = {column: frame[column].map(_inert) for column in frame if frame[column].dtype.kind == "O"}
    safe = frame.assign(**texts).rename(columns=_inert)
    return safe.to_csv(index=False, float_format="%.12g", lineterminator="\n").encode(errors="replace").decode()


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _digest(frame: pd.DataFrame, csv: str) -> str:
    return f"[{len(frame):,} rows, digest {hashlib.sha256(csv.encode()).hexdigest()[:16]}]"
