"""The formats that benchbook reads, and the one place that settles which reader gets which lines.

A reader is a function from a Document, or for a streamed format a LogFile, to the ParseResults that it finds. It
changes nothing that it is given. On its own format in a broken state, it adds a diagnostic or raises InputError.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import chain
from pkgutil import resolve_name
from typing import NamedTuple

from analysis.model.codes import Code
from analysis.model.errors import InputError
from analysis.model.loop import LOOP_FORMAT
from analysis.read.entries import number_entries
from analysis.read.files import LogFile
from analysis.read.lines.document import Document
from analysis.read.lines.kinds import CRASH_HINTS, SIGN_OF_LOOP
from analysis.read.lines.skim import read_relevant_lines
from analysis.read.parse_result import ParseResult
from analysis.read.patterns.lines import PatternMatches
from analysis.read.patterns.proposal import propose_patterns
from analysis.read.patterns.syntax import Pattern
from analysis.read.run_numbers import number_runs


class ReaderStage(IntEnum):
    """The turn in which a reader runs. A reader sees only the lines that the levels before its own have left."""

    STREAM = 1  # takes a whole file, of any size
    JSON = 2  # its strings may quote any other format
    TEXT = 3
    UNKNOWN_VARIANT = 4  # what is plainly a tool's, and which its reader left
    JOB = 5  # the record of a whole job, whose other output is no result
    GENERAL = 6  # takes any table, so every tool's own reader goes first
    CRASH = 7  # a failed case in a table or in a tool's output is no crash of the run


class Format(NamedTuple):
    """A format's name, and its reader as `module:function`.

    The reader is imported and run only on a text that has one of the `hints`, which have no capitals or digits.
    """

    name: str
    level: ReaderStage
    reader: str
    hints: tuple[str, ...] = ("",)


ABOUT_PATTERNS = "patterns"  # the format of the result that only tells which patterns fit, and which are proposed

_SIGNS_OF_TOOLS = (
    "(time in ", "vs base", "time/op", " score ", "thrpt", "avgt", "busbw", "ref noise", "time old", "[user: ",
    " threads: -", "benchmark result", " domain ", "total time (", "self cpu", "%] ·", ".measurement object",
    ",ci", "mean +- std dev",
)  # fmt: skip
_SIGNS_OF_LOAD_TESTS = (
    "thread stats", "slowest:", "[#/sec]", "latencies", "sysbench", " statistics:", "of events:", " fps", "ctxlimit",
)  # fmt: skip
# The order here decides only the order in which results are listed.
FORMATS = [
    Format("SQLite", ReaderStage.STREAM, "traces.databases:read", ("sqlite format ",)),
    Format("rocprofv3 JSON", ReaderStage.STREAM, "traces.rocprof_json:read", ('"rocprofiler-sdk-tool"',)),
    Format("JAX trace", ReaderStage.STREAM, "traces.xplane:read", ("\x12",)),  # the tag of a plane's name
    Format("JAX trace", ReaderStage.STREAM, "traces.xla_json:read", ('"/host:cpu"', '"/device:')),
    Format("PyTorch trace", ReaderStage.STREAM, "traces.pytorch:read_stream", ('"traceevents"', '"ph"')),
    Format("launch trace", ReaderStage.STREAM, "traces.launch_tables:read_stream", ("duration", "begin", "timestamp")),
    Format(
        "asv results",
        ReaderStage.STREAM,
        "tools.asv:read_results_file",
        ('"commit_hash"', '"param_names"', '"machine"'),
    ),
    Format(
        "github-action-benchmark",
        ReaderStage.STREAM,
        "tools.github_action:read_data_file",
        ("benchmark_data", '"benches"'),
    ),
    Format("table", ReaderStage.STREAM, "tables.workbook:read", ("[content_types].xml", "docprops/", "xl/")),
    Format("Google Benchmark", ReaderStage.JSON, "tools.google_benchmark:read_json", ('"real_time"',)),
    Format("pytest-benchmark", ReaderStage.JSON, "tools.pytest_benchmark:read_json", ('"fullname"',)),
    Format("nvbench", ReaderStage.JSON, "tools.nvbench:read_json", ('"states"',)),
    Format("hyperfine", ReaderStage.JSON, "tools.hyperfine:read_json", ('"command"',)),
    Format("serving benchmark", ReaderStage.JSON, "tools.serving:read_json", ('"total_input_tokens"',)),
    Format("llama-bench", ReaderStage.JSON, "tools.llama_cpp:read_json", ('"avg_ts"',)),
    Format("Nsight Systems", ReaderStage.JSON, "tools.nsys_stats:read_json", ('"time (%)"',)),
    Format("nccl-tests", ReaderStage.JSON, "tools.nccl_tests:read_json", ('"bus_bw"', '"busbw"')),
    Format("JMH", ReaderStage.JSON, "tools.jmh:read_json", ('"primarymetric"',)),
    Format("Julia", ReaderStage.JSON, "tools.julia:read_json", ('"benchmarktools"', '"gctime')),
    Format("pyperf", ReaderStage.JSON, "tools.pyperf:read_json", ('"runs"',)),
    Format("PyTorch trace", ReaderStage.JSON, "traces.pytorch:read", ('"ph"',)),
    Format("table", ReaderStage.JSON, "tables.find:read_quoted_csv", ('"',)),
    Format("launch trace", ReaderStage.TEXT, "traces.launch_tables:read", ("duration", "begin", "timestamp")),
    Format("nvprof", ReaderStage.TEXT, "tools.nvprof:read", ("time(%)", "time (%)", "profiling result")),
    Format("Nsight Systems", ReaderStage.TEXT, "tools.nsys_stats:read", ("total time", "(ns)", "total (mb)")),
    Format(
        "Nsight Compute",
        ReaderStage.TEXT,
        "tools.ncu:read",
        ("kernel name", "kernel_name", "kernelname", "section:", ", stream ", ", invocations "),
    ),
    Format("rocprof", ReaderStage.TEXT, "tools.rocprof:read", ("duration", "logical_node_id", "start_timestamp")),
    Format("PyTorch table", ReaderStage.TEXT, "tools.torch_table:read", ("self cpu",)),
    Format("CUDA.jl", ReaderStage.TEXT, "tools.cuda_jl:read", ("-side activity:",)),
    Format("Google Benchmark", ReaderStage.TEXT, "tools.google_benchmark:read_text", ("iterations", "bm_")),
    Format(
        "Go benchmark",
        ReaderStage.TEXT,
        "tools.go:read_text",
        ("/op", "goos: ", "\nbenchmark", "fail: benchmark", " failed]"),
    ),
    Format("convnet-benchmarks", ReaderStage.TEXT, "tools.convnet:read_text", ("modeltype:", "config: input")),
    Format("Julia", ReaderStage.TEXT, "tools.julia:read_text", ("allocation", "benchmarktools.trial", " seconds")),
    Format(
        "serving benchmark", ReaderStage.TEXT, "tools.serving:read_text", ("throughput (", "ttft (", "requests/s, ")
    ),
    Format(
        "trtexec", ReaderStage.TEXT, "tools.trtexec:read_text", (" qps", ": min = ", "&&&& failed", "] gpu compute")
    ),
    Format("torch.utils.benchmark", ReaderStage.TEXT, "tools.torch_compare:read_text", (" threads:",)),
    Format("FlashAttention", ReaderStage.TEXT, "tools.flash_attention:read_text", ("fwd:", "bwd:")),
    Format(
        "nccl-tests",
        ReaderStage.TEXT,
        "tools.nccl_tests:read_text",
        ("busbw", "avg bus bandwidth", "  sum  ", "  none  ", "# nthread"),
    ),
    Format("nccl-tests", ReaderStage.TEXT, "tools.nccl_tests:read_csv", ("inplace",)),
    Format("test-backend-ops", ReaderStage.TEXT, "tools.llama_cpp:read_backend_ops", ("s/run",)),
    Format("llama-bench", ReaderStage.TEXT, "tools.llama_cpp:read_csv", ("avg_ts",)),
    Format("nvbench", ReaderStage.TEXT, "tools.nvbench:read_markdown", ("cpu time",)),
    Format("nvbench", ReaderStage.TEXT, "tools.nvbench:read_csv", ("gpu time (sec)",)),
    Format("pytest-benchmark", ReaderStage.TEXT, "tools.pytest_benchmark:read_text", ("name (time in ",)),
    Format("pytest-benchmark", ReaderStage.TEXT, "tools.pytest_benchmark:read_csv", ("py::",)),
    Format("hyperfine", ReaderStage.TEXT, "tools.hyperfine:read_text", ("[user: ", "time (mean", "command terminated")),
    Format("hyperfine", ReaderStage.TEXT, "tools.hyperfine:read_csv", ("median,user,", "median;user;")),
    Format(
        "benchstat",
        ReaderStage.TEXT,
        "tools.benchstat:read_text",
        ("│", "time/op", "alloc/op", " old "),
    ),
    Format("asv", ReaderStage.TEXT, "tools.asv:read_text", ("  ratio\n", "ratio | benchmark", ".time_", ".peakmem_")),
    Format(
        "JMH",
        ReaderStage.TEXT,
        "tools.jmh:read_text",
        (" cnt ", "score error", "# jmh ", "thrpt", "avgt", " ss ", " sample "),
    ),
    Format("JMH", ReaderStage.TEXT, "tools.jmh:read_csv", ("score error (",)),
    Format("Divan", ReaderStage.TEXT, "tools.divan:read_text", ("│ slowest",)),
    Format(
        "Criterion",
        ReaderStage.TEXT,
        "tools.criterion:read_text",
        ("time: [", "time:   [", "/iter (", "panicked at", "... failed"),
    ),
    Format("load test", ReaderStage.TEXT, "tools.load_tests:read_text", _SIGNS_OF_LOAD_TESTS),
    Format("GROMACS", ReaderStage.TEXT, "tools.gromacs:read_text", ("(hour/ns)",)),
    Format("Stable-Baselines", ReaderStage.TEXT, "tools.stable_baselines:read_text", ("timesteps ",)),
    Format("pyperf", ReaderStage.TEXT, "tools.pyperf:read_text", ("mean +- std dev",)),
    Format("timeit", ReaderStage.TEXT, "tools.timeit:read_text", ("per loop",)),
    Format(
        "unknown variant", ReaderStage.UNKNOWN_VARIANT, "unread_lines:unreadable_tool_table_doubts", _SIGNS_OF_TOOLS
    ),
    Format("MLPerf", ReaderStage.JOB, "tools.mlperf:read", (":::mllog",)),
    Format("table", ReaderStage.GENERAL, "general:read"),
    Format(
        "empty profile",
        ReaderStage.CRASH,
        "tools.no_kernels:read",
        ("profiled", "no profile", "skipped: ", "no device-side"),
    ),
    Format("table", ReaderStage.CRASH, "unread_lines:read_crash", CRASH_HINTS),
]


def read_file(file: LogFile, patterns: Sequence[Pattern] = ()) -> list[ParseResult]:
    """Return all that the user's patterns and any reader find in a file, with no line read twice."""
    if streamed := _apply_readers(ReaderStage.STREAM, file, file.head.lower()):
        return [number_entries(streamed[0], {})]
    if file.is_binary:
        return []
    if any(pattern.has_digits for pattern in patterns):  # skimming takes lines that differ in digits to be alike
        fits = PatternMatches(Document(file.text(), file.name), patterns)
        return _with_pattern_notes(_apply_text_readers(fits, file), fits)
    spared, leaves_out_rows = set[str](), not patterns
    while True:
        excerpt = read_relevant_lines(file, spared, leaves_out_rows)
        fits = PatternMatches(excerpt.document(file.name), patterns)
        try:
            results = _apply_text_readers(fits, file)
        except InputError:
            if not excerpt.rows:  # or else they may be what a reader misses
                raise
            results = []
        if needed := excerpt.line_forms_partly_skipped(chain(_used_line_numbers(results), fits.used_lines())):
            spared |= needed
        elif excerpt.has_skipped_rows_outside_tables(results):
            leaves_out_rows = False
        else:
            return _with_pattern_notes(results, fits)


