"""Points made of how often each category occurs in a window, for rows that hold no numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.reading import texts
from oddlot.detectors.core.windowing.spec import WindowedBatch, WindowSpec
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.features.categories import Categories
from oddlot.detectors.features.encoding import Encoder, Features

MAX_COUNTED = 64  # values of one column; each becomes a feature, so this bounds the width of the points


def commonest_values(features: Features, table: pa.Table) -> Mapping[str, tuple[str | None, ...]]:
    found = {name: list(Categories.of(texts(table, name)).counts)[:MAX_COUNTED] for name in features.categorical}
    return {name: tuple(sorted(values, key=repr)) for name, values in found.items()}


class CategoryCounts(WindowedBatch):
    """Values that the spec does not list are counted together."""

    def __init__(self, spec: WindowSpec, batch: Batch) -> None:
        super().__init__(spec, batch)
        self.codes = []
        for name, listed in spec.counted.items():
            encoded = self.timeline.texts(name).dictionary_encode(null_encoding="encode")
            slots = {value: slot for slot, value in enumerate(listed)}
            found = np.array([slots.get(value, len(slots)) for value in encoded.dictionary.to_pylist()], np.intp)
            self.codes.append((found[encoded.indices.to_numpy()], len(slots) + 1))

    @staticmethod
    def names(spec: WindowSpec) -> tuple[str, ...]:
        return tuple(
            f"the count of {name} {label}"
            for name, listed in spec.counted.items()
            for label in (*("missing" if value is None else repr(value) for value in listed), "of other values")
        )

    def features(self, rows: Positions) -> list[Floats | pa.Array]:
        windows = self.timeline.places[rows] - np.arange(self.spec.size)[:, None]
        counts: list[Floats] = []
        for codes, slots in self.codes:
            cells = codes[windows] * len(rows) + np.arange(len(rows))
            counts += list(np.bincount(cells.ravel(), minlength=slots * len(rows)).reshape(slots, -1).astype(float))
        return counts

    def explain_row(self, encoder: Encoder, row: int, explanation: Explanation) -> Explanation:
        window = self.window(row)
        reason = f"{explanation.reason}, over {self.spec.size} rows"
        return replace(explanation, reason=reason, span=self.timeline.span(window[0], window[-1]))
