"""What the words of a column's heading say about it."""

import re

from analysis.model import units


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(words)})(?![^\W_])", re.IGNORECASE)


RATIO = _words("speed[ _-]?up", "slowdown", "ratio", "relative", r"vs\.?", "over", "gain", "improvement", "change")
PERCENTILE = re.compile(r"p\d+")
DIFFERENCE = _words("diff", "difference", "delta", "saved", "change")
MEMORY = _words("mem", "memory")
TIME = _words("time", "times", "runtime", "walltime", "duration", "latency", "elapsed")
RATE = _words("throughput", "bandwidth", "speed")
_STATISTICS = {
    "mean": _words("mean", "avg", "average"),
    "median": _words("median", "med", "p50"),
    "min": _words("min", "minimum"),
    "max": _words("max", "maximum"),
    "stddev": _words("std[ _]?dev", "std", "sd", "stdev", "error", "err"),
    **{name: _words(name) for name in ("p1", "p5", "p10", "p25", "p75", "p90", "p95", "p99", "p999")},
}
KEY = _words(
    "[bdhkmnw]|size|shape|dims?|batch|bs|len|length|seq|seqlen|ctx|params|threads|workers|gpus|ranks?|layers|heads",
    "features|elements|rows|cols|tokens|steps|version",
)
RESULT = _words("allocs?", "allocations", "count", "calls", "mem", "memory", "cycles", "samples", "runs", "rounds")
BOOKKEEPING = re.compile(
    r"(run|rep|repeat|repetition|trial|sample|iter|iteration|round|seed)[ _]?(id|idx|index|no|#)?", re.I
)
ROW_NUMBER = re.compile(r"|#|id|idx|index|no\.?|unnamed: 0|iterations", re.IGNORECASE)
ASIDE = re.compile(r"date|timestamp|datetime|notes?|remarks?|comments?|status", re.IGNORECASE)
REPEAT_COLUMN = re.compile(r"(run|rep|repeat|trial|sample)[ _#]?\d+", re.IGNORECASE)


def names_a_measure(header: str) -> bool:
    name, unit = units.split_header(header)
    return bool(
        metric_of_unit(unit) or TIME.search(name) or RATE.search(name) or statistic_in(name) not in ("", "stddev")
    )


def is_measure_name(name: str, unit: str) -> bool:
    if unit or (KEY.search(name) and not RATE.search(name) and not TIME.search(name)):
        return False
    return bool(statistic_in(name) or REPEAT_COLUMN.fullmatch(name) or RATE.search(name)) or (
        bool(TIME.search(name)) and not re.search("step", name[-5:], re.IGNORECASE)
    )


def metric_of_unit(unit: str) -> str:
    return "time" if units.seconds_per(unit) else "rate" if units.rate_of(unit) else ""


def statistic_in(name: str) -> str:
    return next((statistic for statistic, pattern in _STATISTICS.items() if pattern.search(name)), "")


def stem_of(name: str) -> str:
    """What a measure's name says besides "time" and its statistic."""
    for pattern in (TIME, RATE, *_STATISTICS.values(), _words("value", "result")):
        name = pattern.sub("", name)
    return name.strip(" _-()")