def _with_pattern_notes(results: list[ParseResult], fits: PatternMatches) -> list[ParseResult]:
    notes = [*fits.diagnostics(), *propose_patterns(fits, results)]
    return [*results, ParseResult(fits.document.source, format=ABOUT_PATTERNS, diagnostics=notes)] if notes else results


def _used_line_numbers(results: list[ParseResult]) -> Iterator[int | None]:
    """Yield the number of each line that the results took or refer to."""
    for parsed in (parsed for parsed in results if parsed.format != LOOP_FORMAT):  # a loop is read from the whole file
        yield from chain.from_iterable(parsed.lines)
        yield from (diagnostic.line for diagnostic in parsed.diagnostics)
        yield from (row.line for row in parsed.rows())
        yield from (crash.line for crash in parsed.crashes)


def _apply_text_readers(fits: PatternMatches, file: LogFile) -> list[ParseResult]:
    results = fits.results()
    document = fits.document.without(lines for parsed in results for lines in parsed.taken)
    for level in (
        ReaderStage.JSON,
        ReaderStage.TEXT,
        ReaderStage.UNKNOWN_VARIANT,
        ReaderStage.JOB,
        ReaderStage.GENERAL,
        ReaderStage.CRASH,
    ):
        if document.has_only_blanks_left():
            break
        if level == ReaderStage.TEXT:  # JSON may be one long line
            document.check_line_lengths()
        if (
            level == ReaderStage.GENERAL
            and not any(each.has_data for each in results)
            and SIGN_OF_LOOP.search(document.words)
        ):
            found = resolve_name("analysis.read.loops.reader:read")(file, document, _apply_general_readers)
        else:
            found = _without_overlaps(_apply_readers(level, document, document.words), document)
        document = document.without(lines for parsed in found for lines in parsed.taken)
        results += found
    for section in (section for parsed in results for section in parsed.sections):
        section.rank = document.ranks.get(section.line, section.rank)
    for parsed in results:
        parsed.lines = document.line_ranges(parsed.taken)
    results = [number_entries(parsed, document.ranks) for parsed in fits.with_labels(results)]
    number_runs(results, document.ranks)
    _note_truncated_last_number(results, document)
    return [parsed for parsed in results if parsed.has_data or parsed.diagnostics]


