"""A partition beside its past: all that a metric may look at."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.metrics.measuring.common_values import counts_of
from oddlot.detectors.metrics.measuring.memory import Memory
from oddlot.detectors.metrics.measuring.reference import Reference
from oddlot.detectors.metrics.profiling.columns import NUMBER, Keys
from oddlot.detectors.metrics.profiling.profile import Profile, Segment, Statistics
from oddlot.detectors.metrics.settings import LEAST_HISTORY, MetricSettings


@dataclass(frozen=True)
class Context:
    settings: MetricSettings
    ordinal: int
    profile: Profile
    reference: Reference
    _profiles: Mapping[int, Profile]
    # The partitions that share this reference and these memories.
    _block: range
    _memories: dict[Hashable, Memory]

    def earlier(self, window: int) -> list[Profile]:
        """Those with rows among the last partitions, oldest first."""
        return _with_rows(self._profiles, self.ordinal - window, self.ordinal)

    @cached_property
    def recent(self) -> list[Profile]:
        return self.earlier(self.settings.windows.reference)

    @cached_property
    def remembered(self) -> list[Profile]:
        return self.earlier(self.settings.windows.memory)

    def seen(self, subject: Hashable, read: Callable[[Profile], Keys], keys: Keys, window: int) -> Positions:
        """In how many of the last partitions `read` finds each key. `subject` identifies `read` and `window`."""
        if subject not in self._memories:
            span = range(self._block.start - window, self._block.stop)
            self._memories[subject] = Memory({at: read(self._profiles[at]) for at in span if at in self._profiles})
        return self._memories[subject].count(keys, self.ordinal - window, self.ordinal)

    @cached_property
    def informative(self) -> set[str]:
        """The columns whose values are judged: not new ones, and not those that follow from the calendar."""
        return {
            name
            for name, role in self.reference.roles.items()
            if name in self.profile.kinds and not role.stamp
            if not role.calendar_fields & int(self.profile.columns[name].calendar_fields)
        }

    @cached_property
    def measures(self) -> set[str]:
        """Of those, the ones that do not merely identify a row."""
        return {name for name in self.informative - set(self.settings.keys) if not self.reference.roles[name].counter}

    @cached_property
    def segments(self) -> list[tuple[int, Segment]]:
        """The profile's segments that recur, with their positions."""
        found = enumerate(map(Segment._make, self.profile.segments))
        return [(at, each) for at, each in found if each in self.reference.segments and each.column in self.measures]

    @cached_property
    def common_counts(self) -> dict[str, tuple[Floats, int]]:
        """For a column, the rows that hold each of its common values, and the rows that hold any value."""
        found: dict[str, tuple[Floats, int]] = {}
        for name in sorted(self.measures & self.reference.common.keys()):
            # A number that is mostly the same, like rainfall, names no groups of rows.
            is_amount = self.reference.kinds[name] == NUMBER and self.reference.role(name).sparse
            if is_amount and name not in self.settings.segments:
                continue
            tally = self.profile.tally(name)
            found[name] = counts_of(self.reference.common[name].keys, tally), int(tally.counts.sum())
        return found

    def turns_over(self, name: str) -> bool:
        return name in self.reference.common and self.reference.common[name].turns_over

    def columns(self, *kinds: str) -> Iterator[tuple[str, Statistics]]:
        """The columns of these kinds that have values."""
        for name, statistics in self.profile.columns.items():
            if statistics.sampled and self.profile.kinds[name] in kinds:
                yield name, statistics


def contexts(settings: MetricSettings, profiles: Mapping[int, Profile], wanted: Iterable[int]) -> Iterator[Context]:
    windows = settings.windows

    def learned_at(ordinal: int) -> int:
        """A fixed grid, so that the reference does not depend on which partitions are measured together."""
        start = ordinal - ordinal % windows.relearn_every
        return start if len(_with_rows(profiles, start - windows.reference, start)) >= LEAST_HISTORY else ordinal

    for end, group in groupby(sorted(set(wanted)), learned_at):
        ordinals, memories = list(group), dict[Hashable, Memory]()
        reference = Reference(settings, _with_rows(profiles, end - windows.reference, end))
        block = range(ordinals[0], ordinals[-1] + 1)
        for ordinal in ordinals:
            yield Context(settings, ordinal, profiles[ordinal], reference, profiles, block, memories)


def _with_rows(profiles: Mapping[int, Profile], start: int, end: int) -> list[Profile]:
    return [profile for at in range(start, end) if (profile := profiles.get(at)) and profile.rows]
