"""Scores over time against the threshold."""

from datetime import timedelta

import numpy as np
import pyarrow as pa

from oddlot.detectors.explanations.explanation import show_number
from oddlot.pipelines.report.charts import Axis, Chart, Floats, Layer, ScoreScale, coordinates
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.steps.score.slices import slice_length

MOST_POINTS = 600
MOST_LABELS = 500


def timeline_chart(context: ReportContext, anomalies: pa.Table) -> Chart | None:
    length = slice_length(context.monitor.calendar.length) // timedelta(microseconds=1)
    slices = context.queries.timeline(MOST_POINTS, length)
    if not len(slices):
        return None
    peak, median, threshold = (slices[name].to_numpy() for name in ("peak", "median", "threshold"))
    median = np.where(np.isnan(median), peak, median)
    usual = np.minimum(median, threshold)
    scale = ScoreScale.covering(np.concatenate([peak, median, threshold]), np.median(usual), np.median(threshold))
    left, right = context.on_axis(slices["starts_at"]), context.on_axis(slices["ends_at"])
    # Merged slices of sparse rows end early; bars read better when they meet.
    if len(left) > 1:
        right = np.maximum(right, np.minimum(np.append(left[1:], 2 * left[-1]), left + np.median(np.diff(left))))
    top, bottom, cut = scale.place(peak), np.full(len(peak), scale.low), scale.place(threshold)
    over, middle = peak > threshold, coordinates(scale.place(median))
    models = np.array(slices["model"].to_pylist())
    retrains = left[1:][models[1:] != models[:-1]]
    layers = [
        _bars("usual", left, right, bottom, np.minimum(top, cut), "highest score"),
        _bars("over", left[over], right[over], cut[over], top[over], "over the threshold"),
        Layer("median", {"x0": left.tolist(), "x1": right.tolist()} | dict.fromkeys(["y0", "y1"], middle), "median"),
        Layer("threshold", {"x": [*left.tolist(), int(right[-1])], "y": coordinates([*cut, cut[-1]])}, "threshold"),
        _marks("retrain", retrains, scale.ceiling + (scale.low - scale.floor) / 2, "retrain"),
        _marks("source_label", left[slices["labelled"].to_numpy() > 0], scale.floor, "labelled in the source"),
        *_users_labels(context, scale.floor),
        _anomalies(context, anomalies, scale),
    ]
    drawn = [layer for layer in layers if any(layer.data.values())]
    return Chart(Axis("datetime"), scale.axis("score"), drawn, zooms=True)


def _bars(style: str, left: np.ndarray, right: np.ndarray, bottom: Floats, top: Floats, legend: str) -> Layer:
    data = {"left": left.tolist(), "right": right.tolist(), "bottom": coordinates(bottom), "top": coordinates(top)}
    return Layer(style, data, legend)


def _marks(style: str, times: np.ndarray, height: float, legend: str) -> Layer:
    return Layer(style, {"x": times.tolist(), "y": [round(height, 3)] * len(times)}, legend)


def _users_labels(context: ReportContext, height: float) -> list[Layer]:
    labels = context.queries.labels(MOST_LABELS)
    times, anomalous = context.on_axis(labels["starts_at"]), np.asarray(labels["is_anomaly"], dtype=bool)
    return [
        _marks("confirmed", times[anomalous], height, "you labelled anomalous"),
        _marks("dismissed", times[~anomalous], height, "you labelled normal"),
    ]


def _anomalies(context: ReportContext, anomalies: pa.Table, scale: ScoreScale) -> Layer:
    scores = anomalies["score"].to_numpy()
    data = {
        "x": context.on_axis(anomalies["event_time"]).tolist(),
        "y": coordinates(scale.place(scores)),
        "tip": [f"score {show_number(score)}" for score in scores.tolist()],
    }
    return Layer("anomaly", data, "listed anomaly")