def _apply_general_readers(document: Document) -> list[ParseResult]:
    return _without_overlaps(_apply_readers(ReaderStage.GENERAL, document, document.words), document)


def _note_truncated_last_number(results: list[ParseResult], document: Document) -> None:
    """Add a note if the file ends in a digit, unless a reader has already reported that line.

    A row that breaks off early may look like other output to its reader, and whatever followed it is lost.
    """
    line, with_data = document.last_line_if_ending_in_digit(), [parsed for parsed in results if parsed.has_data]
    if line and with_data and not any(each.line == line for parsed in results for each in parsed.diagnostics):
        with_data[-1].add_note(Code.MAY_BE_CUT, line)


def _apply_readers(level: ReaderStage, content: LogFile | Document, lowered: str) -> list[ParseResult]:
    results = []
    for form in FORMATS:
        if form.level == level and any(hint in lowered for hint in form.hints):
            reader = resolve_name(f"analysis.read.{form.reader}")
            results += [replace(parsed, format=parsed.format or form.name) for parsed in reader(content)]
    return results


def _without_overlaps(results: list[ParseResult], document: Document) -> list[ParseResult]:
    """Return the results with one format for each line. The one with data wins, and then the one that took more."""
    if len({parsed.format for parsed in results}) < 2:
        return results
    owners: dict[int, ParseResult] = {}
    settled = dict(enumerate(results))
    for position, parsed in sorted(enumerate(results), key=lambda pair: _result_priority(pair[1]), reverse=True):
        claims = _lines_result_cannot_share(parsed, document)
        contested = (index for index in claims if owners.get(index, parsed).format != parsed.format)
        index = next(contested, None)
        if index is None:
            owners |= dict.fromkeys(claims, parsed)
        elif parsed.has_data:
            settled[position] = only_doubt = ParseResult(document.source, format=parsed.format)
            formats = {"chosen": owners[index].format, "other": parsed.format}
            only_doubt.add_note(Code.AMBIGUOUS_FORMAT, document.numbers[index], doubt=True, **formats)
        else:
            del settled[position]
    return list(settled.values())


def _result_priority(parsed: ParseResult) -> tuple[bool, int, str]:
    return parsed.has_data, sum(map(len, parsed.taken)), parsed.format


def _lines_result_cannot_share(parsed: ParseResult, document: Document) -> list[int]:
    """Return the lines that a result cannot share. Those without a sample may be lines that any tool prints."""
    taken = [index for lines in parsed.taken for index in lines]
    if parsed.sections or not parsed.samples:
        return taken
    sample_lines = {row.line for row in parsed.samples}
    return [index for index in taken if document.numbers[index] in sample_lines]
