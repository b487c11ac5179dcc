"""`scan` beside scikit-learn's default Isolation Forest, on ADBench tables with their anomalies left in.

    python benchmarks/quality_scan.py ../shared/data/adbench

It takes the tables with at most 200 features and from five anomalies to a tenth of the rows, shuffled and capped at
20,000 rows. Printed: the average precision of each ranking, and the F1 of the rows that `scan` calls odd.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score

from oddlot.pipelines.scan.scoring import scan_table


def figures(values, odd):
    found = scan_table(pa.table({f"f{place}": column for place, column in enumerate(values.T)}))
    forest = -IsolationForest(random_state=0).fit(values).score_samples(values)
    precisions = [average_precision_score(odd, scores) for scores in (found.scores, forest)]
    return *precisions, f1_score(odd, found.odd)


if __name__ == "__main__":
    table = pd.DataFrame(columns=["AP", "forest's AP", "F1"], dtype=float)
    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        data = np.load(path)
        rows = np.random.default_rng(0).permutation(len(data["y"]))[:20_000]
        values, odd = data["X"][rows].astype(float), data["y"][rows]
        if values.shape[1] <= 200 and 5 <= odd.sum() <= len(odd) / 10:
            table.loc[path.stem] = figures(values, odd)
    table.loc["mean"] = table.mean()
    print(table.round(3))
