"""The strangest few of a partition's anomalies, for a preview."""

from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.store import Store

PREVIEWED = 5


def top_anomalies(store: Store, anomalies_file: str) -> list[tuple[str, float, str]]:
    """The key, score and reason of each."""
    rows = store.read(anomalies_file, [col.KEY, col.SCORE, col.REASON])
    top = rows.sort_by([(col.SCORE, "descending")]).slice(0, PREVIEWED).to_pylist()
    return [(row[col.KEY], row[col.SCORE], row[col.REASON]) for row in top]
