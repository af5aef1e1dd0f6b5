"""The text of filters."""

import re

FILTER = re.compile(r"([^=!]+)(!?=)(.*)")


def wildcard(pattern: str) -> str:
    """Only `*` is special, as kernel names are full of brackets."""
    return ".*".join(map(re.escape, re.split(r"\.?\*+", pattern)))
