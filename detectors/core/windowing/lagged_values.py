"""Points made of each numeric feature's latest values, less its trailing median if there is one."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.reading import texts
from oddlot.detectors.core.windowing.spec import WindowedBatch, WindowSpec
from oddlot.detectors.explanations.explanation import (
    Contribution,
    Explanation,
    describe_category,
    describe_number,
    show_number,
)
from oddlot.detectors.explanations.reasons import UNDER_THRESHOLD
from oddlot.detectors.features.encoding import Encoder
from oddlot.detectors.features.trailing import trailing_medians

MAX_SHOWN = 12  # values in a reason: a whole window of the default size


class LaggedValues(WindowedBatch):
    """Categories are those of the row itself. `level` is added back after the median is taken off."""

    def __init__(self, spec: WindowSpec, batch: Batch, level: Floats | None = None) -> None:
        super().__init__(spec, batch)
        self.raw = self.timeline.numbers(spec.features.numeric)
        self.values = spec.features.transformed(self.raw.copy("F"))
        self.drift = np.broadcast_to(0.0, self.values.shape)
        if spec.trailing:
            medians = trailing_medians(self.values, self.timeline, spec.trailing)
            # A feature with no recent value does not train, and is scored against its training mean.
            self.drift = medians if level is None else np.nan_to_num(medians - level)
        self.categories = [texts(batch.table, name) for name in spec.features.categorical]
        self.lags = {name: divmod(at, spec.size) for at, name in enumerate(self.numeric_names(spec))}

    @staticmethod
    def numeric_names(spec: WindowSpec) -> tuple[str, ...]:
        lags = range(spec.size)
        return tuple(f"{name}[-{lag}]" if lag else name for name in spec.features.numeric for lag in lags)

    @staticmethod
    def names(spec: WindowSpec) -> tuple[str, ...]:
        return (*LaggedValues.numeric_names(spec), *spec.features.categorical)

    def features(self, rows: Positions) -> list[Floats | pa.Array]:
        places = self.timeline.places[rows]
        windows = places - np.arange(self.spec.size)[:, None]
        pairs = zip(self.values.T, self.drift.T, strict=True)
        runs = [run for values, drift in pairs for run in values[windows] - drift[places]]
        return [*runs, *(values.take(rows) for values in self.categories)]

    def explain_row(self, encoder: Encoder, row: int, explanation: Explanation) -> Explanation:
        shares: Counter[str] = Counter()
        oddest: dict[str, tuple[Contribution, int]] = {}
        for part in explanation.contributions:
            original, lag = self._original(encoder, row, part)
            oddest.setdefault(original.feature, (original, lag))
            shares.update({original.feature: part.share})
        total = shares.total() or 1
        parts = [oddest[name][0]._replace(share=share / total) for name, share in shares.most_common()]
        window = self.window(row)
        text = "; ".join(self._describe(encoder, part, window, oddest[part.feature][1]) for part in parts if part.named)
        if self.spec.trailing:
            text += ", going by the trailing median"
        if explanation.under_threshold:
            text = UNDER_THRESHOLD + text
        elif len(window) > 1:
            text = f"an odd stretch of {len(window)} rows: {text}"
        span = self.timeline.span(window[0], window[-1]) if len(window) > 1 else None
        return Explanation(text, tuple(parts), span, explanation.under_threshold)

    def _original(self, encoder: Encoder, row: int, part: Contribution) -> tuple[Contribution, int]:
        if part.feature not in self.lags:
            return part, 0
        (position, lag), place = self.lags[part.feature], self.timeline.places[row]
        usual = np.array([part.expected, part.low, part.high], float) + self.drift[place, position]
        usual = self.spec.features.transforms[position].invert(usual)
        if encoder.usual:
            usual[1:] = encoder.usual.rounded(position, usual[1:])
        numbers = [self.raw[place - lag, position], *usual]
        value, expected, low, high = (None if math.isnan(number) else float(number) for number in numbers)
        name = self.spec.features.numeric[position]
        return Contribution(name, value, expected, low, high, part.share, part.named), lag

    def _describe(self, encoder: Encoder, part: Contribution, window: Positions, lag: int) -> str:
        features = self.spec.features
        if part.feature in features.categorical:
            counts = encoder.categories[features.categorical.index(part.feature)]
            value = None if part.value is None else str(part.value)
            return describe_category(part.feature, value, counts.counts.get(value, 0) / counts.rows)
        if part.low is None or part.high is None:
            return f"{part.feature} had no values in training"
        if len(window) == 1:
            return describe_number(part.feature, None if part.value is None else float(part.value), part.low, part.high)
        width = part.high - part.low
        run = _show_run(self.raw[window, features.numeric.index(part.feature)].tolist(), lag, width)
        return f"{part.feature} ran {run} (usually {show_number(part.low, width)} to {show_number(part.high, width)})"


def _show_run(values: list[float], lag: int, width: float) -> str:
    """A long run is cut to the values around its oddest, which is `lag` from the end."""
    start = max(min(len(values) - 1 - lag - MAX_SHOWN // 2, len(values) - MAX_SHOWN), 0)
    shown = ["missing" if math.isnan(value) else show_number(value, width) for value in values[start:][:MAX_SHOWN]]
    if start > 0:
        shown.insert(0, "…")
    if start + MAX_SHOWN < len(values):
        shown.append("…")
    return ", ".join(shown)
