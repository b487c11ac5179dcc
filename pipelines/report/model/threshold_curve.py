"""What other thresholds would have done on the validation rows."""

from dataclasses import dataclass, replace

import numpy as np

from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.thresholds.epsilon import CurvePoint, Tuning
from oddlot.pipelines.report.charts import ENDLESS, Axis, Chart, Layer, ScoreScale, coordinates

METRICS = {"precision": "precision", "recall": "recall", "f1": "F1"}


@dataclass(frozen=True)
class ThresholdCurve:
    """`quality` is None without labelled anomalies."""

    quality: Chart | None
    volume: Chart


def threshold_curve(tuning: Tuning, rows_per_partition: float, size: str) -> ThresholdCurve | None:
    """None where no threshold would have flagged anything."""
    # Where nothing is flagged, precision is undefined.
    curve = [point if point.flagged_share else replace(point, precision=None) for point in tuning.curve]
    points = [point for point in curve if abs(point.threshold) < ENDLESS]
    if not any(point.flagged_share for point in points):
        return None
    thresholds = np.array([point.threshold for point in points])
    scale = ScoreScale.covering(thresholds, float(thresholds.min()), tuning.threshold)
    x, axis = coordinates(scale.place(thresholds)), scale.axis("threshold")
    at = coordinates(scale.place([tuning.threshold]))
    chosen = Layer("chosen", {"x0": at, "x1": at}, "chosen threshold")
    tips = [_tip(point, rows_per_partition, size) for point in points]
    # A logarithmic axis has no place for zero.
    volumes = [point.flagged_share * rows_per_partition or None for point in points]
    volume = Layer("volume", {"x": x, "y": volumes, "tip": tips}, f"rows flagged per {size}")
    quality = None
    if tuning.anomalies:
        lines = [
            Layer(name, {"x": x, "y": coordinates([getattr(point, name) for point in points]), "tip": tips}, legend)
            for name, legend in METRICS.items()
        ]
        peak = Layer("chosen_point", {"x": at, "y": [tuning.f1]})
        quality = Chart(axis, Axis(limits=(-0.03, 1.05)), [chosen, *lines, peak])
    return ThresholdCurve(quality, Chart(axis, Axis("log"), [chosen, volume]))


def _tip(point: CurvePoint, rows_per_partition: float, size: str) -> str:
    tip = f"at {show_number(point.threshold)}: {point.flagged_share * rows_per_partition:,.1f} rows per {size}"
    metrics = ((legend, getattr(point, name)) for name, legend in METRICS.items())
    return ", ".join([tip, *(f"{legend} {value:.2f}" for legend, value in metrics if value is not None)])
