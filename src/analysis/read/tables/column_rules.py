"""The one ordered table of rules that gives each column its role, and the tests behind the rules.

Each rule in turn is tried on every column that has no role yet, so a test may rely on the roles above it. A wrong split
shows as unmatched cases and a wrong merge shows as nothing, so where the data cannot decide, rows stay apart.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from analysis.model import units
from analysis.model.coded import group_count
from analysis.model.codes import Code
from analysis.model.columns import HEADINGS, MEASUREMENT_COLUMNS
from analysis.model.sentence import fill
from analysis.model.vocabulary import REPEAT_COUNTERS, is_listed_word_and_number, is_one_of, mentions, without_words
from analysis.read.lines.kinds import COUNTER_WORDS
from analysis.read.tables.groups import MAIN_ROLES, MergedColumn, Role, RoleDecision, TableGroup
from analysis.read.tables.outcomes import StatusKind, is_success_count_name
from analysis.read.tables.overrides import Override
from analysis.read.tables.ratios import MOST_SEARCHED_COLUMNS, is_quotient
from analysis.read.tables.table import (
    CLOCK,
    RATIO_UNITS,
    STATISTICS,
    are_within_factor,
    is_timing_name,
    name_without_timing_words,
)
from analysis.read.tables.templates import rises_evenly

_RESULTS = ("higher_is_better", "lower_is_better", "other_result")  # lists of the vocabulary
_ROWS_FOR_A_PATTERN = 3  # fewer can agree by chance
_LONG_COUNT = 100  # values; a longer column is only sampled, so its count has gaps
_UNEVEN_STEPS, _LARGE_COUNT = 5, 10_000  # a running count has at least so many different steps, and gets so large
_MOSTLY_SHARED = 0.5  # of a setting's values; a side may have run a few more or fewer
# These are factors from a column's least value to its greatest.
_STEADY_RANGE, _MOVING_RANGE = 1.02, 1.1
_SWEEP_RANGE = 2  # a result such as a temperature drifts less
_UNEVEN = 1.5  # the steps of a counter that is printed by the clock differ by up to this factor
_PRODUCT_ROUNDING = 0.02
_INTERVAL = re.compile(r"[(\[] ?[-+]?[\d.]+ ?([a-zµμ/%]*) ?(?:[,;–-]|\.\.) ?[-+]?[\d.]+ ?([a-zµμ/%]*) ?[)\]]")
_NUMBER_WITH_UNIT = re.compile(r"\d ?(?:[KMGT]i?B|bytes|[nuµm]?s)\b")  # `copy 4 MB` names a case, and no metric
_READING = re.compile(r"[~≈<>$€£]? ?\d")
_SAME_QUANTITY_FACTOR = 5  # two columns of one quantity are mostly closer than this


class Rule(NamedTuple):
    """A column that passes the `test` gets the role, and users see the reason. The test's name is the rule's name.

    A rule has a `doubt` if a column that passes could also have another role.
    """

    role: Role
    test: Callable[[MergedColumn, TableGroup], bool]
    reason: str
    doubt: Code | None = None


def assign_roles(group: TableGroup, overrides: Sequence[Override]) -> None:
    """Give every column of the group a role: by an override if one names it, or else by the first rule that fits."""
    for override in overrides:
        for column in filter(override.matches, group.columns):
            reason = fill("{--column} says so")
            group.decisions[column] = RoleDecision(override.role, reason, is_from_user=True, unit=override.unit)
    if side_column := _find_side_column(group):
        group.decisions[side_column] = RoleDecision(Role.LABEL, fill("{--baseline} names one of its values"))
        group.row_sides = side_column.labels.codes
    for rule in _role_rules_in_order():
        for column in group.columns_without_role():
            if rule.test(column, group):
                group.decisions[column] = RoleDecision(rule.role, rule.reason, rule.doubt, column.status_kind)


def _role_rules_in_order() -> list[Rule]:
    return [
        # Columns that describe other cells, count repeats or hold names
        Rule(Role.UNIT, _is_column_of_unit_names, "it gives each row's unit"),
        Rule(Role.STATISTIC, _is_column_of_statistic_names, "it gives each row's statistic"),
        Rule(Role.IGNORE, _is_exported_file_or_line, "it is a value's place in benchbook's own export"),
        Rule(Role.IGNORE, _is_empty, "it is empty"),
        Rule(Role.STATUS, _reports_failures, "it says whether each run worked"),
        Rule(Role.SPREAD, _holds_intervals, "it holds an interval around another column"),
        Rule(Role.METRIC, _is_column_of_metric_names, "it says what each row measures"),
        Rule(Role.REPEAT, _is_repeat_counter, "it counts runs"),
        Rule(Role.IGNORE, _is_simulated_clock, "it rises by exactly equal steps, as a simulation's clock does"),
        Rule(Role.IGNORE, _is_row_index, "it numbers the rows"),
        Rule(Role.IGNORE, _has_measurements_as_text, "it holds readings, and the columns on its left tell rows apart"),
        Rule(Role.LABEL, _holds_names, "it holds names"),
        Rule(Role.IGNORE, _is_ranking, "it ranks rows that their names already tell apart"),
        # Columns that were computed from others
        Rule(Role.RATIO, _is_ratio, "it is a ratio of other columns, which is recomputed"),
        Rule(Role.DIFFERENCE, _is_difference, "its name says that it compares two other columns"),
        Rule(Role.SPREAD, _is_spread, "it is the error or interval of another column"),
        # Amounts of work, which a gate checks
        Rule(
            Role.IGNORE,
            _is_time_for_unequal_work,
            "it is an amount over the rate beside it, and the sides differ in that amount",
        ),
        Rule(
            Role.IGNORE,
            _is_duration_of_varying_count,
            "it is for unequal amounts of work, and a time for each item is given",
        ),
        Rule(Role.RESULT, _is_success_count, "it counts the work that succeeded"),
        Rule(Role.RESULT, _is_work_amount_unequal_by_side, "it is an amount of work, and the sides differ in it"),
        # Named settings, and then the columns that hold what is compared
        Rule(Role.RESULT, _changes_during_training, "it changes from step to step of one training run"),
        Rule(Role.RESULT, _is_loss_or_accuracy, "it says how well a model has learnt"),
        Rule(Role.LABEL, _is_unchanged_setting, "its name is that of a setting"),
        Rule(Role.TIME, _may_be_rate_or_seconds, "it ends in seconds, though after a plural", Code.TIME_MAY_BE_RATE),
        Rule(Role.TIME, _has_time_unit, "it has a unit of time"),
        Rule(Role.RATE, _may_be_wall_time, "its unit is a time for each day or hour", Code.RATE_MAY_BE_TIME),
        Rule(Role.RATE, _has_rate_unit, "its unit is a rate"),
        Rule(Role.RATE, _has_rate_name, "its name means a rate"),
        Rule(Role.TIME, _has_time_name, "its name means a time"),
        Rule(Role.VALUE, _has_statistic_or_run_name, "it is named as a statistic or a run"),
        Rule(Role.VALUE, _is_named_as_baseline, fill("{--baseline} names it")),
        Rule(Role.VALUE, _resembles_timing_beside_it, "its values are like those of a measure beside it"),
        Rule(
            Role.VALUE,
            _is_trailing_plain_number_column,
            "no column is a time or a rate, and the values begin here or earlier",
        ),
        # The other numbers, which are either settings that name cases, or results
        Rule(Role.IGNORE, _is_running_count, "it is a count that creeps up from row to row"),
        Rule(Role.LABEL, _is_swept, "it takes the same values for several cases, as a setting does"),
        Rule(Role.LABEL, _is_date_naming_cases, "it dates rows whose values are too far apart to be repeats"),
        Rule(Role.IGNORE, _is_metadata_column, "it is a date, remark, limit or input that names no case"),
        Rule(
            Role.RESULT,
            _is_changed_setting,
            "it is named as a setting, but the sides differ in it",
            Code.SETTING_TAKEN_AS_RESULT,
        ),
        Rule(Role.RESULT, _has_result_name, "its name is that of a result"),
        Rule(Role.RESULT, _varies_between_repeats, "it varies between the runs of one case"),
        Rule(Role.LABEL, _is_shared_by_sides, "it tells rows apart, with the same values on both sides"),
        Rule(
            Role.RESULT,
            _may_be_sweep_differing_by_side,
            "it tells rows apart, but the sides differ in it",
            Code.SWEEP_TAKEN_AS_RESULT,
        ),
        Rule(Role.RESULT, _differs_between_sides, "the sides differ in it"),
        Rule(Role.LABEL, _is_only_possible_case_label, "nothing else tells the rows apart"),
        Rule(
            Role.LABEL,
            _may_be_setting,
            "it tells rows apart, though by other values for each case",
            Code.NUMBER_TAKEN_AS_LABEL,
        ),
        Rule(Role.LABEL, _is_placed_like_setting, "it stands left of the measures"),
        Rule(Role.RESULT, _is_numeric_column, "it looks measured, and names no case"),
        Rule(Role.LABEL, _always_true, "it tells rows apart"),
    ]


def _find_side_column(group: TableGroup) -> MergedColumn | None:
    """Return the column that has the baseline among its values, so that the others can be tested on both sides."""
    wanted = group.baseline.lower().removesuffix(".0")  # as labels spell whole numbers
    if not wanted or any(_is_named_as_baseline(column, group) for column in group.columns):
        return None
    columns = [
        column
        for column in (*group.columns_with_role(Role.LABEL), *group.columns_without_role())
        if not column.time_or_rate_by_unit
    ]
    for column in columns:
        if any(wanted in (value.lower(), f"{column.header}={value}".lower()) for value in column.labels.values):
            return column
    for column in columns:
        if not column.is_numeric and any(wanted in value.lower() for value in column.labels.values):
            return column
    return None


# Columns that describe other cells, count repeats or hold names


def _is_column_of_unit_names(column: MergedColumn, _: TableGroup) -> bool:
    return is_one_of(column.header, "unit") and not column.sampled_numbers


def _is_column_of_statistic_names(column: MergedColumn, _: TableGroup) -> bool:
    known = (is_one_of(text, *STATISTICS) or text in ("sample", "once") for text in column.sampled_texts)
    return is_one_of(column.header, "statistic") and all(known)


def _is_exported_file_or_line(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column gives each value's file or line, in a table that benchbook exported."""
    return column.header in ("source", "line") and set(MEASUREMENT_COLUMNS) <= {other.header for other in group.columns}


