"""Classify kernels by an ordered table of rules: the user's, then rules.toml."""

import re
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec

from analysis.kernels.names import demangle, function_name, name_parts, short_name
from analysis.kernels.peaks import Peaks
from analysis.kernels.rule_files import read_list

Category = Literal[
    "matmul", "convolution", "attention", "normalization", "pooling", "reduction", "elementwise", "indexing",
    "layout", "random", "communication", "memory", "other",
]  # fmt: skip
CATEGORIES: tuple[str, ...] = get_args(Category)
_LONGEST_FUNCTION = 400  # bounds the cost of the patterns


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One row of a rules file; docs/kernels.md describes the keys."""

    name: str
    function: str = ""
    anywhere: str = ""
    words: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    within: tuple[Category, ...] = ()
    category: Category | None = None
    tensor_core: bool | None = None
    startup: bool = False

    def __post_init__(self) -> None:
        if not (self.function or self.anywhere or self.words or self.within):
            raise ValueError("a rule needs a `function`, `anywhere` or `words` pattern")
        try:
            (
                _compiled(self.function),
                _compiled(self.anywhere),
                _compiled_words(self.words),
                _compiled_words(self.unless),
            )
        except re.error as error:
            raise ValueError(f"bad pattern ({error})") from error


class Traits(NamedTuple):
    """What a kernel's name says about it, and the rules that decided so."""

    name: str
    short_name: str
    category: str
    tensor_core: bool | None
    startup: bool
    rule: str


class Classifier:
    """Call it with a name as printed, and perhaps a kind, to get its Traits."""

    def __init__(self, user_rules: str | PathLike[str] | None = None) -> None:
        self._rules = _read_rules(Path(user_rules)) if user_rules else ()
        self.peaks = Peaks(user_rules)  # of GPUs, from the same file
        self._known: dict[tuple[str, str], Traits] = {}

    def __call__(self, printed_name: str, kind: str = "kernel") -> Traits:
        """Each name is classified once."""
        key = printed_name, kind
        if key not in self._known:
            self._known[key] = self._classify(demangle(printed_name), kind)
        return self._known[key]

    def _classify(self, name: str, kind: str) -> Traits:
        if kind == "copy":
            return Traits(name, name, "memory", False, False, "copy or memset")
        if kind != "kernel":
            return Traits(name, name, "other", None, False, "")
        matching = _matching(self._rules, name) + _matching(_built_in_rules(), name)
        by_category = next((rule for rule in matching if rule.category), None)
        category = (by_category and by_category.category) or "other"
        matching = [rule for rule in matching if not rule.within or category in rule.within]
        by_tensor_core = next((rule for rule in matching if rule.tensor_core is not None), None)
        return Traits(
            name,
            short_name(name),
            category,
            by_tensor_core.tensor_core if by_tensor_core else None,
            any(rule.startup for rule in matching),
            "; ".join(dict.fromkeys(rule.name for rule in (by_category, by_tensor_core) if rule)),
        )


def _matching(rules: tuple[Rule, ...], name: str) -> list[Rule]:
    """The rules that fit the kernel's own name, then those that fit each of its namespaces."""
    if not rules:
        return []
    function = function_name(name)[:_LONGEST_FUNCTION]
    possible = [
        rule for rule in rules if _compiled(rule.function).search(function) and _compiled(rule.anywhere).search(name)
    ]
    own, *namespaces = name_parts(name)
    fitting = [rule for rule in possible if _has_words(rule, own)]
    return fitting + [rule for part in namespaces for rule in possible if rule.words and _has_words(rule, part)]


def _has_words(rule: Rule, part: str) -> bool:
    if rule.words and not _compiled_words(rule.words).search(part):
        return False
    return not (rule.unless and _compiled_words(rule.unless).search(part))


@cache
def _compiled_words(words: tuple[str, ...]) -> re.Pattern[str]:
    """Any of these as whole words, written apart or together."""
    alternatives = "|".join(words).replace(" ", " ?")
    flags = re.NOFLAG if alternatives.islower() else re.IGNORECASE  # a name's words are lower case, and it is slow
    return re.compile(f"(?<![a-z])(?:{alternatives})(?![a-z])", flags)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


@cache
def _built_in_rules() -> tuple[Rule, ...]:
    return _read_rules(Path(__file__).with_name("rules.toml"))


def _read_rules(path: Path) -> tuple[Rule, ...]:
    return read_list(path, "rules", Rule, f"the categories are {', '.join(CATEGORIES)}")
