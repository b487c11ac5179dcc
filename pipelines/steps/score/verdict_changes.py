"""The verdicts that a repair changed."""

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Result
from oddlot.warehouse.storage.store import Store

VERDICTS = pa.schema({"row_key": pa.string(), "score": pa.float64(), "is_anomaly": pa.bool_()})
FLAGGED = pa.schema({col.KEY: pa.string(), col.REASON: pa.string()})


def verdict_changes(store: Store, old: Result, new: Result) -> pa.Table | None:
    """Rows of the ledger's `verdict_changes`. A row that has no verdict any more changes to null."""
    if old.scores_file is None or old.scores_file == new.scores_file:
        return None
    was, now = _flagged(store, old), _flagged(store, new)
    differing = pa.array(set(was[col.KEY].to_pylist()) ^ set(now[col.KEY].to_pylist()), pa.string())
    if not len(differing):
        return None
    before = _verdicts(store, old, differing).rename_columns(["row_key", "old_score", "was_anomaly"])
    after = _verdicts(store, new, differing).rename_columns(["row_key", "new_score", "is_anomaly"])
    changes = before.drop_null().join(after, "row_key").join(was.rename_columns(["row_key", "old_reason"]), "row_key")
    constants = {
        "change_id": f"{new.partition_key} {new.scored_at.isoformat()} {old.inputs} {new.inputs}",
        "partition_key": new.partition_key,
        "old_model_id": old.model_id,
        "new_model_id": new.model_id,
        "changed_at": new.scored_at,
    }
    for name, value in constants.items():
        changes = changes.append_column(name, pa.repeat(value, len(changes)))
    return changes


def _flagged(store: Store, result: Result) -> pa.Table:
    if result.anomalies_file is None:
        return FLAGGED.empty_table()
    return store.read(result.anomalies_file, FLAGGED.names).cast(FLAGGED)


def _verdicts(store: Store, result: Result, keys: pa.Array) -> pa.Table:
    tables = store.batches(result.scores_file, VERDICTS.names) if result.scores_file else ()
    found = (table.cast(VERDICTS).filter(pc.field("row_key").isin(keys)) for table in tables)
    return pa.concat_tables([VERDICTS.empty_table(), *found])
