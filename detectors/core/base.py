"""The stages that every detector goes through: Detector, Preparation, Summary, Model.

The pipeline drives them a partition at a time. `fit`, `tune`, `score`, `predict` and `explain` drive the
same stages over rows in memory.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, ClassVar, Self, SupportsFloat

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.batch import ANOMALOUS, Batch, Memory
from oddlot.detectors.core.inputs import as_batch, as_table
from oddlot.detectors.core.packed import column_names, is_packed
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError, SettingError, suggestion
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.features.grouping import Grouping
from oddlot.detectors.features.trailing import check_trailing
from oddlot.detectors.features.transforms import check_transforms
from oddlot.detectors.thresholds.epsilon import Policy, Tuning, choose_threshold
from oddlot.detectors.thresholds.tail import Tail
from oddlot.detectors.thresholds.validation_scores import Ranking, Totals, ValidationScores

PREPARATION_ROWS = 8192  # bounds the cost of choosing features and of sample-based fits, however large the table
GROUPING_ROWS = 32_768  # for a detector that `adapts`, so that each of thousands of products has a few rows
# Raise this when a change to code that several kinds use (core, features, stats, thresholds, or one kind
# that another builds on) gives the same rows other scores or thresholds. It makes every kind's results stale.
SHARED_ALGORITHM = 2


@dataclass(frozen=True, kw_only=True)
class Detector(ABC):
    """Settings that all kinds share. A subclass's own fields are its options, and it checks them in `check`."""

    algorithm: ClassVar[int] = 2  # the kind's own: raise it in a subclass whose scores or thresholds change

    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    transform: str | Mapping[str, str] = "none"
    trim: bool = False
    segment: Sequence[str] = ()
    context: Sequence[str] = ()
    trailing: timedelta | None = None
    time: str | None = None
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        for name in ("features", "ignore", "segment", "context"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        check_transforms(self.transform)
        Grouping(tuple(self.segment), tuple(self.context), self.time, self.timezone)
        check_trailing(self.trailing, self.time)
        self.check()

    def check(self) -> None:  # noqa: B027
        """Raise SettingError for an option that is out of range."""

    @property
    def version(self) -> str:
        """What stored results rest on: the kind's own algorithm, and that of the shared code."""
        return f"{self._versioned_name}/{self.algorithm}+shared.{SHARED_ALGORITHM}"

    @property
    def _versioned_name(self) -> str:
        return type(self).__name__.lower()

    @property
    def memory(self) -> Memory:
        return Memory()

    @property
    def adapts(self) -> bool:
        """Whether a fit may find groups that explain a number, or levels that move and so need `Model.memory`."""
        return False

    @property
    def required_columns(self) -> tuple[str, ...]:
        transformed = () if isinstance(self.transform, str) else self.transform
        return tuple(dict.fromkeys((*(self.features or ()), *self.segment, *transformed)))

    @property
    def list_columns(self) -> tuple[str, ...]:
        """Those of the required columns that may hold a list in each row."""
        return ()

    @property
    def reads_matrix(self) -> bool:
        """Whether every column of a bare array is just a numeric feature."""
        return False

    @abstractmethod
    def prepare(self, sample: Batch) -> "Preparation":
        """Choose features, transforms and fences from a sample of the training rows."""

    def fit(self, rows: Any, labels: Any = None) -> "Model":
        """Fit on a NumPy array, a pandas frame or an Arrow table. Rows labelled 1 stay out."""
        batch = as_batch(rows, labels, packed=self.reads_matrix)
        if not len(batch):
            raise DetectorError("There are no training rows.")
        _require(batch.table, (*self.required_columns, *filter(None, [self.time])))
        preparation = self.prepare(
            batch.sample(GROUPING_ROWS if self.adapts and not is_packed(batch.table) else PREPARATION_ROWS)
        )
        return replace(preparation.fit(preparation.summarise(batch)), inputs=column_names(batch.table))


class Preparation(ABC):
    """A detector with its features chosen. It summarises batches of training rows, and fits the merged summary."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The input columns that are read, less the time."""

    @abstractmethod
    def summary_key(self, unknown_ranges: Mapping[str, tuple[float, float]]) -> str:
        """All that a partition's summary depends on, given the ranges of its unlabelled rows."""

    @abstractmethod
    def summarise(self, batch: Batch) -> Summary: ...

    @abstractmethod
    def fit(self, summary: Summary) -> "Model": ...


@dataclass(frozen=True, kw_only=True)
class Model(Stored, ABC):
    """A fitted detector. Higher scores are stranger, and a row is anomalous when its score exceeds the threshold."""

    tuning: Tuning | None = None
    tail: Tail | None = None
    usual_limit: SupportsFloat = -math.inf  # a score that training rows reach; tuning trims nothing under it
    inputs: tuple[str, ...] = ()  # the columns given to `Detector.fit`, which name those of a bare array

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def left_out(self) -> Mapping[str, str]:
        """Why each of these columns is not a feature."""

    @property
    @abstractmethod
    def default_threshold(self) -> float:
        """The textbook threshold, which holds until the model is tuned."""

    @abstractmethod
    def parameters(self) -> pa.Table:
        """Feature, segment (null overall), transform, mean, variance and count."""

    @abstractmethod
    def score_batch(self, batch: Batch) -> Floats:
        """NaN where a row cannot be scored."""

    @abstractmethod
    def explain_batch(self, batch: Batch, rows: Positions) -> list[Explanation]: ...

    @property
    def memory(self) -> Memory:
        """The past that this model reads, beyond its detector's `memory`."""
        return Memory()

    @property
    def threshold(self) -> float:
        return self.tuning.threshold if self.tuning else self.default_threshold

    def validation_scores(self, batch: Batch, totals: Totals) -> ValidationScores:
        return ValidationScores.of(self.score_batch(batch), batch, totals)

    def tune_on(self, validation: ValidationScores, policy: Policy) -> Self:
        return self.cut(validation.ranking(), policy)

    def cut(self, ranking: Ranking, policy: Policy) -> Self:
        tuning, tail = choose_threshold(ranking, policy, float(self.usual_limit))
        return replace(self, tuning=tuning, tail=tail)

    def cut_at(self, threshold: float) -> Self:
        """With this threshold, which no validation rows chose."""
        return replace(
            self, tuning=Tuning("fixed", "the threshold is given", threshold, None, None, None, 0, 0, 0.0, ())
        )

    def chance(self, scores: ArrayLike) -> Floats:
        """A cautious estimate of the probability that a normal row scores this high."""
        if self.tail is None:
            raise DetectorError("Tune the model before asking for chances.")
        return self.tail.chance(np.asarray(scores, dtype=float))

    def tune(self, rows: Any, labels: Any = None, *, alert_rate: float | None = None) -> Self:
        """A new model, cut at the best F1; or at `alert_rate` (0.001) if that is given or no label is 1."""
        policy = Policy() if alert_rate is None else Policy(alert_rate, use_labels=False)
        batch = self._batch(rows, labels)
        # Totals at an alert rate of 1 keep every row for tuning, so that every cut is exact.
        totals = Totals(len(batch), int(np.count_nonzero(batch.labels == ANOMALOUS)), 1.0)
        return self.tune_on(self.validation_scores(batch, totals), policy)

    def score(self, rows: Any) -> Floats:
        return self.score_batch(self._batch(rows))

    def predict(self, rows: Any) -> Flags:
        """True for anomalies, and for rows that cannot be scored: those are never called normal."""
        return ~(self.score(rows) <= self.threshold)

    def explain(self, rows: Any) -> list[str]:
        batch = self._batch(rows)
        return [explanation.reason for explanation in self.explain_batch(batch, np.arange(len(batch)))]

    def _batch(self, rows: Any, labels: Any = None) -> Batch:
        return as_batch(rows if isinstance(rows, Batch) else self._table(rows), labels)

    def _table(self, rows: Any, packed: bool = False) -> pa.Table:
        table = as_table(rows, self.inputs or self.columns, packed)
        _require(table, self.columns)
        return table


def _require(table: pa.Table, names: Sequence[str]) -> None:
    if is_packed(table):
        return
    present = set(table.column_names)
    for name in names:
        if name not in present:
            raise SettingError(name, f"The rows have no column {name!r}. {suggestion(name, present)}")
