"""Fitting a table that is also the one to be judged, so that its outliers cannot pull the fit towards them."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.auto.detector import Auto
from oddlot.detectors.auto.remoteness import Remoteness
from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.base import GROUPING_ROWS, Detector, Model
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN, Batch
from oddlot.detectors.thresholds.forward_search import LARGEST_ODD_SHARE, forward_search
from oddlot.detectors.thresholds.tail import beyond_chance

MAX_SINGLETONS = 5  # more values seen once than this show that new values are routine
COMMON_ROWS = 20  # a value with fewer rows shows that rare values are routine
# Each round ranks the rows by their distance to a share of the core, and makes a new core of a share of the rows.
# The first rounds are strict, so that a clump of a fifth of the rows cannot stay.
_ROUNDS = ((0.3, 0.7), (0.3, 0.75), (0.1, 0.87), (0.1, 1.0))
_STEEPNESS = 3.0  # puts the median row near 0.5, as the detector does
_MIN_ROWS_FOR_CORE = 20
# Remoteness is counted from its median in steps of the distance to its upper quartile, or of this many deviations.
_MIN_STEP = 0.72
_NATS_A_STEP = 1.15  # by which clean Gaussian rows thin out, as simulated with 1 to 40 features
_MOST_ODD_SHARE, _MOST_ODD_ROWS, _GAP = 0.1, 1000, 1.3  # more need a gap of this ratio under them
_LEAST_NATS = 9.0  # under this, the detector's finds are mostly the edge of what was left out of its fit
_JUST_UNDER = 0.999
_ROWS_PER_CHANCE_ROW = 8  # remote rows are odd where they outnumber those of a clean table so many times


@dataclass(frozen=True)
class Verdicts:
    """A row is odd when its score exceeds `limit`. `model` gives the reasons."""

    model: Model
    scores: Floats
    limit: float


def judge_itself(detector: Detector, rows: Batch) -> Verdicts:
    """Remote rows are found first, and the detector is fitted without them."""
    sample = rows.sample(GROUPING_ROWS)
    remoteness, in_sample = _remoteness(detector, sample)
    remote = _in_nats(in_sample if sample is rows else remoteness.score_batch(rows), in_sample)
    reach = _sparing(remote, _reach(remote))
    suspects = _in_nats(in_sample, in_sample) > reach
    for values in sample.table.select(remoteness.columns).columns:
        if values.type == pa.string():
            suspects |= _singletons(values)
    model = _fit_without(detector, sample, suspects)
    scores = model.score_batch(rows)
    if not isinstance(detector, Auto):
        return Verdicts(model, scores, outlier_limit(model, scores))
    limit = beyond_chance(len(rows))
    # Remote rows pass the limit too, and far out their scores grow as slowly as the detector's.
    ratios = remote / reach
    remote = limit * (np.exp(_STEEPNESS * (np.minimum(ratios, 1) - 1)) + np.log(np.maximum(ratios, 1)))
    # The detector ranks the rest worse than remoteness does, so it counts only where it finds a row odd.
    cut = min(max(_sparing(scores, _reach(scores)), _LEAST_NATS), limit)
    return Verdicts(model, np.where(scores <= cut, remote, np.maximum(remote, scores + limit - cut)), limit)


def _in_nats(remoteness: Floats, sampled: Floats) -> Floats:
    middle, upper = np.nanquantile(sampled, [0.5, 0.75])
    return np.asarray(_NATS_A_STEP * (remoteness - middle) / max(upper - middle, _MIN_STEP))


def _reach(nats: Floats) -> float:
    """The level above which rows most outnumber those that a clean table would have there."""
    ordered = np.sort(nats[nats > 0])[::-1][: int(LARGEST_ODD_SHARE * len(nats))]
    surplus = np.arange(1, len(ordered) + 1) - _ROWS_PER_CHANCE_ROW * len(nats) * np.exp(-ordered)
    level = _JUST_UNDER * float(ordered[np.argmax(surplus)]) if (surplus > 1).any() else math.inf
    return min(level, beyond_chance(len(nats)))


def _sparing(nats: Floats, reach: float) -> float:
    """Very many rows are a fault only if they stand apart. Else the table has a long tail, and the farthest must do."""
    count, most = np.count_nonzero(nats > reach), min(math.ceil(_MOST_ODD_SHARE * len(nats)), _MOST_ODD_ROWS)
    if count <= most:
        return reach
    ordered = np.append(np.sort(nats[nats > 0])[::-1], 1)[most - 1 : count + 1]
    gaps = ordered[:-1] / ordered[1:]
    return _JUST_UNDER * float(ordered[np.argmax(gaps) if gaps.max() > _GAP else 0])


def _remoteness(detector: Detector, rows: Batch) -> tuple[Model, Floats]:
    """The last round's model, and its scores."""
    shared = {field.name: getattr(detector, field.name) for field in fields(Detector)}
    outside = np.zeros(len(rows), np.bool_)
    for share, core in _ROUNDS:
        model = _fit_without(Remoteness(**shared, table=rows.table, share=share), rows, outside)
        scores = model.score_batch(rows)
        if len(rows) < _MIN_ROWS_FOR_CORE:
            break
        nats = _in_nats(scores, scores)
        outside = nats > min(np.nanquantile(nats, core), _reach(nats))
    return model, scores


def _singletons(values: pa.ChunkedArray) -> Flags:
    """Values seen once, in a column whose other values are all common; in a fit each would vouch for itself."""
    tally = pc.value_counts(values)
    counts = np.asarray(tally.field("counts"))
    if np.count_nonzero(counts == 1) > MAX_SINGLETONS or ((counts > 1) & (counts < COMMON_ROWS)).any():
        return np.zeros(len(values), np.bool_)
    return np.asarray(pc.is_in(values, tally.field("values").filter(counts == 1)))


def _fit_without(detector: Detector, rows: Batch, left_out: Flags) -> Model:
    return detector.fit(replace(rows, labels=np.where(left_out, ANOMALOUS, UNKNOWN).astype(np.int8)))


def outlier_limit(model: Model, scores: Floats) -> float:
    """Ties can leave the bulk with no spread, so the detector's own threshold must be passed too."""
    return max(model.threshold, forward_search(scores))
