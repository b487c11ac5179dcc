"""Each row's own centre and spread for the numbers that its categories, the calendar or the recent past explain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.core.reading import seconds
from oddlot.detectors.core.scorer import Points
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.features.conditioning.drift import Drift, straight_trend
from oddlot.detectors.features.conditioning.effects import Effect, is_fine, learn_effects
from oddlot.detectors.features.grouping import Grouping

CYCLES = (("hour",), ("weekday",), ("hour", "weekday"))
MIN_ROWS = 20
FIRST_ROWS = 8192  # suffice for all but the levels of very many groups


@dataclass(frozen=True)
class Conditioning(Stored, tag="conditioning"):
    """It works on z, after any baselines that the settings ask for."""

    effects: tuple[Effect, ...]
    drift: Drift | None
    time: str | None

    @staticmethod
    def learn(
        table: pa.Table, points: Points, columns: Sequence[str], time: str | None, timezone: str
    ) -> "Conditioning | None":
        """None if no number is explained by time or by any of these `columns`. The rows are in random order."""
        times = seconds(table, time)
        timed = bool(np.ptp(times) > 0)
        if len(points) < MIN_ROWS or not (timed or columns):
            return None
        groupings = [Grouping((name,), (), None, timezone) for name in columns]
        z = level = _with_gaps(points)
        places, head = None, slice(0, FIRST_ROWS)
        if timed:
            groupings += [Grouping((), cycle, time, timezone) for cycle in CYCLES]
            places = (times - times.min()) / np.ptp(times)
            # A trend would hide a cycle, so it is taken out while the effects are learned.
            level = z - straight_trend(places[head], z[head])[1] * (places - places.mean())[:, None]
        effects = learn_effects(groupings, table[head], level[head], None if places is None else places[head])
        if len(z) > FIRST_ROWS and any(is_fine(each.grouping, len(each.shift)) for each in effects):
            effects = learn_effects(list(dict.fromkeys(each.grouping for each in effects)), table, level, places)
        steady, drift = Conditioning(tuple(effects), None, time if timed else None), None
        if timed:
            shift, stretch = steady._by_groups(table[head], z[head].shape)
            drift = Drift.learn(times[head], z[head] - shift, stretch)
        return replace(steady, drift=drift) if drift or effects else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for effect in self.effects for name in effect.grouping.segment))

    def explained(self, width: int) -> Flags:
        grouped = [feature for effect in self.effects for feature in effect.features]
        return np.isin(np.arange(width), [*grouped, *(self.drift.features if self.drift else ())])

    def offsets(self, table: pa.Table, points: Points) -> Floats:
        """Of the drifting features, from the levels of each row's groups."""
        assert self.drift
        return (_with_gaps(points) - self._by_groups(table, points.z.shape)[0])[:, self.drift.features]

    def adjust(self, table: pa.Table, points: Points, levels: Floats) -> Points:
        """`levels` has a column for each drifting feature."""
        shift, stretch = self._by_groups(table, points.z.shape)
        if self.drift:
            shift[:, self.drift.features] += levels
            stretch[:, self.drift.features] *= self.drift.spread
        return Points.of(points.values, points.centre + points.spread * shift, points.spread * stretch)

    def describe(self, table: pa.Table, width: int) -> list[list[str]]:
        """For each feature and row, what its usual range is for, such as " for product 'A' at that time"."""
        words = np.full((width, table.num_rows), "", object)
        timed = np.zeros(words.shape, np.bool_)
        for effect in self.effects:
            applies = effect.stretch[effect.cells(table)].T != 1
            if effect.grouping.context:
                timed[effect.features] |= applies
            else:
                earlier, names = words[effect.features], np.array(effect.grouping.describe_segments(table), object)
                words[effect.features] += np.where(applies, np.where(earlier == "", " for ", ", ") + names, "")
        if self.drift:
            timed[self.drift.features] = True
        words[timed] += " at that time"
        return list(words.tolist())

    def _by_groups(self, table: pa.Table, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        shift, stretch = np.zeros(shape, order="F"), np.ones(shape, order="F")
        cells = {effect.grouping: effect for effect in self.effects}
        found = {grouping: effect.cells(table) for grouping, effect in cells.items()}
        for effect in self.effects:
            for place, feature in enumerate(effect.features):
                shift[:, feature] += stretch[:, feature] * effect.shift[found[effect.grouping], place]
                stretch[:, feature] *= effect.stretch[found[effect.grouping], place]
        return shift, stretch


def _with_gaps(points: Points) -> Floats:
    return points.z if points.missing is None else np.where(points.missing, np.nan, points.z)
