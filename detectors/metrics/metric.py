"""What defines a metric, and a partition's value of one."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.profiling.profile import Segment


class Scale(Enum):
    """The scale on which a metric's errors are about equally large at any level. See `ranges/scales.py`."""

    COUNT = "count"
    SHARE = "share"
    LEVEL = "level"
    # A level that changes by factors.
    RATIO = "ratio"
    EXTREME = "extreme"
    # Must be 1, whatever came before.
    CHECK = "check"


class Symptom(NamedTuple):
    """A failed metric in words, and the rows that show it, where they can be told."""

    sentence: str
    odd: Flags | None = None
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    # The kind of finding that it leads to.
    kind: str
    scale: Scale
    # Takes the `Failure` and `Evidence` of diagnosis/evidence.py, which build on this module.
    explain: Callable[..., Symptom]
    # The least fall and rise that matter, on the metric's scale; None where any is fine.
    fall: float | None = None
    rise: float | None = None
    # How many standard errors make a surprise.
    surprise: float = 6.0
    # An earlier error near the edge of the range extends it to this many times that error.
    margin: float = 1.6
    # Whether a value is normal once a few earlier partitions came as far.
    recurs: bool = False
    # Whether it moves when the mix of rows changes, though every value is right.
    follows_mix: bool = False


class Reading(NamedTuple):
    metric: Metric
    column: str | None
    value: float
    # The number of rows behind the value.
    size: float
    # For a level, the column's spread; for an extreme, the median from which it is measured.
    unit: float = 0.0
    segment: Segment | None = None
    # The other column of a relation.
    partner: str | None = None
    # A value that is not judged still serves as history.
    judged: bool = True
    # Added to each side of the range, in the value's own units.
    slack: float = 0.0
    # Added to its upper side alone.
    headroom: float = 0.0

    @property
    def label(self) -> tuple[str, str | None, str | None]:
        """The metric, column and segment as they are published."""
        name = self.metric.name if self.partner is None else f"{self.metric.name}:{self.partner}"
        return name, self.column, self.segment and str(self.segment)


# The least rise of a share: from none to 0.6%, from 5% to 9%, or from 50% to 57%.
LEAST_SHARE_CHANGE = 0.075
