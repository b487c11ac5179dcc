"""`Sequence` on HDFS block logs: fitted on normal.txt, tuned on validation.csv, judged on test.csv.

Usage: python benchmarks/quality_hdfs.py [DATA_DIR]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support
from timing import ODDLOT, measure

from oddlot.detectors import Sequence
from oddlot.pipelines.config.project import open_project

MONDAY = pd.Timestamp("2024-01-01")
BLOCKS = """
SELECT max(label)::INT, bool_or(is_anomaly)::INT FROM scores JOIN raw USING (partition_key, row_key)
WHERE block >= ? GROUP BY block
"""


def labelled(path):
    frame = pd.read_csv(path)
    return [line.split() for line in frame["Sequence"]], frame["label"].to_numpy()


def event_rows(sequences):
    blocks = np.repeat(np.arange(len(sequences)), [len(events) for events in sequences])
    return pd.DataFrame({"block": blocks, "event": np.concatenate(sequences)})


def report(name, truth, flagged):
    precision, recall, f1, _ = precision_recall_fscore_support(truth, flagged, average="binary")
    print(f"| {name} | {precision:.4f} | {recall:.4f} | {f1:.4f} |")


def through_monitor(folder, form):
    """Normal blocks fill the 28 training days, the labelled ones the 7 validation days, and the test blocks 7 more."""
    normal = [line.split() for line in (folder / "normal.txt").read_text().splitlines()]
    parts = [(normal, np.zeros(len(normal), int)), labelled(folder / "validation.csv"), labelled(folder / "test.csv")]
    frames, rng = [], np.random.default_rng(0)
    for (sequences, labels), first, days in zip(parts, (0, 28, 35), (28, 7, 7), strict=True):
        seconds = (first + rng.random(len(labels)) * days) * 86_400
        frames.append(pd.DataFrame({"at": MONDAY + pd.to_timedelta(seconds, "s"), "event": sequences, "label": labels}))
    rows = pd.concat(frames, ignore_index=True).rename_axis("block").reset_index()
    detector = {"kind": "sequence", "event": "event"}
    if form == "rows":
        rows = rows.explode("event")
        rows["at"] += pd.to_timedelta(rows.groupby("block").cumcount(), "s")
        detector |= {"entity": "block", "whole": True}
    with tempfile.TemporaryDirectory() as home:
        rows.to_parquet(Path(home, "log.parquet"), index=False)
        monitor = {"source": "log.parquet", "time": "at", "label": "label", "detector": detector}
        (config := Path(home, "oddlot.yaml")).write_text(json.dumps({"monitors": {"log": monitor}}))
        measure([*ODDLOT, "run"], Path(home))
        with open_project(config).connect() as warehouse:
            return np.transpose(warehouse.execute(BLOCKS, [len(normal) + len(parts[1][0])]).fetchall())


def main(folder):
    normal = [line.split() for line in (folder / "normal.txt").read_text().splitlines()]
    test, truth = labelled(folder / "test.csv")
    print("| Input | Precision | Recall | F1 |\n|---|---|---|---|")
    model = Sequence().fit(normal)
    report("Whole sequences, tuned", truth, model.tune(*labelled(folder / "validation.csv")).predict(test))
    report("Whole sequences, untuned", truth, model.predict(test))
    rows = event_rows(test)
    flagged = Sequence(event="event", entity="block").fit(event_rows(normal)).predict(rows)
    report("One event a row, untuned; any row flags its block", truth, np.bincount(rows["block"], flagged) > 0)
    report("A monitor, one list a row", *through_monitor(folder, "lists"))
    report("A monitor, one event a row, with `whole`", *through_monitor(folder, "rows"))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared/data/hdfs")
