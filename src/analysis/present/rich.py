"""Blocks as notebook outputs.

nbval skips images and sees only what pandas would print, so each `text/plain` form ends in a digest of all its data.
"""

import base64
import hashlib
import re
from html import escape
from typing import Any

import pandas as pd

from analysis.present import plain
from analysis.present.blocks import Block, Chart, Table, Text, printable, shorten

_MOST_ROWS = 500  # in a page; the CSV has all
_MOST_CHARACTERS = 130_000  # so that a page of many tables stays small
_DURATION = re.compile(r"[+-]?\d[\d.,]{0,20} [nµm]?s\b")  # kept on one line
_NO_MATH = "tex2jax_ignore mathjax_ignore"  # or JupyterLab would typeset a label such as $x$

Output = tuple[dict[str, str], dict[str, Any]]  # data and metadata


def output(block: Block) -> Output:
    if isinstance(block, Text):
        data = {"text/html": _text_html(block), "text/plain": f"{block.title} {block.text}".strip()}
        return data, {"benchbook": {"tone": block.tone}}
    return _table_output(block) if isinstance(block, Table) else _chart_output(block)


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and re.match(r"\s*[=@]|\s*[+-](?![\d.]+$)|[\t\r]", value) else value
        )

    texts = {column: frame[column].map(inert) for column in frame if frame[column].dtype.kind == "O"}
    safe = frame.assign(**texts).rename(columns=inert)
    return safe.to_csv(index=False, float_format="%.12g", lineterminator="\n").encode(errors="replace").decode()


def _digest(csv: str) -> str:
    return hashlib.sha256(csv.encode()).hexdigest()[:16]


def _text_html(block: Text) -> str:
    body = _DURATION.sub(r'<span style="white-space:nowrap">\g<0></span>', escape(printable(block.text)))
    if block.tone == "lead":
        body = re.sub(r"\d[\d.,]*[×%]", r"<b>\g<0></b>", body)
    title = f"<b>{escape(printable(block.title))}</b> " if block.title else ""
    tag = "h2" if block.tone == "heading" else "p"
    return f'<{tag} class="{block.tone} {_NO_MATH}">{title}{body}</{tag}>'


def _table_output(table: Table) -> Output:
    csv = to_csv(table.frame)
    text = f"{plain.terminal([table])}\n[{len(table.frame):,} rows, digest {_digest(csv)}]"
    metadata = {"benchbook": {"csv": re.sub(r"[^\w-]+", "-", table.name)}}
    return {"text/html": _table_html(table), "text/csv": csv, "text/plain": text}, metadata


def _table_html(table: Table) -> str:
    cells, rows, size = table.cells(_MOST_ROWS), [], 0
    numeric = {column: table.is_numeric(column) for column in cells}
    values = {column: table.frame[column].head(_MOST_ROWS).tolist() for column in cells}
    for position, texts in enumerate(cells.to_numpy()):
        row = zip(cells, texts, strict=True)
        rows.append("".join(_cell_html(text, values[c][position], numeric[c], c == "name") for c, text in row))
        if (size := size + len(rows[-1])) > _MOST_CHARACTERS:
            break
    head = "".join(
        f"<th{' class=n' if numeric[column] else ''}>{escape(table.heading(column))}</th>" for column in cells
    )
    cut = (
        f" The first {len(rows):,} of {len(table.frame):,} rows; the CSV has all."
        if len(rows) < len(table.frame)
        else ""
    )
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    return (
        f'<div class="{_NO_MATH}"><p class="caption">{escape(printable(table.caption))}{cut}</p>'
        f'<div class="scroll" style="max-height:26em;overflow:auto"><table data-top="{table.top}">\n'
        f"<thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div></div>"
    )


def _cell_html(text: str, value: Any, numeric: bool, is_name: bool) -> str:
    if numeric:
        return f'<td class=n data-v="{"" if pd.isna(value) else f"{value:.9g}"}">{escape(text)}</td>'
    short, full = shorten(text, 130), shorten(str(value), 4000) if is_name else shorten(text, 4000)
    if short != full:
        return f"<td class=w><details><summary>{escape(short)}</summary><code>{escape(full)}</code></details></td>"
    return f"<td{' class=w' if len(short) > 24 else ''}>{escape(short)}</td>"


def _chart_output(chart: Chart) -> Output:
    from analysis.present import charts

    png = charts.render(chart)
    text = f"Figure: {chart.title}\n[{len(chart.data):,} rows, digest {_digest(to_csv(chart.data))}]"
    metadata = {"image/png": {"width": 680, "alt": f"{charts.KINDS[chart.kind][1]}: {chart.title}"}}
    return {"image/png": base64.b64encode(png).decode(), "text/plain": text}, metadata
