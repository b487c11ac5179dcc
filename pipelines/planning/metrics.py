"""What each partition's profile, measurements and validation should rest on."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from oddlot.detectors import metrics
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.rolling_digest import RollingDigest
from oddlot.pipelines.planning.windows import floor_of
from oddlot.pipelines.steps import algorithms
from oddlot.pipelines.steps.validate.retyping import Retyped, retyped_columns
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.records import Partition

T = TypeVar("T")
# The features that a partition must have are those of the training window, and of at least this many partitions.
SHORTEST_COMPARISON = 7


class MetricPlan:
    """`judged` are the watched partitions from the first that has rows, as having none can be a fault too."""

    def __init__(
        self,
        monitor: Monitor,
        partitions: Mapping[int, Partition],
        judged: range,
        shifts: Sequence[int],
        excluded: Sequence[range],
    ) -> None:
        self.judged, self._monitor, self._shifts, self._excluded = judged, monitor, shifts, excluded
        self.profile_reach = metrics.profile_reach(monitor.metric_settings)
        self.measurement_reach = metrics.measurement_reach(monitor.metric_settings)
        self.schema_reach = max(monitor.windows.train, SHORTEST_COMPARISON)
        self.reach = max(self.profile_reach + self.measurement_reach, self.schema_reach)
        self._rows = {o: f"{each.fingerprint} {each.rejected} {each.unreadable}" for o, each in partitions.items()}
        self._retyped = retyped_columns(each for o, each in sorted(partitions.items()) if o in judged)
        self._profile_inputs: dict[int, str] = {}
        self._validation_inputs: dict[int, str] = {}
        self._history = RollingDigest({o: self.profile_inputs(o) for o in judged if not self.is_excluded(o)})

    def is_excluded(self, ordinal: int) -> bool:
        return any(ordinal in excluded for excluded in self._excluded)

    def before(self, ordinal: int, reach: int) -> range:
        """Up to `reach` partitions before this one, and none before an accepted shift."""
        return range(max(ordinal - reach, floor_of(ordinal, self.judged.start, self._shifts)), ordinal)

    def visible(self, held: Mapping[int, T], ordinal: int) -> dict[int, T]:
        """The partition's own entry, and those that it or a later one may learn from."""
        floor = floor_of(ordinal, self.judged.start, self._shifts)
        return {o: each for o, each in held.items() if o == ordinal or (o >= floor and not self.is_excluded(o))}

    def sharing_history(self, ordinals: Sequence[int]) -> list[list[int]]:
        """The ordinals in groups, each of which can be given what is `visible` to its first."""
        groups: dict[tuple[int, int | None], list[int]] = {}
        for ordinal in sorted(ordinals):
            floor = floor_of(ordinal, self.judged.start, self._shifts)
            groups.setdefault((floor, ordinal if self.is_excluded(ordinal) else None), []).append(ordinal)
        return list(groups.values())

    def data_version(self, ordinal: int) -> str:
        """Changes with the partition's rows, and with the lines of it that were rejected."""
        return self._rows.get(ordinal, "")

    def retyped(self, ordinal: int) -> tuple[Retyped, ...]:
        return self._retyped.get(ordinal, ())

    def profile_inputs(self, ordinal: int) -> str:
        if ordinal not in self._profile_inputs:
            inputs = f"{self._monitor.profile_digest} {self.data_version(ordinal)} {self.retyped(ordinal)}"
            self._profile_inputs[ordinal] = f"{inputs}/{metrics.PROFILE_ALGORITHM}"
        return self._profile_inputs[ordinal]

    def measurement_inputs(self, ordinal: int) -> str:
        earlier = self._history.over(self.before(ordinal, self.profile_reach))
        return f"{self.profile_inputs(ordinal)} {earlier}/{metrics.ALGORITHM}"

    def validation_inputs(self, ordinal: int) -> str:
        if ordinal not in self._validation_inputs:
            earlier = self._history.over(self.before(ordinal, self.reach))
            inputs = digest(f"{self._monitor.validation_digest} {self.profile_inputs(ordinal)} {earlier}")
            self._validation_inputs[ordinal] = f"{inputs}/{algorithms.VALIDATION}.{metrics.ALGORITHM}"
        return self._validation_inputs[ordinal]
