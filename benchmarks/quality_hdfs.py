"""`Sequence` on HDFS block logs: fitted on normal.txt, tuned on validation.csv, judged on test.csv.

Usage: python benchmarks/quality_hdfs.py [DATA_DIR]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from oddlot.detectors import Sequence


def labelled(path):
    frame = pd.read_csv(path)
    return [line.split() for line in frame["Sequence"]], frame["label"].to_numpy()


def event_rows(sequences):
    blocks = np.repeat(np.arange(len(sequences)), [len(events) for events in sequences])
    return pd.DataFrame({"block": blocks, "event": np.concatenate(sequences)})


def report(name, truth, flagged):
    precision, recall, f1, _ = precision_recall_fscore_support(truth, flagged, average="binary")
    print(f"| {name} | {precision:.4f} | {recall:.4f} | {f1:.4f} |")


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


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared/data/hdfs")
