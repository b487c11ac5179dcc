"""How each feature's fitted centre and spread moved across retrains."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from oddlot.detectors.features.transforms import parse_transform
from oddlot.pipelines.report.charts import Axis, Chart, Layer, coordinates

DEVIATIONS = np.array([-2.0, 0.0, 2.0])


def drift_chart(parameters: pa.Table, feature: str) -> Chart | None:
    """In the feature's own units, since its transform may differ from one model to the next."""
    rows = parameters.filter(np.array(parameters["feature"].to_pylist(), dtype=object) == feature).to_pylist()
    if len(rows) < 2:
        return None
    usual = [
        parse_transform(row["transform"]).invert(row["mean"] + DEVIATIONS * row["variance"] ** 0.5) for row in rows
    ]
    low, centre, high = (coordinates(values) for values in np.transpose(usual))
    days = [datetime.fromisoformat(row["first_partition"][:16]) for row in rows]
    x = np.array(days, "datetime64[ms]").astype(np.int64).tolist()
    layers = [Layer("spread", {"x": x, "y1": low, "y2": high}), Layer("centre", {"x": x, "y": centre})]
    return Chart(Axis("datetime"), Axis(), layers)
