"""Judging one table against itself, with a fit that its outliers cannot pull towards them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.base import Detector, Model
from oddlot.detectors.core.batch import ANOMALOUS, UNKNOWN, Batch
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.kinds import build_detector
from oddlot.detectors.mahalanobis import Mahalanobis
from oddlot.pipelines.scan.roles import guess_label, holds_times
from oddlot.pipelines.scan.threshold import odd_level
from oddlot.warehouse.errors import OddlotError

FEWEST_ROWS = 4
FITTED_ROWS = 50_000
NEIGHBOURLY_ROWS = 1000  # in a smaller table, the neighbours that `auto` consults are too sparse to trust
OVERALL_MARGIN = 1.4  # beside `auto`, the overall fit need only speak up for gross rows
LONE_VALUES, COMMON_ROWS = 5, 20
ROWS_PER_FEATURE = 5  # with fewer, a covariance is so loose that any row left out of it looks odd


@dataclass(frozen=True)
class Scan:
    batch: Batch
    models: Sequence[Model]
    judges: Positions  # for each row, the place in `models` of the one that scored it
    scores: Floats
    limit: float
    label: str | None = None
    times: Sequence[str] = ()

    @cached_property
    def odd(self) -> Flags:
        return self.scores > self.limit

    @property
    def features(self) -> Sequence[str]:
        return self.models[0].columns

    @property
    def left_out(self) -> Mapping[str, str]:
        return {**dict.fromkeys(self.times, "a date or time"), **self.models[0].left_out}

    def reasons(self, rows: Positions) -> list[str]:
        reasons = np.empty(len(rows), object)
        for place, model in enumerate(self.models):
            own = self.judges[rows] == place
            reasons[own] = [account.reason for account in model.explain_batch(self.batch, rows[own])]
        return list(reasons)


def scan_table(table: pa.Table, detector: str = "auto", features: Sequence[str] = (), label: str | None = None) -> Scan:
    """`detector` is a kind, or its settings in YAML. The label is only kept out of the features and reported."""
    if table.num_rows < FEWEST_ROWS:
        raise OddlotError(f"It takes {FEWEST_ROWS} rows to tell what is usual, and the table has {table.num_rows}.")
    if label is not None and label not in table.column_names:
        raise OddlotError(f"There is no label column {label!r}. The columns are {', '.join(table.column_names)}.")
    label = label or guess_label(table.drop_columns([name for name in features if name in table.column_names]))
    batch = as_batch(_flags_as_categories(table))
    times = [name for name in table.column_names if not features and holds_times(name, table[name])]
    ignore = [*times, *filter(None, [label])]
    chosen = _build(detector, features, ignore)
    if detector == "auto":
        scan = _scan_two_ways(chosen, _build("mahalanobis", features, ignore), batch)
    else:
        scan = _scan_by_halves(chosen, batch) if chosen.memory else _scan_one_way(chosen, batch)
    return replace(scan, label=label, times=times)


def _scan_one_way(detector: Detector, batch: Batch) -> Scan:
    model = _fit_without_odd_rows(detector, batch.sample(FITTED_ROWS))
    scores = model.score_batch(batch)
    return Scan(batch, [model], np.zeros(len(batch), np.intp), scores, _limit(model, scores))


def _scan_two_ways(local: Detector, overall: Detector, batch: Batch) -> Scan:
    """Neighbours see a row between two groups, but vouch for each other in a clump, which the overall fit sees.

    Each row gets the higher of its two scores, as a multiple of that score's limit.
    """
    scans = [_scan_one_way(overall, batch)]
    if len(batch) >= NEIGHBOURLY_ROWS:
        scans = [replace(scans[0], limit=OVERALL_MARGIN * scans[0].limit), _scan_one_way(local, batch)]
    ratios = np.array([scan.scores / scan.limit for scan in scans])
    return Scan(batch, [scan.models[0] for scan in scans], ratios.argmax(axis=0), ratios.max(axis=0), 1.0)


def _scan_by_halves(detector: Detector, batch: Batch) -> Scan:
    """A run of rows would match itself, so each half of the table is judged by a fit on the other."""
    judges = np.arange(len(batch)) * 2 // len(batch)
    models = [detector.fit(batch.table.filter(judges != half)) for half in (0, 1)]
    scores = np.choose(judges, [model.score_batch(batch) for model in models])
    return Scan(batch, models, judges, scores, _limit(models[0], scores))


def _build(text: str, features: Sequence[str], ignore: Sequence[str]) -> Detector:
    try:
        options = yaml.safe_load(text) if text.startswith("{") else {"kind": text}
        kind = str(options.pop("kind"))
    except (yaml.YAMLError, KeyError):
        raise OddlotError("--detector takes a kind such as knn, or settings such as '{kind: knn, k: 10}'.") from None
    return build_detector(kind, options, features=features or None, ignore=ignore)


def _flags_as_categories(table: pa.Table) -> pa.Table:
    """As a number, the rarer value of a 0/1 column would lie many deviations out, however ordinary it is."""
    for place, values in enumerate(table.columns):
        if values.type in (pa.int64(), pa.float64()) and _is_flag(values):
            table = table.set_column(place, table.column_names[place], values.cast(pa.string()))
    return table


def _is_flag(values: pa.ChunkedArray) -> bool:
    ends = [end.as_py() for end in pc.min_max(values).values()]
    return ends == [0, 1] and pc.count_distinct(values).as_py() == 2


def _fit_without_odd_rows(detector: Detector, rows: Batch) -> Model:
    """Suspects that the detector finds ordinary, such as the tail of a skewed feature, rejoin a second fit."""
    suspects = _suspects(detector, rows)
    model = _fit_without(detector, rows, suspects)
    if not suspects.any():
        return model
    odd = _odd(model, rows)
    return _fit_without(detector, rows, odd) if (suspects & ~odd).any() else model


def _suspects(detector: Detector, rows: Batch) -> Flags:
    """Rows far from the tightest half of the table, as they stand: outliers could sway the choice of a transform."""
    robust = Mahalanobis(robust=True, alpha=0.001, features=detector.features, ignore=detector.ignore).fit(rows)
    if len(rows) < ROWS_PER_FEATURE * len(robust.columns):
        return np.zeros(len(rows), np.bool_)
    suspects = _odd(robust, rows)
    for values in rows.table.select(robust.columns).columns:
        if values.type == pa.string():
            suspects |= _lone_values(values)
    return suspects


def _lone_values(values: pa.ChunkedArray) -> Flags:
    """Values seen once, in a column whose other values are all common; in a fit each would vouch for itself."""
    tally = pc.value_counts(values)
    counts = np.asarray(tally.field("counts"))
    if np.count_nonzero(counts == 1) > LONE_VALUES or ((counts > 1) & (counts < COMMON_ROWS)).any():
        return np.zeros(len(values), np.bool_)
    return np.asarray(pc.is_in(values, tally.field("values").filter(counts == 1)))


def _fit_without(detector: Detector, rows: Batch, left_out: Flags) -> Model:
    return detector.fit(replace(rows, labels=np.where(left_out, ANOMALOUS, UNKNOWN).astype(np.int8)))


def _odd(model: Model, rows: Batch) -> Flags:
    scores = model.score_batch(rows)
    return scores > _limit(model, scores)


def _limit(model: Model, scores: Floats) -> float:
    """Ties can leave the bulk with no spread, so the detector's own threshold must be passed too."""
    return max(model.threshold, odd_level(scores))
