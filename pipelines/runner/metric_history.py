"""The profiles and measurements that a batch of validations needs: stored ones where they hold, and else new ones."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import pyarrow as pa

from oddlot.detectors.metrics import Measurements, Profile, expect, measure
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.validate.profile import ProfileTask, profile_partition
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import StoredMeasurements, StoredProfile

T = TypeVar("T")


class MetricHistory:
    """Ask for batches in calendar order. It holds only what the next one may need again."""

    def __init__(self, session: Session, forced: Iterable[int]) -> None:
        self._session, self._view, self._plan = session, session.view, session.view.plan.metrics
        self._forced = set(forced)
        self._profiles: dict[int, Profile] = {}
        self._feature_kinds: dict[int, dict[str, str]] = {}
        self._measurements: dict[int, Measurements] = {}

    def ranges(self, batch: Sequence[int], changes: Changes) -> dict[int, pa.Table]:
        """Each partition's metrics with their expected ranges. What had to be made is put in `changes`."""
        plan, settings = self._plan, self._view.monitor.metric_settings
        unmeasured = self._load_measurements(self._needed(batch, plan.measurement_reach))
        self._load_profiles(self._needed([*unmeasured, *batch], max(plan.profile_reach, plan.schema_reach)), changes)
        for group in plan.sharing_history(unmeasured):
            for ordinal, made in measure(settings, plan.visible(self._profiles, group[0]), group).items():
                self._measurements[ordinal] = made
                changes.put(StoredMeasurements(ordinal, plan.measurement_inputs(ordinal), made.dump()))
        ranges: dict[int, pa.Table] = {}
        for group in plan.sharing_history(batch):
            ranges |= expect(settings, plan.visible(self._measurements, group[0]), group)
        return ranges

    def profile_task(self, ordinal: int) -> ProfileTask:
        partition = self._view.state.partitions.get(ordinal)
        return ProfileTask(ordinal, self._plan.profile_inputs(ordinal), partition, self._plan.retyped(ordinal))

    def profiles_for(self, ordinal: int) -> dict[int, Profile]:
        earliest = ordinal - self._plan.profile_reach
        return {o: each for o, each in self._plan.visible(self._profiles, ordinal).items() if earliest <= o <= ordinal}

    def feature_kinds(self, ordinal: int) -> Mapping[str, str]:
        return self._feature_kinds[ordinal]

    def _needed(self, ordinals: Sequence[int], reach: int) -> set[int]:
        earlier = range(self._plan.before(min(ordinals), reach).start, max(ordinals))
        return {*ordinals, *(ordinal for ordinal in earlier if not self._plan.is_excluded(ordinal))}

    def _load_measurements(self, needed: set[int]) -> list[int]:
        """Returns those that are not stored, or stale."""
        self._measurements = _only(self._measurements, needed)
        absent = needed - self._measurements.keys()
        for each in self._view.project.ledger.fetch(self._view.monitor.name, StoredMeasurements, absent - self._forced):
            if each.inputs == self._plan.measurement_inputs(each.ordinal):
                self._measurements[each.ordinal] = Measurements.load(each.measurements)
        return sorted(needed - self._measurements.keys())

    def _load_profiles(self, needed: set[int], changes: Changes) -> None:
        view, plan = self._view, self._plan
        self._profiles, self._feature_kinds = _only(self._profiles, needed), _only(self._feature_kinds, needed)
        absent = needed - self._profiles.keys()
        stored = view.project.ledger.fetch(view.monitor.name, StoredProfile, absent - self._forced)
        current = [each for each in stored if each.inputs == plan.profile_inputs(each.ordinal)]
        stale = sorted(absent.difference(each.ordinal for each in current))
        tasks = [self.profile_task(ordinal) for ordinal in stale]
        made = list(self._session.map("profile", partial(profile_partition, view.store, view.monitor), tasks))
        changes.put(*made)
        for each in [*current, *made]:
            self._profiles[each.ordinal] = Profile.load(each.profile)
            self._feature_kinds[each.ordinal] = json.loads(each.feature_kinds)


def _only(held: Mapping[int, T], ordinals: set[int]) -> dict[int, T]:
    return {ordinal: each for ordinal, each in held.items() if ordinal in ordinals}
