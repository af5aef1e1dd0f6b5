"""Julia's `@time`, and BenchmarkTools' `@btime` and `@benchmark`. The labels are whatever was printed above."""

import re
from collections import Counter
from dataclasses import dataclass, field

from analysis.readers.document import Document, is_decoration
from analysis.readers.found import Found
from analysis.readers.numbers import DIGITS, parse_number, parse_seconds

_TIME = rf"{DIGITS} ?(?:[nuµμ\ufffdm]?s|seconds)\b"
_SIZE = rf"(?P<size>{DIGITS}) (?P<size_unit>[KMGT]iB|bytes?)"
_ONE_LINE = re.compile(
    rf"(?:(?P<prefix>.{{0,200}}?)(?::\s{{0,9}}|\s{{1,9}}))??(?P<time>{_TIME})"
    rf"(?: \((?P<count>{DIGITS})(?: (?P<scale>[kMG]))? (?:CPU )?allocations?: {_SIZE}.{{0,200}}\)"
    r"|(?<=seconds)(?: \(.{0,100}(?:gc|compilation) time.{0,100}\))?)"
)
_TRIAL_TIMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"Range \(min \S{{1,3}} max\):\s+(?P<min>{_TIME})\s+\S{{1,3}}\s+(?P<max>{_TIME})",
        rf"Time\s+\(median\):\s+(?P<median>{_TIME})",
        rf"Time\s+\(mean \S+ \S+\):\s+(?P<mean>{_TIME})\s+\S{{1,3}}\s+(?P<stddev>{_TIME})",
        rf"minimum time:\s+(?P<min>{_TIME})",
        rf"median time:\s+(?P<median>{_TIME})",
        rf"mean time:\s+(?P<mean>{_TIME})",
        rf"maximum time:\s+(?P<max>{_TIME})",
    )
]
_TRIAL_MEMORY = re.compile(rf"memory estimate:\s+{_SIZE}", re.IGNORECASE)
_TRIAL_COUNT = re.compile(r"allocs estimate:\s+(\d{1,18})", re.IGNORECASE)
_TRIAL_LINE = re.compile(r"range \(|time\s+\(|\w+ time:|(memory|allocs) estimate|(evals/)?samples?:", re.IGNORECASE)
_HISTOGRAM = re.compile(r"[▁-█]|.{0,80}Histogram: ")
_BROKEN = re.compile(rf"{DIGITS} ?\S{{1,7}} \(\d+(?: [kMG])?(?: a|$)|.{{0,80}}\(\S+( [kMG])? allocations?:")
_SCALES = {None: 1, "k": 1e3, "M": 1e6, "G": 1e9}


@dataclass(slots=True)
class _Result:
    index: int
    group: str
    name: str
    step: str = ""
    values: list[tuple[str, float | None, str, str]] = field(default_factory=list)  # metric, value, unit, statistic


def read(document: Document, found: Found) -> None:
    if not document.mentions("allocation", "benchmarktools.trial", " seconds"):
        return
    results = _results(document, found)
    # A bare "0.5 seconds" could be any program's output.
    if not any(len(result.values) > 1 for result in results):
        return
    groups_matter = len({(r.group, r.name) for r in results}) > len({result.name for result in results})
    cases = [_labels(result, groups_matter) | document.file_label(result.index) for result in results]
    keys = [(*case.values(), result.values[0][3]) for case, result in zip(cases, results, strict=True)]
    uses, seen = Counter(keys), Counter[tuple[str, ...]]()
    for result, case, key in zip(results, cases, keys, strict=True):
        if uses[key] > 1:
            seen[key] += 1
            case["occurrence"] = str(seen[key])
        line = document.numbers[result.index]
        document.claim(result.index, result.index + 1)
        for metric, value, unit, statistic in result.values:
            if value is None:
                found.unreadable(document.lines[result.index], line)
            else:
                found.measure(case, metric, value, unit, statistic, line)
    if seen:
        found.note("Timings that share a label need not be repeats, so each is a case of its own (`occurrence`).")


