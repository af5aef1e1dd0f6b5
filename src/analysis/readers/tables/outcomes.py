"""Columns that say whether each run worked: a status, an exit code, or a flag."""

import re

from analysis.model.vocabulary import is_one_of, mentions
from analysis.readers.tables.values import has_value, is_missing

_WHOLE = re.compile(r"-?\d{1,9}(\.0+)?")


def is_status(header: str, texts: list[str]) -> bool:
    """Whether a column with these cells is one."""
    if is_one_of(header, "exit_code"):
        return all(_WHOLE.fullmatch(text) or is_one_of(text, "worked", "broke") for text in texts)
    if is_one_of(header, "success_flag", "failure_flag") and all(is_one_of(text, "yes", "no") for text in texts):
        return True
    if is_one_of(header, "failure_flag"):  # holds a message where a run broke
        return not has_value(texts)
    if is_one_of(header, "status") and not any(is_one_of(text, "yes", "no") for text in texts):
        return any(mentions(text, "broke") for text in texts) or all(is_one_of(text, "worked") for text in texts)
    are_outcomes = all(is_one_of(text, "worked", "broke") for text in texts)
    return are_outcomes and any(is_one_of(text, "worked") for text in texts) and not mentions(header, "name", "step")


def failure_in(header: str, text: str) -> str:
    """Why a run broke, going by its cell in such a column; nothing if it worked."""
    if is_missing(text) or is_one_of(text, "worked"):
        return ""
    if is_one_of(header, "exit_code") and _WHOLE.fullmatch(text):
        return f"exit code {text}" if float(text) else ""
    if is_one_of(header, "success_flag"):
        return f"{header} is {text}" if is_one_of(text, "no", "broke") else ""
    if is_one_of(header, "failure_flag"):
        return "" if is_one_of(text, "no") else f"{header}: {text}"
    is_denied = re.search(r"\b(no|not|without|0)\s+(errors?|failures?|oom|crash)", text, re.IGNORECASE)
    return text if mentions(text, "broke") and not is_denied else ""
