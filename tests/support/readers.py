"""Plain DuckDB clients of monitor `m`, to run in other processes. Each reports "reading", and later what it found."""

import duckdb

# Each pair counts one thing in a table from the ledger, and in the files or another table.
PAIRS = """
SELECT (SELECT sum(row_count) FROM m.partitions), (SELECT count(x) FROM m.raw)
UNION ALL SELECT (SELECT sum(anomalies) FROM m.partitions), (SELECT count(*) FROM m.scores WHERE is_anomaly)
UNION ALL SELECT (SELECT count(*) FROM m.anomalies), (SELECT count(*) FROM m.scores WHERE is_anomaly)
UNION ALL SELECT (SELECT count(*) FROM m.scores), (SELECT count(*) FROM m.scores JOIN m.models USING (model_id))
"""
CONTENT = "SELECT (SELECT sum(hash(x, y)) FROM m.raw), (SELECT sum(hash(score)) FROM m.scores)"


def idle_reader(path, stop, reports):
    def read():
        with duckdb.connect(path, read_only=True) as connection:
            before = connection.execute(CONTENT).fetchall()
            reports.put("reading")
            stop.wait()
            assert connection.execute(CONTENT).fetchall() == before, "the snapshot changed"

    _report(read, reports)


def looping_reader(path, stop, reports):
    def read():
        seen, version, is_last = set(), None, False
        reports.put("reading")
        while not is_last:
            is_last = _wait_for_change(path, version, stop)
            version = path.stat().st_mtime_ns
            with duckdb.connect(path, read_only=True) as connection:
                assert all(left == right for left, right in connection.execute(PAIRS).fetchall()), "half a run"
                seen.update(connection.execute(CONTENT).fetchall())
        assert len(seen) > 1, "no new result was seen"

    _report(read, reports)


def _wait_for_change(path, version, stop):
    """Until the moment that the file is replaced, or two seconds. Returns whether to stop."""
    for _ in range(200):
        if path.stat().st_mtime_ns != version or stop.wait(0.01):
            break
    return stop.is_set()


def _report(read, reports):
    try:
        read()
        reports.put("no fault")
    except Exception as error:
        reports.put(repr(error))