def _results(document: Document, found: Found) -> list[_Result]:
    results: list[_Result] = []
    printed: list[str] = []  # since the last result
    group = name = ""
    trial = None
    for index, line in enumerate(document.lines):
        text = line.strip()
        if document.claimed[index] or is_decoration(text):
            continue
        if trial and (_TRIAL_LINE.match(text) or _HISTOGRAM.match(text)):
            _read_trial_line(text, trial, document, index, found)
            continue
        trial, timing = None, _ONE_LINE.fullmatch(text) if text.endswith((")", "seconds")) else None
        if timing and timing["prefix"] and not timing["count"]:
            timing = None
        is_trial = "BenchmarkTools.Trial" in text
        is_broken = _BROKEN.match(text) or (results and document.is_cut_at(index) and text[0].isdigit())
        if not (timing or is_trial or is_broken):
            # In a REPL the command is the label; what follows it is its own body or output.
            in_command = printed and printed[-1].startswith("julia>") and "@" in printed[-1]
            printed = ["", text] if text.startswith("julia>") else printed if in_command else [*printed[-1:], text]
            continue
        if printed:
            group, name, printed = printed[0] if len(printed) > 1 else group, printed[-1], []
        if not (timing or is_trial):
            found.unreadable(text, document.numbers[index], cut=document.is_cut_at(index))
            continue
        results.append(result := _Result(index, group, name))
        if timing:
            _read_one_line(timing, result)
        else:
            trial = result
    for result in results:
        if not any(metric == "time" for metric, *_ in result.values):
            found.note("This trial is cut off before its times.", document.numbers[result.index], doubt=True)
    if trial and trial.values and not any(metric == "allocations" for metric, *_ in trial.values):
        found.note("The file is cut off inside this trial.", document.numbers[trial.index], doubt=True)
    return [result for result in results if result.values]


def _read_one_line(timing: re.Match[str], result: _Result) -> None:
    statistic = "once" if timing["time"].endswith("seconds") else "min"
    result.step = (timing["prefix"] or "").strip(": ")
    result.values.append(("time", _seconds(timing["time"]), "s", statistic))
    if timing["count"]:
        count = _number(timing["count"]) if timing["scale"] else parse_number(timing["count"])
        result.values.append(("allocations", count and count * _SCALES[timing["scale"]], "", statistic))
        result.values.append(("memory", _number(timing["size"]), timing["size_unit"], statistic))


def _read_trial_line(text: str, trial: _Result, document: Document, index: int, found: Found) -> None:
    document.claim(index, index + 1)
    before = len(trial.values)
    for times in filter(None, (pattern.match(text) for pattern in _TRIAL_TIMES)):
        trial.values += [("time", _seconds(time), "s", statistic) for statistic, time in times.groupdict().items()]
    if memory := _TRIAL_MEMORY.search(text):
        trial.values.append(("memory", _number(memory["size"]), memory["size_unit"], "min"))
    if (count := _TRIAL_COUNT.search(text)) and not (document.is_cut_at(index) and text[-1].isdigit()):
        trial.values.append(("allocations", float(count[1]), "", "min"))
    if len(trial.values) == before and _TRIAL_LINE.match(text) and "sample" not in text.lower():
        found.unreadable(text, document.numbers[index], cut=document.is_cut_at(index))


# Julia never groups digits, so a comma can only be a decimal mark.
def _number(numeral: str) -> float | None:
    return parse_number(numeral.replace(",", "."))


def _seconds(time: str) -> float | None:
    return parse_seconds(time.replace(",", "."))


def _labels(result: _Result, with_group: bool) -> dict[str, str]:
    """Words such as `n=32` become labels of their own."""
    labels: dict[str, str] = {}
    for level, text in (("group", result.group * with_group), ("name", result.name), ("step", result.step)):
        words = text[:300].removeprefix("julia>").lstrip("# ").split()
        settings = [word.rstrip(",").split("=") for word in words if re.fullmatch(r"\w+=[\w.+-]+,?", word)]
        rest = " ".join(word for word in words if not re.fullmatch(r"\w+=[\w.+-]+,?", word))
        labels |= ({level: rest} if rest else {}) | dict(settings)
    return labels
