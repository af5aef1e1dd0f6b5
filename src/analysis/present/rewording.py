"""Fit a view's blocks to their readers: short paths for all, and Python's keywords for those in a notebook."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from analysis.present.blocks import Block, Table, Text

ADVICE_COLUMNS = ("message", "next_step", "reason")
PATH_COLUMNS = ("source", "message", "profile")
_LABEL_TABLES = ("cases", "unmatched", "broken", "series", "profiles")
_NAMES = ("baseline", "candidate")


def reworded(block: Block, reword: Callable[[str], str], columns: Iterable[str]) -> Block:
    """The block with its sentences, and the text in these columns, in other words."""
    if isinstance(block, Text):
        return replace(block, text=reword(block.text), title=reword(block.title))
    if not isinstance(block, Table):
        return block
    texts = {name: _mapped(block.frame[name], reword) for name in columns if _is_text(block.frame, name)}
    return replace(block, frame=block.frame.assign(**texts), caption=reword(block.caption))


def words_with_options(result: object) -> set[str]:
    """The names and labels in a result that look like advice, as a profile named for its command does."""
    parts = [result, *getattr(result, "comparisons", ())]
    return {word for part in parts for word in _users_words(part) if "--" in word}


def _users_words(part: object) -> Iterator[str]:
    yield from (str(getattr(part, name, "")) for name in _NAMES)
    tables = (getattr(part, name, None) for name in _LABEL_TABLES)
    for table in (table for table in tables if isinstance(table, pd.DataFrame)):
        for column in table.columns.difference(ADVICE_COLUMNS):
            yield from map(str, table[column].unique() if _is_text(table, column) else ())


def _is_text(frame: pd.DataFrame, column: str) -> bool:
    return column in frame and frame[column].dtype.kind == "O"


def _mapped(texts: pd.Series, reword: Callable[[str], str]) -> pd.Series:
    return texts.map({text: reword(str(text)) for text in texts.dropna().unique()})
