"""Propose where series change level. Each row of an array is a series, so that thousands are searched at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SHORTEST_LEVEL = 3  # runs; fewer are a spike
_WINDOW = 2 * SHORTEST_LEVEL - 1  # the widest median that keeps the shortest level
SPIKE = 3.5  # deviations from the runs around it
_MEDIAN_MOVE = 0.954  # between two draws of normal noise, in deviations
_LEAST_NOISE = 1e-3  # even exact counts wobble
_REAL_MOVES = 2  # a regression and its fix; more moves of a steady value are its timer's resolution


def noise_of(series: Floats) -> Floats:
    """Each row's deviation, from the moves between neighbours, which steps and spikes hardly affect."""
    moves = np.abs(np.diff(series))
    usual = np.median(moves, axis=1) / _MEDIAN_MOVE
    # A coarse timer mostly repeats itself, so that its usual move is none.
    tick = np.where(moves > 0, moves, moves.max(axis=1, keepdims=True)).min(axis=1)
    flicker = np.maximum(np.count_nonzero(moves, axis=1) - _REAL_MOVES, 0) / moves.shape[1]
    return np.maximum(np.maximum(usual, tick * np.sqrt(flicker)), _LEAST_NOISE)


def without_spikes(series: Floats, noise: Floats) -> Floats:
    """Values far from the median of the runs around them are replaced by it. Steps stay sharp."""
    medians = np.median(sliding_window_view(series, _WINDOW, axis=1), axis=2)
    around = np.pad(medians, ((0, 0), (_WINDOW // 2, _WINDOW // 2)), mode="edge")
    return np.where(np.abs(series - around) > SPIKE * noise[:, None], around, series)


def best_cuts(series: Floats, penalty: Floats) -> list[list[int]]:
    """For each row, the cuts that give the least squared error plus `penalty` for each cut.

    This is optimal partitioning (Jackson and others, 2005): the best fit up to a run extends the best up to an earlier.
    """
    count, length = series.shape
    sums = np.zeros((count, length + 1))
    np.cumsum(series - series.mean(axis=1, keepdims=True), axis=1, out=sums[:, 1:])
    cost = np.full((count, length + 1), np.inf)
    cost[:, 0] = 0
    last_cut = np.zeros((count, length + 1), dtype=int)
    for end in range(SHORTEST_LEVEL, length + 1):
        starts = end - SHORTEST_LEVEL + 1
        # The sum of squares is the same for every fit, so only what a level explains is counted.
        explained = (sums[:, end, None] - sums[:, :starts]) ** 2 / (end - np.arange(starts))
        options = cost[:, :starts] - explained
        last_cut[:, end] = options.argmin(axis=1)
        cost[:, end] = options[np.arange(count), last_cut[:, end]] + penalty
    return list(map(_traced_back, last_cut.tolist()))


def _traced_back(last_cut: list[int]) -> list[int]:
    cuts, cut = [], last_cut[-1]
    while cut:
        cuts.append(cut)
        cut = last_cut[cut]
    return cuts[::-1]
