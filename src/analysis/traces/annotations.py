"""Which of the program's own ranges hold each launch. A range holds the launches of every thread of its process."""

import numpy as np
import pandas as pd

from analysis.traces.arrays import Codes, Indexes

Path = tuple[int, ...]  # the codes of the names of some ranges, each once and the outermost first


def paths_of(launches: pd.DataFrame, ranges: pd.DataFrame, paths: Codes[Path]) -> Indexes:
    """The code of each launch's path."""
    found, starts = np.repeat(paths.of([()]), len(launches)), launches["start"].to_numpy()
    for process, rows in launches.groupby("process").indices.items():
        moments, open_after = _changes(ranges[(ranges["process"] == process) & (ranges["end"] > ranges["start"])])
        found[rows] = paths.of([(), *open_after])[np.searchsorted(moments, starts[rows], side="right")]
    return found


def with_first_step(ranges: pd.DataFrame, launches: pd.DataFrame) -> pd.DataFrame:
    """The ranges that hold a launch, with the `step` of their first."""
    if ranges.empty:
        return ranges.assign(step=0)
    in_order = launches[["start", "process", "step"]].dropna().sort_values(["start", "step"])
    firsts = in_order.assign(launched=in_order["start"]).astype({"process": ranges["process"].dtype})
    found = pd.merge_asof(ranges, firsts, on="start", by="process", direction="forward").set_axis(ranges.index)
    return found[found["launched"] < found["end"]].astype({"step": int})


def _changes(ranges: pd.DataFrame) -> tuple[list[float], list[Path]]:
    """The moments at which a range starts or ends, and the path after each."""
    moments, names = np.append(ranges["start"], ranges["end"]), ranges["name"].tolist()
    order = np.argsort(moments, kind="stable")
    open_ranges: dict[int, int] = {}
    paths = []
    for change in order.tolist():
        if change < len(names):
            open_ranges[change] = names[change]
        else:
            del open_ranges[change - len(names)]
        paths.append(tuple(dict.fromkeys(open_ranges.values())))
    return moments[order].tolist(), paths
