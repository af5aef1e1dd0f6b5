"""Notes on how far a comparison's cases can be trusted."""

from collections.abc import Iterator, Sequence

from analysis.metrics.compare import gaps
from analysis.metrics.matching import match_cases
from analysis.model.columns import ROLES
from analysis.model.labels import Labelled
from analysis.model.logs import Logs
from analysis.model.notes import Note
from analysis.model.wording import count, listing, quantity

_SAME_WORKLOAD = 0.01  # generated token counts vary about this much between runs of one workload
_NAMED_CASES = 4


def absent_cases(unscored: Labelled, is_required: bool) -> Iterator[Note]:
    """A doubt if the candidate lacks cases that the baseline ran."""
    names = unscored.names(every_label=True)[unscored.data["reason"].isin(gaps.UNCHECKED)]
    if len(names) and not is_required:
        lacking = f"{count(len(names), 'case')} of the baseline: {listing(names, _NAMED_CASES)}"
        yield Note(f"The candidate has nothing to compare for {lacking}. --require-all makes that fail.", doubt=True)


def breakages(failures: Labelled) -> Iterator[Note]:
    """Those that broke are listed by side. It is a doubt if the candidate is the worse for it."""
    texts = failures.names(every_label=True).replace("all", "the run") + " (" + failures.data["reason"] + ")"
    for (side, is_worse), own in texts.groupby([failures.data["side"], failures.data["fails_gate"]]):
        yield Note(f"Broken in the {side}: {listing(own, _NAMED_CASES)}.", doubt=bool(is_worse))


def different_settings(pair: Sequence[Logs]) -> Iterator[Note]:
    """A doubt if the sides did not run the same workload."""
    differences = []
    for name in dict.fromkeys(pair[0].settings.data["name"]):
        sides = [logs.settings.rows(logs.settings.data["name"] == name).with_data(statistic="sample") for logs in pair]
        if not all(map(len, sides)):
            continue
        values = match_cases(sides).repeats.groupby(["case", "side"])["value"].median().unstack().dropna()
        changed = values[values.max(axis=1) > values.min(axis=1) * (1 + _SAME_WORKLOAD)]
        differences += [f"{name} {quantity(a, '')} against {quantity(b, '')}" for a, b in changed.to_numpy()[:1]]
    if differences:
        yield Note(f"The sides ran different workloads: {listing(differences)}. Give both the same inputs.", doubt=True)


def files_as_repeats(names: Sequence[str], observed: Sequence[Labelled], scores: Labelled) -> Iterator[Note]:
    """Say so where a side's repeats come from several files."""
    for name, rows, role in zip(names, observed, ROLES, strict=True):
        files = rows.data["source"].nunique()
        if files > 1 and scores.data[f"{role}_repeats"].max() > 1:
            yield Note(f"Equal cases in the {files} files of {name} are taken as repeats.")
