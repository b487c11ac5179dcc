import json

import numpy as np
import pyarrow as pa
import pytest

from support.projects import Site, day_rows, key

USUAL = [["open", "read", "close"], ["open", "write", "read", "close"]]


def sessions(day):
    """Session 50 of the last day just stops."""
    return [["open", "read"] if (day, number) == (6, 50) else USUAL[number % 2] for number in range(100)]


@pytest.mark.parametrize(("write", "options"), [(list, {}), (json.dumps, {}), (" ".join, {"separator": " "})])
def test_a_row_may_hold_a_whole_sequence(tmp_path, write, options):
    site = Site(tmp_path, detector={"kind": "sequence", "event": "steps", **options})
    for day in range(7):
        site.land(f"{day}.parquet", day_rows(day, 100, steps=list(map(write, sessions(day)))))
    site.build()
    ((row, reason),) = site.rows("SELECT id, reason FROM anomalies")
    assert row == 6_000_050 and "open, read, (end) was never seen" in reason


def test_an_entity_is_judged_whole_and_not_cut_short_at_midnight(tmp_path):
    site = Site(tmp_path, key=None, detector={"kind": "sequence", "event": "step", "entity": "session", "whole": True})
    rows = [
        # Each day's last session runs into the next day.
        {
            "ts": np.datetime64(key(day), "s") + 864 * (number + 1) - 2 + place,
            "session": 100 * day + number,
            "step": step,
        }
        for day in range(7)
        for number, steps in enumerate(sessions(day))
        for place, step in enumerate(steps)
    ]
    site.land("log.parquet", pa.table({name: np.array([row[name] for row in rows]) for name in rows[0]}))
    site.build()
    assert site.column("SELECT session FROM anomalies") == [650, 650]
