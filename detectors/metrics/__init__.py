"""A partition's metrics, the ranges in which they are expected, and the causes of those that fail.

`Profiler` reads a partition once, `measure` turns profiles into metric values, `expect` gives each value a range,
and `diagnose` merges the values outside their ranges into findings.
"""

from oddlot.detectors.metrics.calendar import calendar_echo
from oddlot.detectors.metrics.diagnosis.diagnose import diagnose
from oddlot.detectors.metrics.diagnosis.finding import Finding
from oddlot.detectors.metrics.measuring.measure import measure
from oddlot.detectors.metrics.measuring.measurements import Measurements
from oddlot.detectors.metrics.profiling.profile import Profile
from oddlot.detectors.metrics.profiling.profiler import Profiler
from oddlot.detectors.metrics.ranges.expect import expect
from oddlot.detectors.metrics.settings import MetricSettings, Period, measurement_reach, profile_reach

# Raise these when stored profiles, or the measurements, ranges and findings that rest on them, would change.
PROFILE_ALGORITHM = 3
ALGORITHM = 3

__all__ = [
    "ALGORITHM", "PROFILE_ALGORITHM", "Finding", "Measurements", "MetricSettings", "Period", "Profile", "Profiler",
    "calendar_echo", "diagnose", "expect", "measure", "measurement_reach", "profile_reach",
]  # fmt: skip
