"""Each feature's training values against the Gaussian that was fitted to them."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from oddlot.detectors.features.transforms import apply_transform
from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.charts import Axis, Chart, Floats, Layer, coordinates

BINS = 36
FEW_VALUES = 12
SHOWN_CATEGORIES = 6
LEVELS = np.linspace(0.02, 0.98, 49)


@dataclass(frozen=True)
class NumericFit:
    """`after` is None for a feature with no transform."""

    feature: str
    transform: str
    before: Chart
    after: Chart | None
    hint: str | None


@dataclass(frozen=True)
class CategoryShares:
    feature: str
    distinct: int
    shares: list[tuple[str, float]]


def numeric_fit(feature: str, values: Floats, transform: str, mean: float, variance: float) -> NumericFit:
    fitted, deviation = apply_transform(transform, values), math.sqrt(variance)
    chart, hint = _histogram(fitted, mean, deviation), fit_hint(fitted, mean, deviation)
    if transform == "none":
        return NumericFit(feature, transform, chart, None, hint)
    inner = np.clip(values, *_bulk(values))
    return NumericFit(feature, transform, _histogram(values, inner.mean(), inner.std()), chart, hint)


def fit_hint(values: Floats, mean: float, deviation: float) -> str | None:
    """What a Gaussian gets wrong about these values, if it is more than their number explains."""
    if (distinct := len(np.unique(values))) == 1 or not deviation:
        return "Constant in training, so any other value looks extreme."
    if distinct <= FEW_VALUES < len(values) / 4:
        return f"Only {distinct} distinct values, so the curve is a rough guide."
    ordered, noise = np.sort(values - mean) / deviation, 1.6 / math.sqrt(len(values))
    probes = ordered[(LEVELS * len(values)).astype(int)]
    # Equal values count half, so that rounding alone is no misfit.
    below = (ordered.searchsorted(probes) + ordered.searchsorted(probes, "right")) / (2 * len(values))
    misfit = np.abs(below - [NormalDist().cdf(probe) for probe in probes]).max()
    far = np.count_nonzero(np.abs(ordered) > 4)
    if misfit < 0.06 + noise:
        heavy = far > max(5, 0.005 * len(values))
        return f"Heavy tails: {far / len(values):.1%} of rows lie beyond 4 deviations." if heavy else None
    low, middle, high = np.quantile(ordered, [0.05, 0.5, 0.95])
    if high - middle > 2 * (middle - low):
        return "Skewed to the right, so the curve underrates high values. Try a stronger `transform`, such as log."
    if middle - low > 2 * (high - middle):
        return "Skewed to the left, so the curve underrates low values."
    return "Not bell-shaped. If it mixes groups or times of day, `segment` or `context` gives each its own baseline."


def category_shares(feature: str, values: pa.ChunkedArray) -> CategoryShares:
    counts = Counter(values.to_pylist())
    commonest = counts.most_common(SHOWN_CATEGORIES)
    shares = [("missing" if value is None else shorten(value), count / len(values)) for value, count in commonest]
    return CategoryShares(feature, len(counts), shares)


def _bulk(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, [0.005, 0.995], method="nearest").tolist()
    return low, high


def _histogram(values: Floats, mean: float, deviation: float) -> Chart:
    low, high = _bulk(values)
    edges = _edges(values, min(low, mean - 3 * deviation), max(high, mean + 3 * deviation))
    shares = np.histogram(values, edges)[0] / len(values)
    bars = {"left": coordinates(edges)[:-1], "right": coordinates(edges)[1:], "top": coordinates(shares)}
    layers = [Layer("histogram", bars, "training rows")]
    if deviation:
        x = np.linspace(edges[0], edges[-1], 60)
        density = np.exp(-(((x - mean) / deviation) ** 2) / 2) / (deviation * math.sqrt(math.tau))
        layers.append(Layer("curve", {"x": coordinates(x), "y": coordinates(density * (edges[1] - edges[0]))}))
    return Chart(Axis(), Axis("hidden"), layers)


def _edges(values: Floats, low: float, high: float) -> Floats:
    """Values that come in steps get a whole number of steps to a bin, or the bars would show a false comb."""
    distinct = np.unique(values)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else abs(low) / 10 or 1.0
    width = step * max(1, math.ceil((high - low) / BINS / step))
    first = distinct[len(distinct) // 2] - step / 2
    first -= width * math.ceil((first - low) / width)
    return np.asarray(first + width * np.arange(math.ceil((high - first) / width) + 1))
