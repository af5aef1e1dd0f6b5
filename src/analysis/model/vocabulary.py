"""Look words up in vocabulary.toml, by the name of a list there."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path

_LONGEST = 200  # characters of a text that are looked at
_CAMEL_HUMP = "(?-i:(?<=[a-z])(?=[A-Z][a-z]))"


@lru_cache(maxsize=16_384)
def mentions(text: str, *lists: str) -> bool:
    """Whether the text has a word of one of these lists."""
    return bool(_pattern(lists).search(text[:_LONGEST]))


@lru_cache(maxsize=16_384)
def is_one_of(text: str, *lists: str) -> bool:
    """Whether the text is just a word of one of these lists."""
    return bool(_pattern(lists).fullmatch(text[:_LONGEST]))


@lru_cache(maxsize=16_384)
def word_in(text: str, *lists: str) -> str:
    """The first word of these lists in the text, as it is spelled there; or nothing."""
    found = _pattern(lists).search(text[:_LONGEST])
    return found[0] if found else ""


@lru_cache(maxsize=16_384)
def without(text: str, *lists: str) -> str:
    """The text less the words of these lists, and the punctuation that they leave at its ends."""
    return _pattern(lists).sub("", text[:_LONGEST]).strip(" _-.#()")


def is_numbered(text: str, *lists: str) -> bool:
    """Whether the text is such a word and a number, as `run 3` is."""
    numbered = re.fullmatch(r"\W*([^\W\d_]{1,20})[ _#-]{0,2}\d{1,9}(?:(?:/| of )\d{1,9})?\W*", text[:_LONGEST])
    return numbered is not None and is_one_of(numbered[1], *lists)


@cache
def _pattern(lists: tuple[str, ...]) -> re.Pattern[str]:
    words = sorted((word for name in lists for word in _lists()[name]), key=len, reverse=True)
    spelled = "|".join(word.replace(" ?", " ").replace(" ", "[ _-]?") for word in words)
    return re.compile(rf"(?:(?<![^\W_])|{_CAMEL_HUMP})(?:{spelled})(?:(?![^\W_])|{_CAMEL_HUMP})", re.IGNORECASE)


@cache
def _lists() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
