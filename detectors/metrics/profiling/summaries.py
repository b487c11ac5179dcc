"""The part of a column's profile that comes from the sample."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import Counts, Tally

# Mean and spread are winsorised by this share at each end, so that a few odd rows do not make a partition odd.
WINSORISED = 0.05
# Free text has a shape for nearly every value. The most common are kept.
MOST_SHAPES = 256
# Evenly spaced among the sorted values, this many stand for all.
MOST_LOGARITHMS = 1024


def summarise_numbers(values: Floats) -> dict[str, float]:
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    size = len(ordered)
    if not size:
        return {}
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    runs = bounds[1:] - bounds[:-1]
    top, median = int(runs.argmax()), ordered[size // 2]
    centred = ordered - median  # so that a constant has no spread at all
    cut = min(max(int(WINSORISED * size), 2), (size - 1) // 3)
    offset, spread = _moments(np.minimum(np.maximum(centred, centred[cut]), centred[-1 - cut]))
    return {
        "sampled": size,
        "distinct": len(runs),
        "top_count": runs[top],
        "top_key": col.number_keys(ordered[bounds[top] :][:1])[0],
        "whole": int(np.count_nonzero(ordered == np.rint(ordered))),
        "mean": median + offset,
        "spread": spread,
        "deviation": _moments(centred)[1],
        "quantile_10": ordered[size // 10],
        "quantile_50": median,
        "quantile_90": ordered[-1 - size // 10],
        "tail": max(-centred[size // 100], centred[-1 - size // 100]),
    } | _logarithms(ordered)


def _logarithms(ordered: Floats) -> dict[str, float]:
    sizes = np.abs(ordered[ordered != 0])
    if not len(sizes):
        return {}
    step = -(-len(sizes) // MOST_LOGARITHMS)
    mean, deviation = _moments(np.log(sizes[step // 2 :: step]))
    return {"log_mean": mean, "log_deviation": deviation}


def _moments(values: Floats) -> tuple[float, float]:
    mean = values.sum() / len(values)
    return mean, np.sqrt(np.square(values - mean).sum() / len(values))


def is_blank(texts: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(texts), "")


def summarise_texts(texts: col.Texts) -> dict[str, float]:
    """The mean and spread are those of the lengths."""
    counts = texts.counts
    if not len(counts):
        return {}
    top = int(counts.argmax())
    mean, spread = _moments(np.repeat(texts.lengths, counts).astype(float))
    return {
        "sampled": counts.sum(),
        "distinct": len(counts),
        "top_count": counts[top],
        "top_key": col.text_keys(texts.distinct[top : top + 1])[0],
        "blanks": counts[is_blank(texts.distinct).to_numpy(zero_copy_only=False)].sum(),
        "mean": mean,
        "spread": spread,
    }


def shape_tally(texts: col.Texts) -> Tally:
    keys = col.text_keys(texts.shapes.distinct)
    counts = np.bincount(texts.shapes.codes, texts.counts, len(keys)).astype(np.int64)
    order = most_common_first(keys, counts)[:MOST_SHAPES]
    return Tally(keys[order], counts[order])


def length_tally(texts: col.Texts) -> Tally:
    counts = np.bincount(texts.lengths, texts.counts).astype(np.int64)
    lengths = np.flatnonzero(counts)
    return Tally(lengths.astype(np.uint32), counts[lengths])


def most_common_first(keys: col.Keys, counts: Counts) -> Positions:
    return np.lexsort((keys, -counts))
