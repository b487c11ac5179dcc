"""Tables in time order, cut into batches with a past as the pipeline cuts them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.inputs import as_batch

START = datetime(2024, 1, 1, tzinfo=UTC)


def minute(number):
    return START + timedelta(minutes=int(number))


def timed(minutes=None, **columns):
    minutes = range(len(next(iter(columns.values())))) if minutes is None else minutes
    return pa.table({"at": pa.array(map(minute, minutes), pa.timestamp("us", "UTC")), **columns})


def in_batches(detector, table, size):
    whole = as_batch(table)
    for start in range(0, len(table), size):
        rows = np.arange(start, min(start + size, len(table)))
        yield replace(whole.take(rows), past=detector.memory.trim(table.slice(0, start), "at"))


def scores_in_batches(detector, model, table, size):
    return np.concatenate([model.score_batch(batch) for batch in in_batches(detector, table, size)])


def explanation_of(model, table, row):
    return model.explain_batch(as_batch(table), np.array([row]))[0]
