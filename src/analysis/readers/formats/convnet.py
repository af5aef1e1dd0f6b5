"""soumith/convnet-benchmarks (Torch7) logs, with their FFT tuner lines. Records are found even without line breaks."""

import re

from analysis.readers.document import Document
from analysis.readers.found import Found
from analysis.readers.numbers import DIGITS, parse_number

_PASSES = ("updateOutput", "updateGradInput", "accGradParameters")
_TOTALS = {"forward": _PASSES[:1], "backward": _PASSES[1:], "total": _PASSES}
_RECORD = re.compile(
    rf"""Running\ on\ device:\ (?P<device>.{{1,80}}?)\s{{0,9}}(?=ModelType:|$)
    | ModelType:\s(?P<model>.{{1,80}}?)\s{{1,9}}Kernels:\s(?P<backend>.{{1,80}}?)\s{{1,9}}Input\ shape:\s(?P<input>\S+)
    | :(?P<row>{"|".join(_PASSES)}|Forward|Backward|TOTAL)(?:\(\))?:\s{{0,40}}(?P<ms>\S*)
    | START\ exploring\ FFT\ perf\ for\ pass\ =\ (?P<tuned>\w+)
    | Found\ best\ (?P<library>cufft|fbfft)\ result\s{{1,9}}Buffer=(?P<buffer>{DIGITS})M
      .{{1,80}}?\(b\ x\ p\ x\ f\)\ =\ (?P<layer>\S+).{{1,40}}?=\ (?P<image>\S+).{{1,40}}?=\ (?P<filter>\S+)
      .{{1,160}}?time\ =\ (?P<tuner_ms>{DIGITS})\ ?ms
    | (?P<broken>Found\ best\ (?:cufft|fbfft))""",
    re.VERBOSE | re.IGNORECASE,
)


def read(document: Document, found: Found) -> None:
    if not document.mentions("modeltype:"):
        return
    block: dict[str, str] = {}
    passes: dict[str, float] = {}
    tuned, block_line = "", 0
    for index, first in document.search(_RECORD):
        document.claim(index, index + 1)
        line = document.numbers[index]
        for record in _RECORD.finditer(first.string, first.start()):
            if record["device"]:
                found.hardware = record["device"]
            elif record["model"]:
                _check_complete(block, passes, block_line, found)
                block, passes, block_line = {name: record[name] for name in ("model", "backend", "input")}, {}, line
            elif record["tuned"]:
                tuned = record["tuned"]
            elif record["library"]:
                _read_search(record, {"model": block.get("model", ""), "pass": tuned}, line, found)
            elif (ms := _number(record["ms"] or "")) is None or not block or _is_cut(record, document, index):
                found.unreadable(record[0], line, cut=document.is_cut_at(index) and record.end() == len(first.string))
            elif parts := _TOTALS.get(record["row"].lower()):
                summed = sum(passes.get(part.lower(), float("nan")) for part in parts)
                if abs(summed - ms) > 0.025:
                    found.note(f"{record['row']} is printed as {ms:g} ms, but its passes add up to {summed:g}.", line)
            else:
                passes[record["row"].lower()] = ms
                name = next(name for name in _PASSES if name.lower() == record["row"].lower())
                found.measure(block | {"pass": name}, "time", ms, "ms", "mean", line)
    _check_complete(block, passes, block_line, found)


def _number(numeral: str) -> float | None:
    return parse_number(numeral) or parse_number(numeral, ",")


def _is_cut(record: re.Match[str], document: Document, index: int) -> bool:
    at_end = document.is_cut_at(index) and record.end() == len(record.string)
    return at_end and not re.search(r"[.,]\d\d$", record["ms"])  # times have two decimals


def _read_search(record: re.Match[str], context: dict[str, str], line: int, found: Found) -> None:
    """The tuner times one layer during warm-up, so its times are a metric of their own."""
    labels = context | {name: record[name] for name in ("layer", "image", "filter", "library")}
    ms, buffer = _number(record["tuner_ms"]), _number(record["buffer"])
    if ms is None or buffer is None:
        found.unreadable(record[0], line)
        return
    found.measure(labels, "tuner_time", ms, "ms", "min", line)
    found.measure(labels, "tuner_buffer", buffer, "MB", "min", line)


def _check_complete(block: dict[str, str], passes: dict[str, float], line: int, found: Found) -> None:
    if block and len(passes) < len(_PASSES):
        found.note(f"{block['model']} on {block['backend']} has {len(passes)} of its 3 passes.", line, doubt=True)
