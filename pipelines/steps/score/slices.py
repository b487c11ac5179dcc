"""A partition's scores in 24 slices of time, so that a chart of all history never reads the scores themselves."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Result

SLICES = 24
MEDIAN_ROWS = 2048


def slice_length(partition_length: timedelta) -> timedelta:
    return partition_length // SLICES


def score_slices(table: pa.Table, verdicts: pa.Table, result: Result, length: timedelta, label: str | None) -> pa.Table:
    """Rows of the ledger's `score_slices` for one batch. Slices with no score are left out."""
    width = slice_length(length) // timedelta(microseconds=1)
    numbers, scores = times_of(table) // width, verdicts["score"].to_numpy()
    first = numbers.min()
    numbers -= first
    peaks = np.full(numbers.max() + 1, np.nan)
    np.fmax.at(peaks, numbers, scores)
    marked = numbers[_is_marked(table, label)]
    held = np.flatnonzero(~np.isnan(peaks))
    return pa.table(
        {
            "ordinal": np.full(len(held), result.ordinal),
            "starts_at": pa.array((held + first) * width, col.UTC_TIME),
            "peak": peaks[held],
            "median": pa.array(_medians(table, scores, numbers, held), from_pandas=True),
            "labelled": np.bincount(marked, minlength=len(peaks))[held],
        }
    )


def peak_and_median(slices: pa.Table) -> tuple[float | None, float | None]:
    """A partition's highest score, and the median of its slices' medians."""
    medians = slices["median"].drop_null().to_numpy()
    return (float(slices["peak"].to_numpy().max()), float(np.median(medians))) if len(medians) else (None, None)


def _is_marked(table: pa.Table, label: str | None) -> NDArray[np.bool_]:
    """By the source alone, because a user's label does not make its partition's scores stale."""
    if label not in table.column_names:
        return np.zeros(len(table), bool)
    return np.asarray(table[label].cast(pa.int8()).fill_null(0), dtype=bool)


def _medians(
    table: pa.Table, scores: NDArray[np.float64], numbers: NDArray[np.int64], wanted: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Of a sample drawn by hash, which row order cannot change; NaN where it has no row."""
    highest = np.uint64(np.iinfo(np.uint64).max // -(-len(table) // MEDIAN_ROWS))
    sampled = np.flatnonzero((table[col.HASH].to_numpy() <= highest) & ~np.isnan(scores))
    sampled = sampled[np.lexsort((scores[sampled], numbers[sampled]))]
    starts, stops = numbers[sampled].searchsorted(wanted), numbers[sampled].searchsorted(wanted, "right")
    return np.append(scores[sampled], np.nan)[np.where(stops > starts, (starts + stops - 1) // 2, -1)]
