"""Detection quality of `auto` on the ADBench tables.

    python benchmarks/quality_tabular.py ../shared/data/adbench [SEED]

Each table is shuffled and capped at 20,000 rows. Normal rows go 60/20/20 to training, validation and test;
anomalies go half to validation and half to test. Printed for each table and on average: test average precision
with 0, 10 and all validation anomalies labelled; and, with all, test F1 and the share caught of a kind that no
label showed (a normal row with one feature ten deviations past its training maximum).
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from oddlot.detectors import Auto

TITLES = ("AP 0", "AP 10", "AP all", "F1", "unseen")


def unseen_kind(train, normal, rng):
    rows = normal[:200].copy()
    features = rng.choice(np.flatnonzero(train.std(axis=0)), size=len(rows))
    rows[np.arange(len(rows)), features] = (train.max(axis=0) + 10 * train.std(axis=0))[features]
    return rows


def figures(path, seed):
    data, rng = np.load(path), np.random.default_rng(seed)
    order = rng.permutation(len(data["y"]))[:20_000]
    values, odd = data["X"][order].astype(float), data["y"][order] == 1
    train, validation, test = np.split(values[~odd], [int(share * np.sum(~odd)) for share in (0.6, 0.8)])
    labelled, hidden = np.split(values[odd], [odd.sum() // 2])
    rows, truth = np.concatenate([test, hidden]), np.repeat([0, 1], [len(test), len(hidden)])
    fitted, precisions = Auto().fit(train), []
    for shown in (labelled[:0], labelled[:10], labelled):
        labels = np.repeat([0, 1], [len(validation), len(shown)]) if len(shown) else None
        model = fitted.tune(np.concatenate([validation, shown]), labels)
        precisions.append(average_precision_score(truth, model.score(rows)))
    return *precisions, f1_score(truth, model.predict(rows)), model.predict(unseen_kind(train, test, rng)).mean()


def show(name, row):
    print(f"{name:22}", *(f"{value:>7.3f}" for value in row))


if __name__ == "__main__":
    print(" " * 22, *(f"{title:>7}" for title in TITLES))
    table = []
    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        table.append(figures(path, int(sys.argv[2]) if len(sys.argv) > 2 else 0))
        show(path.stem, table[-1])
    show("mean", np.mean(table, axis=0))
