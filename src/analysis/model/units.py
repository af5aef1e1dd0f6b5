"""Units, as logs spell them."""

import re
from functools import lru_cache

_TIME_SPELLINGS = {
    1e-12: "ps picosecond",
    1e-9: "ns nsec nsecond nanosecond nanos",
    # U+FFFD is what the micro sign of a Latin-1 file decodes to.
    1e-6: "us µs μs \ufffds usec µsec μsec usecond microsecond micros",
    1e-3: "ms msec msecond millisecond millis",
    1.0: "s sec second",
    60.0: "minute min",
    3600.0: "hour hr",
}
_SECONDS = {
    spelling + plural: scale
    for scale, spellings in _TIME_SPELLINGS.items()
    for spelling in spellings.split()
    for plural in (("", "s") if not spelling.endswith("s") else ("",))
}
_BYTES = {"b": 1.0, "byte": 1.0, "bytes": 1.0} | {
    prefix + suffix: float(base**power)
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}
_RATE = re.compile(r"([kmgtp]i?)?(flop|op|b)(?:s|/s|/sec|ps)|([a-z]{1,20})(?:/s|/sec|/second)|(fps|qps|rps|tps)")
_PREFIXES = {"": 1.0} | {unit[:-1]: scale for unit, scale in _BYTES.items() if unit.endswith("b")} | {"p": 1e15}


def seconds_per(unit: str) -> float | None:
    """How many seconds one `unit` is, or None if it is no unit of time. `ns/op` counts as `ns`."""
    return _SECONDS.get(unit.lower().partition("/")[0].strip())


def bytes_per(unit: str) -> float | None:
    """How many bytes one `unit` is, or None if it is no unit of size."""
    return _BYTES.get(unit.lower().removesuffix("/op"))


@lru_cache(maxsize=1024)
def rate_of(unit: str) -> tuple[float, str] | None:
    """The scale and base of a rate: `TFLOPS` gives (1e12, "flop"). None if `unit` is no rate."""
    match = _RATE.fullmatch(unit.lower())
    if not match or re.fullmatch(r"[kmgtp]?i?bs", match[0]):  # `bs` is a batch size
        return None
    prefix, base, per_second, named = match.groups()
    thing = base or per_second or named
    if base == "b" and unit.endswith("bps") and unit != unit.lower():
        thing = "bit"
    return _PREFIXES.get(prefix or "", 1.0), "token" if thing in ("t", "tok", "tokens") else thing.removesuffix("s")


def is_unit(text: str) -> bool:
    """Whether this is a unit of time or size, or a rate."""
    return bool(seconds_per(text) or bytes_per(text) or rate_of(text))


def split_header(header: str) -> tuple[str, str]:
    """A column's name and its unit: `Triton (TFLOPS)`, `time_ms`, `tokens per second`, `DurationNs`, `t/s`."""
    text = re.sub(r"[ _]per[ _]| ?/ ?", "/", header[:200], flags=re.IGNORECASE)
    text = re.sub(r"(?i)(?<![a-z])([kmgt]i?b|tok(?:ens)?|imgs?|images|samples|items|it|req)_(s|sec)$", r"\1/\2", text)
    text = re.sub(r"(?i)(time|latency|duration)/|(?<=[a-z])(?=(?-i:[NUM]s)$)", r"\1 ", text)
    words = list(re.finditer(r"[^\s_,.()\[\]-]+", text))
    for word in reversed(words):
        # A lone letter is a unit only as a second: `S` and `B` are sizes, `impl_b` a name.
        lone = len(word[0]) == 1 and not (word[0] in "sS" and len(words) > 1 and word is words[-1])
        if is_unit(word[0]) and not lone and word[0].lower() != "min":  # far more often a minimum
            name = re.sub(r"[(\[]\s*[)\]]| in $", "", text[: word.start()] + text[word.end() :])
            return " ".join(name.split()).strip("_,.-"), word[0]
    return header, ""


def to_base(value: float, unit: str) -> tuple[float, str]:
    """Times in seconds and sizes in bytes; anything else as it is."""
    if scale := seconds_per(unit):
        return value * scale, "s"
    if scale := bytes_per(unit):
        return value * scale, "B"
    return value, unit
