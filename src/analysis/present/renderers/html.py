"""Paragraphs and tables as HTML, in which users' text stays text."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd

from analysis.present.blocks import Table, Text, printable, shorten

_MOST_ROWS = 500  # in a page; the CSV has all
_MOST_CHARACTERS = 130_000  # so that a page of many tables stays small
_WIDEST_CELL, _LONGEST_NAME, _WRAPS_FROM = 130, 4000, 25
_DURATION = re.compile(r"[+-]?\d[\d.,]{0,20} [nµm]?s\b")  # kept on one line
_NO_MATH = "tex2jax_ignore mathjax_ignore"  # or JupyterLab would typeset a label such as $x$


def paragraph(block: Text) -> str:
    """A heading or paragraph, whose class is its tone. A lead has its figures in bold."""
    body = _DURATION.sub(r'<span style="white-space:nowrap">\g<0></span>', escape(printable(block.text)))
    if block.tone == "lead":
        body = re.sub(r"\d[\d.,]*[×%]", r"<b>\g<0></b>", body)
    if block.title:
        body = f"<b>{escape(printable(block.title))}</b> {body}"
    tag = "h2" if block.tone == "heading" else "p"
    return f'<{tag} class="{block.tone} {_NO_MATH}">{body}</{tag}>'


def table(block: Table) -> str:
    """A table with its caption, which says so if rows were left out."""
    cells = block.cells(_MOST_ROWS)
    rows, caption = list(_rows(block, cells)), escape(printable(block.caption))
    if len(rows) < len(block.frame):
        caption += f" The first {len(rows):,} of {len(block.frame):,} rows; the CSV has all."
    head = "".join(_heading(block, column) for column in cells)
    return (
        f'<div class="{_NO_MATH}"><p class="caption">{caption}</p>'
        f'<div class="scroll" style="max-height:26em;overflow:auto"><table data-top="{block.top}">\n'
        f"<thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody></table></div></div>"
    )


def _heading(block: Table, column: str) -> str:
    tag = "<th class=n>" if block.is_numeric(column) else "<th>"
    return f"{tag}{escape(block.heading(column))}</th>"


def _rows(block: Table, cells: pd.DataFrame) -> Iterator[str]:
    columns = [_column(block, column, cells[column]) for column in cells]
    size = 0
    for row in map("".join, zip(*columns, strict=True)):
        yield f"<tr>{row}</tr>\n"
        if (size := size + len(row)) > _MOST_CHARACTERS:
            return


def _column(block: Table, column: str, texts: pd.Series) -> Iterator[str]:
    values = block.frame[column].head(len(texts)).tolist()
    if block.is_numeric(column):
        return map(_number_cell, texts, values)
    return map(_text_cell, texts, map(str, values) if column == "name" else texts)


def _number_cell(text: str, value: Any) -> str:
    sorts_as = "" if pd.isna(value) else f"{value:.9g}"
    return f'<td class=n data-v="{sorts_as}">{escape(text)}</td>'


def _text_cell(text: str, in_full: str) -> str:
    short, full = shorten(text, _WIDEST_CELL), shorten(in_full, _LONGEST_NAME)
    if short != full:
        return f"<td class=w><details><summary>{escape(short)}</summary><code>{escape(full)}</code></details></td>"
    tag = "<td class=w>" if len(short) >= _WRAPS_FROM else "<td>"
    return f"{tag}{escape(short)}</td>"
