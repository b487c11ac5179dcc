"""Profiles to metric values."""

from collections.abc import Iterable, Mapping

from oddlot.detectors.metrics.catalog import readings
from oddlot.detectors.metrics.measuring.context import contexts
from oddlot.detectors.metrics.measuring.measurements import Measurements
from oddlot.detectors.metrics.profiling.profile import Profile
from oddlot.detectors.metrics.settings import MetricSettings


def measure(
    settings: MetricSettings, profiles: Mapping[int, Profile], wanted: Iterable[int]
) -> dict[int, Measurements]:
    """Each wanted partition is measured from its own profile and those within `profile_reach` before it."""
    return {
        context.ordinal: Measurements.of(context.profile.day, readings(context))
        for context in contexts(settings, profiles, wanted)
    }