def _is_empty(column: MergedColumn, _: TableGroup) -> bool:
    return not column.sampled_texts and not is_timing_name(column.header)


def _reports_failures(column: MergedColumn, group: TableGroup) -> bool:
    return column.status_kind is not None and not _holds_commit_messages(column, group)


def _holds_commit_messages(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column has one text for each commit, such as `Fix a timeout`. Errors would leave most blank."""
    texts = column.labels
    if column.status_kind != StatusKind.REMARK or any(is_one_of(text, "missing", "success") for text in texts.values):
        return False
    commits = [other.labels.codes for other in group.columns if is_one_of(other.header, "commit")]
    is_named = is_one_of(column.header, "about_a_run")
    return is_named and any(group_count(own, texts.codes) == group_count(own) for own in commits)


def _holds_intervals(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column's cells are like `[1.2 ms, 1.4 ms]`. Without a unit or a name to say so, they are shapes."""
    intervals = [_INTERVAL.fullmatch(text) for text in column.sampled_texts]
    is_stated = column.name_has_word_from("spread") or all(
        each and units.time_or_rate_of_unit(each[2]) for each in intervals
    )
    return all(intervals) and is_stated and any(map(_is_timing, _other_numeric_columns(column, group)))


def _is_column_of_metric_names(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column's cells name what the numbers beside it measure, where their own headers do not."""
    values = [other for other in group.columns if other.is_numeric and not other.name_has_word_from("setting")]
    if column.is_numeric or column.header in HEADINGS or not values or group.columns_with_role(Role.METRIC):
        return False
    if any(units.time_or_rate_of_unit(member.header_unit) for other in values for member in other.members):
        return False
    names = set(column.sampled_texts)
    with_units = sum(bool(units.split_name_and_unit(name)[1]) for name in names if not _NUMBER_WITH_UNIT.search(name))
    are_metrics = all(is_timing_name(name) or mentions(name, *_RESULTS) for name in names)
    has_rate = any(mentions(name, "rate") for name in names)
    return is_one_of(column.header, "metric") or with_units > len(names) / 2 or (are_metrics and has_rate)


def _is_repeat_counter(column: MergedColumn, _: TableGroup) -> bool:
    """Say whether a column's header or cells name a run, a trial, a seed or a sample."""
    name, texts, numbers = without_words(column.header, "number"), column.sampled_texts, column.sampled_numbers
    is_counter_name = is_one_of(name, *REPEAT_COUNTERS)
    if texts and all(is_listed_word_and_number(text, *REPEAT_COUNTERS) for text in texts):
        return not mentions(column.header, "name", "setting") and (is_counter_name or name == "section")
    if not column.holds_integers:
        return False
    if is_one_of(name, "run") and len(name) > 1:
        return True
    is_restarting_index = column.header == "#" and len(set(numbers)) < len(numbers)
    steps = np.diff(sorted(set(numbers)))
    is_later_stretch = is_counter_name and len(steps) >= _ROWS_FOR_A_PATTERN and steps.max() <= _UNEVEN * steps.min()
    return is_later_stretch or ((is_counter_name or is_restarting_index) and _looks_like_counter(numbers))


def _is_simulated_clock(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a time only follows a counter, while another timing is measured."""
    if column.time_or_rate_by_unit != "time" or not group.columns_with_role(Role.REPEAT):
        return False
    times = column.members[0].non_missing_numbers[:_LONG_COUNT].tolist()
    return len(times) > _ROWS_FOR_A_PATTERN and rises_evenly(times) and bool(_other_timing_columns(column, group))


def _is_row_index(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column only numbers the rows. An `id` with no other names beside it names cases, though."""
    header = column.header.lower()
    is_number = column.holds_integers and (is_one_of(header, "number") or header in ("", "#", "unnamed: 0"))
    if not (is_number or is_one_of(header, "request_id")):
        return False
    others = (other for other in group.columns_without_role() if other is not column)
    if header == "id" and not any(not other.is_numeric or other.name_has_word_from("setting") for other in others):
        return False
    is_unique = all(len(member.texts.distinct.values) == len(member.texts) for member in column.members)
    return is_unique and (header != "" or _looks_like_counter(column.sampled_numbers))


def _has_measurements_as_text(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column holds results such as `248 W` or `$4.00`, which no case needs as its name."""
    if (
        column.is_numeric
        or not column.name_has_word_from(*_RESULTS)
        or not all(map(_READING.match, column.sampled_texts))
    ):
        return False
    left = group.columns[: column.position]
    if not any(map(_is_timing, left)):  # settings stand before the timings
        return False
    naming = (other.labels.codes for other in left if not other.is_numeric or _has_setting_name(other))
    return group_count(group.row_sides, *naming) == len(group.row_sides)


def _holds_names(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column holds words or identifiers, other than dates and remarks."""
    is_identifier = is_one_of(without_words(column.header, "number"), "identifier") and not column.time_or_rate_by_unit
    return (is_identifier or not column.is_numeric) and not _is_date_or_remark(column, group)


def _is_ranking(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column gives places from 1 on. The ranks of a job start at 0."""
    is_named = is_one_of(column.header, "ranking") and column.holds_integers and min(column.sampled_numbers) == 1
    return is_named and bool(group.columns_with_role(Role.LABEL)) and not group.tells_rows_apart(column)


def _looks_like_counter(numbers: list[float]) -> bool:
    distinct = set(numbers)
    return min(distinct, default=2) <= 1 and (max(distinct) <= len(distinct) or len(distinct) > _LONG_COUNT)


# Columns that were computed from others


def _is_ratio(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is a ratio by its name or its unit, or equals one earlier column over another."""
    others = [other for other in group.columns_without_role() if other.is_numeric and other is not column]
    if not column.is_numeric or column.time_or_rate_by_unit or not column.position or not others:
        return False
    if column.unit in RATIO_UNITS or (column.name_has_word_from("ratio") and not group.is_swept(column)):
        return True
    if column.unit or column.holds_integers or column.name_has_word_from("time", "rate", "setting"):
        return False
    if "/" in column.header and any(other.name and other.name in column.header for other in others):
        return True
    if len(set(column.sampled_numbers)) < _ROWS_FOR_A_PATTERN:
        return False
    earlier = [
        other for other in others if other.position < column.position and not other.name_has_word_from("setting")
    ]
    pairs = permutations(earlier[:MOST_SEARCHED_COLUMNS], 2)
    return any(is_quotient(column.members[0], top.members[0], bottom.members[0]) for top, bottom in pairs)


def _is_difference(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is named as a difference, and has two columns to compare. A saving needs only one."""
    numeric = (other for other in group.columns_without_role() if other.is_numeric)
    compared = sum(not other.name_has_word_from("difference", "setting") for other in numeric)
    needed = 1 if column.name_has_word_from("saving") else 2
    is_named = column.is_numeric and column.name_has_word_from("difference") and compared >= needed
    return is_named and not _is_timing_named_diff(column, group)


def _is_timing_named_diff(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column such as `diff_ms` times an operation, as it is positive and follows from no two others."""
    if column.time_or_rate_by_unit != "time" or column.name_has_word_from("saving") or (column.numbers <= 0).any():
        return False
    others = [other for other in _other_numeric_columns(column, group) if other.time_or_rate_by_unit == "time"]
    own, *times = (each.numbers * (units.seconds_per(each.unit) or 1) for each in (column, *others))
    gaps = ((abs(abs(a - b) - own), np.fmax(a, b)) for a, b in combinations(times[:MOST_SEARCHED_COLUMNS], 2))
    return len(times) > 1 and all((gap > _PRODUCT_ROUNDING * larger).any() for gap, larger in gaps)


def _is_spread(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is named as the error or interval of another. A standard deviation is a statistic."""
    words = (
        ("spread", "error") if column.time_or_rate_by_unit or column.name_has_word_from("time", "rate") else ("spread",)
    )
    if not column.is_numeric or _is_named_as_baseline(column, group):
        return False
    if not (column.name_has_word_from(*words) or column.name in ("±", "+/-")) or column.name_has_word_from(
        "percentile"
    ):
        return False
    others = (other for other in _other_numeric_columns(column, group) if not other.name_has_word_from(*words))
    timings = [
        name_without_timing_words(other.name)
        for other in others
        if is_timing_name(other.header) or other.time_or_rate_by_unit
    ]
    if not timings:
        return False
    subject = without_words(column.name, *words, "time", "rate").strip("±+/%0123456789 _")
    if column.name_has_word_from("stddev") or subject.lower() in map(str.lower, timings):  # as in `std_err` or `fwd_ci`
        return True
    return not subject and len(set(timings)) == 1  # beside `conv_ms` and `pool_ms`, `range_ms` is one more operation


# Amounts of work


def _is_time_for_unequal_work(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a time is for an amount, such as a batch, in which the sides differ. Then only the rate compares."""
    if column.time_or_rate_by_unit != "time":
        return False
    others = _other_numeric_columns(column, group)[:MOST_SEARCHED_COLUMNS]
    amounts = [other for other in others if other.holds_integers and _differs_between_sides(other, group)]
    return any(
        _is_time_times_rate(amount, column, rate) and not group.tells_rows_apart(amount)
        for rate in others
        if rate.time_or_rate_by_unit == "rate"
        for amount in amounts
    )


def _is_time_times_rate(amount: MergedColumn, time: MergedColumn, rate: MergedColumn) -> bool:
    per_second = units.parse_rate_unit(rate.unit)
    return _is_product(
        amount, time, rate, (units.seconds_per(time.unit) or 0) * (per_second.scale if per_second else 0)
    )


def _is_product(product: MergedColumn, first: MergedColumn, second: MergedColumn, scale: float) -> bool:
    printed, computed = product.numbers, first.numbers * second.numbers * scale
    excess = abs(printed - computed) - _PRODUCT_ROUNDING * np.maximum(abs(printed), abs(computed))
    return not (np.isnan(excess).all() or (excess > 0).any())


def _is_duration_of_varying_count(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a time is only how long a loop or a load test ran, for a count that varies and names no case."""
    if not (seconds := units.seconds_per(column.unit)) or "/" in column.unit:
        return False
    others = _other_numeric_columns(column, group)[:MOST_SEARCHED_COLUMNS]
    counts = [other for other in others if other.holds_integers and is_one_of(other.name, "amount_of_work")]
    counts = [count for count in counts if len(count.labels.values) > 1 and not group.tells_rows_apart(count)]
    times = [other for other in others if other.time_or_rate_by_unit == "time"]
    is_load_test = any(other.time_or_rate_by_unit == "rate" for other in others) and any(
        is_one_of(time.name, "percentile") for time in times
    )
    if is_load_test and is_one_of(column.name, "length_of_test"):
        return bool(counts)
    return any(
        _is_product(column, count, time, (units.seconds_per(time.unit) or 0) / seconds)
        for count in counts
        if count.name_has_word_from("loop_count")
        for time in times
    )


def _is_success_count(column: MergedColumn, group: TableGroup) -> bool:
    return is_success_count_name(column.name) and _is_count_beside_timing(column, group)


def _is_work_amount_unequal_by_side(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a case did other amounts of work on the two sides. An amount that is swept names cases instead."""
    is_amount = is_one_of(column.name, "amount_of_work") and _is_count_beside_timing(column, group)
    return is_amount and _differs_between_sides(column, group) and not group.tells_rows_apart(column)


def _is_count_beside_timing(column: MergedColumn, group: TableGroup) -> bool:
    return column.holds_integers and not column.holds_unix_times and bool(_other_timing_columns(column, group))


# Columns that hold what is compared


def _may_be_rate_or_seconds(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a header is like `lookups_sec`, which may be the seconds that lookups took or lookups a second."""
    is_plural = re.search(r"[a-z]{2}[^isu_]s_(s|sec)$", column.header.lower()) and not column.name_has_word_from("time")
    return bool(is_plural) and _has_time_unit(column, group)


def _has_time_unit(column: MergedColumn, group: TableGroup) -> bool:
    return (column.time_or_rate_by_unit == "time" or column.unit == CLOCK) and _may_be_measured(column, group)


def _may_be_wall_time(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a header is like `s/day`, which may be simulated seconds a day or the time for a simulated day."""
    is_unclear = units.may_be_wall_time(column.unit) and not column.name_has_word_from("simulated", "rate")
    return is_unclear and _has_rate_unit(column, group)


def _has_rate_unit(column: MergedColumn, group: TableGroup) -> bool:
    return column.time_or_rate_by_unit == "rate" and _may_be_measured(column, group)


def _has_rate_name(column: MergedColumn, group: TableGroup) -> bool:
    return column.name_has_word_from("rate") and _may_be_timing_without_unit(column, group)


def _has_time_name(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column has a name such as `latency` or `step_time`. `time_step` is a setting, though."""
    is_step = column.name.lower().endswith(("step", "steps")) and "per" not in column.name.lower()
    is_count = column.name.lower() == "times" and column.holds_integers and bool(_other_timing_columns(column, group))
    return (
        column.name_has_word_from("time") and not (is_step or is_count) and _may_be_timing_without_unit(column, group)
    )


def _has_statistic_or_run_name(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is named like `run2`, or like `mean` or `std`, alone or after a timing's name."""
    if not column.is_numeric or (column.unit and not group.columns_with_role(Role.METRIC)):
        return False
    base_names = {"", *(name_without_timing_words(other.name) for other in group.columns_with_role(*MAIN_ROLES))}
    is_statistic = column.name_has_word_from(*STATISTICS) and name_without_timing_words(column.name) in base_names
    return is_statistic or is_listed_word_and_number(column.name, "run")


def _is_named_as_baseline(column: MergedColumn, group: TableGroup) -> bool:
    return column.is_numeric and group.baseline.lower() in {column.header.lower(), column.name.lower()} - {""}


def _resembles_timing_beside_it(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a ratio column compares this one with a timing, or it is an average near a timing with no unit."""
    if not column.is_numeric or column.unit or column.name_has_word_from(*_RESULTS):
        return False
    own, timings = column.members[0], [other.members[0] for other in group.columns_with_role(Role.TIME, Role.RATE)]
    has_fractions = any(cell.value % 1 for timing in timings for cell in timing.sampled_cells)
    if column.holds_integers and column.holds_round_numbers and has_fractions:  # a count, as in workers over time
        return False
    pairs = [pair for timing in timings for pair in ((own, timing), (timing, own))]
    if any(is_quotient(ratio.members[0], *pair) for ratio in group.columns_with_role(Role.RATIO) for pair in pairs):
        return True
    are_near = (are_within_factor(own, timing, _SAME_QUANTITY_FACTOR) for timing in timings if not timing.unit)
    return column.name_has_word_from("mean", "median") and any(are_near)


def _is_trailing_plain_number_column(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is among the last columns of plain numbers, in a table with no time, rate or statistic."""
    values = group.columns_with_role(Role.VALUE)
    has_statistics = any(
        other.name_has_word_from(*STATISTICS) and not name_without_timing_words(other.name) for other in values
    )
    if group.columns_with_role(Role.TIME, Role.RATE) or has_statistics or _is_configured_time_or_rate(column, group):
        return False
    return column in _value_columns(group)


def _may_be_measured(column: MergedColumn, group: TableGroup) -> bool:
    if column.header.startswith(f"{column.unit}_") and column.name_has_word_from("higher_is_better"):  # as in `ms_ssim`
        return False
    return column.is_numeric and not (_is_date_or_remark(column, group) or _is_configured_time_or_rate(column, group))


def _may_be_timing_without_unit(column: MergedColumn, group: TableGroup) -> bool:
    is_other_quantity = _is_percentage(column) or units.bytes_per(column.unit)
    is_named_otherwise = column.name_has_word_from("number", "other_result") or column.name.lower().endswith("version")
    return not (is_other_quantity or is_named_otherwise) and _may_be_measured(column, group)


def _value_columns(group: TableGroup) -> list[MergedColumn]:
    """Return the columns from the first that surely holds values to the last, with any like them on their left."""
    candidates = [column for column in group.columns if _may_hold_values(column, group)]
    plain = [column for column in candidates if not (column.name_has_word_from(*_RESULTS) or _has_one_unit(column))]
    if not plain:  # a lone `cost` is the value, but `accuracy` and `memory_mb` keep their names
        lone = candidates if len(candidates) == 1 else []
        return [column for column in lone if not column.unit and not column.name_has_word_from("higher_is_better")]
    if named := [column for column in plain if is_one_of(column.name, "value")]:
        return named
    last = len(plain) - 1
    first = next((position for position, column in enumerate(plain) if _surely_holds_values(column, group)), last)
    is_alone = first == last and not (
        plain[last].name_has_word_from("value") or _differs_between_sides(plain[last], group)
    )
    if is_alone and first and not group.is_swept(plain[first - 1]):  # a table by itself needs two columns to compare
        first -= 1
    while first and _is_similar_to_value_column(plain[first - 1], plain[first], group):
        first -= 1
    return plain[first:]


def _has_one_unit(column: MergedColumn) -> bool:
    return bool(column.unit) and not column.members[0].mixes_timings_with_other_units


def _may_hold_values(column: MergedColumn, group: TableGroup) -> bool:
    if column in group.decisions:
        return group.decisions[column].role == Role.VALUE
    names_rows = not column.position and len(group.columns) > 1 and not group.columns_with_role(Role.LABEL)
    if not column.is_numeric or (names_rows and not _looks_measured(column, group)):
        return False
    return not (_has_setting_name(column) or _is_date_or_remark(column, group))


def _looks_measured(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a first column holds readings. Settings are round, or sorted, or shared by the sides."""
    if column.holds_round_numbers or (group.share_of_values_on_both_sides(column) or 0) >= _MOSTLY_SHARED:
        return False
    return _max_over_min(column) < _SWEEP_RANGE if _is_sorted(column) or column.holds_integers else True


def _surely_holds_values(column: MergedColumn, group: TableGroup) -> bool:
    if not column.holds_integers and not group.is_swept(column):
        return True
    is_named = column.name_has_word_from("value") and not (column.holds_integers and column.holds_round_numbers)
    return is_named or _is_named_as_baseline(column, group) or _differs_between_sides(column, group)


def _is_similar_to_value_column(column: MergedColumn, values: MergedColumn, group: TableGroup) -> bool:
    return not group.is_swept(column) and are_within_factor(column.members[0], values.members[0], _SAME_QUANTITY_FACTOR)


# The other numbers, which are either settings that name cases, or results


def _changes_during_training(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a number varies in a table that has a timing, a loss, and one row for each step."""
    is_other_number = column.is_numeric and not _is_timing(column) and _other_timing_columns(column, group)
    if not is_other_number or not any("loss" in other.name.lower() for other in group.columns):
        return False
    steps = [other.members[0] for other in group.columns_with_role(Role.REPEAT) if other.name.lower() in COUNTER_WORDS]
    is_one_run = any(len(step.texts.distinct.values) == len(step.texts) for step in steps)
    return is_one_run and len(column.members[0].texts.distinct.values) > 1


def _is_loss_or_accuracy(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is one of these in a table with both. Alone, a loss of packets may be a setting."""
    losses = [other for other in group.columns if other.is_numeric and "loss" in other.name.lower()]
    scores = [other for other in group.columns if other.is_numeric and other.name_has_word_from("higher_is_better")]
    return bool(losses and scores) and column in (*losses, *scores) and not _is_timing(column)


def _is_unchanged_setting(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is named as a setting. Between the rows of one table, an odd size in MB is an outcome."""
    is_odd_size = units.bytes_per(column.unit) and not column.holds_round_numbers
    if is_odd_size and group.baseline and _differs_between_sides(column, group):
        return False
    return _has_setting_name(column) and not _has_changed_between_sides(column, group)


def _is_changed_setting(column: MergedColumn, group: TableGroup) -> bool:
    return _has_setting_name(column) and _has_changed_between_sides(column, group)


def _is_running_count(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether large whole numbers only rise, by uneven steps and too little for a sweep, as keys written do."""
    if not column.holds_integers or column.holds_round_numbers or group.share_of_values_on_both_sides(column):
        return False
    for member in column.members:
        counts = member.non_missing_numbers
        steps = set(np.unique(np.diff(counts))) - {0}
        if len(steps) < _UNEVEN_STEPS or min(steps) < 0 or not _LARGE_COUNT <= counts[-1] < _SWEEP_RANGE * counts[0]:
            return False
    return group.tells_rows_apart(column)


def _is_swept(column: MergedColumn, group: TableGroup) -> bool:
    return group.is_swept(column)


def _is_date_naming_cases(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether only dates tell apart rows of very different values. Where sides are compared, such rows are runs."""
    is_compared = group.baseline or group.side_count > 1
    if is_compared or not (column.holds_dates and group.tells_rows_apart(column)):
        return False
    return any(map(group.varies_more_than_repeats, group.columns_with_role(*MAIN_ROLES)[:1]))


def _is_metadata_column(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is a date, remark, limit or input that does not tell rows apart alike on both sides."""
    is_date_or_remark = _is_date_or_remark(column, group)
    if not (is_date_or_remark or _is_configured_time_or_rate(column, group)):
        return False
    if not group.tells_rows_apart(column):
        return True
    overlap = group.share_of_values_on_both_sides(column)
    if overlap is None:
        return is_date_or_remark
    return overlap < _MOSTLY_SHARED or (is_date_or_remark and not group.is_same_on_both_sides(column))


def _has_result_name(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is named like `accuracy`, or is a percentage. A `count` of 10, 100 and 1,000 is a sweep."""
    if not column.is_numeric or not (column.name_has_word_from(*_RESULTS) or _is_percentage(column)):
        return False
    is_wide = max(column.sampled_numbers, default=0) >= _SWEEP_RANGE * min(column.sampled_numbers, default=1)
    is_like_sweep = column.holds_round_numbers and (is_wide or group.is_same_on_both_sides(column))
    return not (
        is_like_sweep and group.share_of_values_on_both_sides(column) in (None, 1) and group.tells_rows_apart(column)
    )


def _varies_between_repeats(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column differs between rows that a counter already marks as repeats of one case."""
    return column.is_numeric and group.has_numbered_repeats() and group.tells_rows_apart(column)


def _is_shared_by_sides(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column tells rows apart, with mostly the same values on both sides."""
    return group.tells_rows_apart(column) and (group.share_of_values_on_both_sides(column) or 0) >= _MOSTLY_SHARED


def _may_be_sweep_differing_by_side(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column tells rows apart by round numbers. The rule above has taken those that the sides share."""
    return (
        column.holds_round_numbers
        and group.share_of_values_on_both_sides(column) is not None
        and group.tells_rows_apart(column)
    )


def _differs_between_sides(column: MergedColumn, group: TableGroup) -> bool:
    return group.share_of_values_on_both_sides(column) is not None and not group.is_same_on_both_sides(column)


def _is_only_possible_case_label(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether only this column could name a case, and its numbers are round, or are sorted and on the left."""
    is_plausible = column.holds_round_numbers or (_is_placed_like_setting(column, group) and _is_sorted(column))
    return not group.columns_with_role(Role.LABEL) and is_plausible and group.tells_rows_apart(column)


def _may_be_setting(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column tells rows apart, and has the round numbers or the place of a setting."""
    return group.tells_rows_apart(column) and (column.holds_round_numbers or _is_placed_like_setting(column, group))


def _is_placed_like_setting(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column stands left of all that is compared, and holds numbers that could have been chosen."""
    return all(
        column.position < other.position for other in group.columns_with_role(*MAIN_ROLES)
    ) and _has_setting_like_numbers(column)


def _is_numeric_column(column: MergedColumn, _: TableGroup) -> bool:
    return column.is_numeric


def _always_true(_column: MergedColumn, _group: TableGroup) -> bool:
    return True


def _has_setting_name(column: MergedColumn) -> bool:
    """Say whether a column is named like `batch`, and holds numbers that could have been chosen."""
    if not column.is_numeric or not column.name_has_word_from("setting") or _is_timing(column):
        return False
    if column.name_has_word_from("higher_is_better", "lower_is_better"):
        return False
    if column.name_has_word_from("other_result"):
        return column.holds_integers
    return _has_one_unit(column) or _has_setting_like_numbers(column)


def _has_setting_like_numbers(column: MergedColumn) -> bool:
    """Say whether a column's numbers are whole or round. In the first column, any number may be a setting."""
    return column.holds_integers or column.holds_round_numbers or not column.position


def _is_sorted(column: MergedColumn) -> bool:
    steps = np.diff(column.members[0].non_missing_numbers)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _has_changed_between_sides(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether the sides mostly differ in a column that no case needs as a label.

    One value for each side is left to the matching of cases, which says that it differs.
    """
    overlap = group.share_of_values_on_both_sides(column)
    if overlap is None or overlap >= _MOSTLY_SHARED or len(column.labels.values) <= group.side_count:
        return False
    return bool(group.columns_with_role(Role.LABEL)) and not (
        group.tells_rows_apart(column) and column.holds_round_numbers
    )


# Columns that may look like timings, but that no run measured


def _is_date_or_remark(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column tells when or where a row was measured, or remarks on it."""
    is_spread = column.is_numeric and column.name_has_word_from("spread")  # as `range` may be
    if column.holds_dates or (is_one_of(column.header, "metadata") and not is_spread):
        return True
    if not column.is_numeric:
        return is_one_of(without_words(column.header, "time"), "moment")
    is_time_of_day = column.unit == CLOCK and column.header.lower() == "time"
    is_named_moment = is_one_of(without_words(column.name, "time"), "moment")
    return column.holds_unix_times or (
        (is_time_of_day or is_named_moment) and bool(_other_timing_columns(column, group))
    )


def _is_configured_time_or_rate(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column holds a time or a rate that was given to the run, such as a timeout or a clip's length."""
    if not (column.is_numeric and _is_timing(column)) or _is_named_as_baseline(column, group):
        return False
    if _is_clock_speed(column, group) or _is_fixed_duration(column, group) or _is_measuring_window(column, group):
        return True
    others = _other_timing_columns(column, group)
    if not others:  # then only a lone limit is one, as in a configuration file
        is_only_limit = is_one_of(column.name, "limit") and not column.name_has_word_from("time", "rate")
        return is_only_limit and len(column.sampled_numbers) == 1
    if column.name_has_word_from("forecast", "configured"):
        return True
    overlap = group.share_of_values_on_both_sides(column)
    if column.name_has_word_from("limit") and "wall" not in column.name.lower():
        return overlap == 1 or column.holds_round_numbers
    if overlap is None:
        return column.name_has_word_from("input") and (
            _is_sweep_of_round_numbers(column, group) or _is_constant_input_duration(column, others)
        )
    if overlap != 1 or all(map(group.is_same_on_both_sides, others)):
        return False
    return column.name_has_word_from("input") or _is_sweep_of_round_numbers(column, group)


def _is_constant_input_duration(column: MergedColumn, timings: list[MergedColumn]) -> bool:
    """Say whether a column such as `audio_s` has one value in all rows, while a timing beside it varies."""
    is_named = mentions(without_words(column.name, "time"), "input")
    return is_named and len(column.labels.values) == 1 and any(len(other.labels.values) > 1 for other in timings)


def _is_clock_speed(column: MergedColumn, group: TableGroup) -> bool:
    return (
        column.name_has_word_from("limit")
        and column.unit.lower().endswith("hz")
        and bool(_other_numeric_columns(column, group))
    )


def _is_measuring_window(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column such as `energy_window_s` hardly varies, while another timing varies widely."""
    is_steady = column.name.lower().endswith("window") and _max_over_min(column) < _MOVING_RANGE
    return is_steady and any(_max_over_min(other) > _SWEEP_RANGE for other in _other_timing_columns(column, group))


def _is_fixed_duration(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column is a load test's set duration, which hardly varies while a rate beside it does."""
    is_duration = is_one_of(column.name, "time") and not column.name.lower().startswith("latenc")
    has_evidence = len(column.sampled_numbers) > 2 or column.name_has_word_from("input")
    if not (is_duration and has_evidence and _max_over_min(column) < _STEADY_RANGE):
        return False
    timings = _other_timing_columns(column, group)
    rates = (other for other in timings if other.time_or_rate_by_unit == "rate" or other.name_has_word_from("rate"))
    return any(_max_over_min(rate) > _MOVING_RANGE for rate in rates)


def _max_over_min(column: MergedColumn) -> float:
    numbers = column.sampled_numbers
    return max(numbers) / min(numbers) if numbers and min(numbers) > 0 else math.inf


def _is_sweep_of_round_numbers(column: MergedColumn, group: TableGroup) -> bool:
    """Say whether a column sweeps round numbers. Before the settings are known, only a repeated value shows that."""
    is_repeated = all(len(member.texts.distinct.values) < len(member.texts) for member in column.members)
    return is_repeated and column.holds_round_numbers and group.is_swept(column)


def _is_timing(column: MergedColumn) -> bool:
    """Say whether a column's unit or name means a time or a rate."""
    return bool(column.time_or_rate_by_unit) or column.unit == CLOCK or column.name_has_word_from("time", "rate")


def _is_percentage(column: MergedColumn) -> bool:
    return column.unit == "%" or "%" in column.header


def _other_numeric_columns(column: MergedColumn, group: TableGroup) -> list[MergedColumn]:
    return [other for other in group.columns if other is not column and other.is_numeric]


def _other_timing_columns(column: MergedColumn, group: TableGroup) -> list[MergedColumn]:
    """Return the group's other columns of times and rates, without spreads and limits."""
    timings = filter(_is_timing, _other_numeric_columns(column, group))
    return [
        other
        for other in timings
        if not (other.name_has_word_from("spread", "stddev") or is_one_of(other.name, "limit"))
    ]
