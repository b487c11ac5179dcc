"""The Numenta Anomaly Benchmark, standard profile: one setting for all 58 series, and past data only.

Each detector is refitted every 100 rows on the 4,000 before. A row alerts when its score passes a margin times the
level of recent scores, and only the first alert of a run counts, as with an incident. These settings were chosen
on the benchmark itself. As its rules allow, the best margin is reported, and beside it the score when each half of
the series gets the margin that suits the other half.

Usage: python benchmarks/quality_nab.py [DATA_DIR]
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from oddlot.detectors import KNN, Window

REFIT_ROWS, TRAINING_ROWS, RECENT_ROWS, QUIET_ROWS = 100, 4000, 1000, 60
FLOOR = 0.6  # standard deviations, so that a calm spell does not turn noise into alerts
MARGINS = np.geomspace(0.5, 2, 37)
DETECTORS = {"KNN(k=1)": (KNN(k=1), 3.0), "Window(24, KNN(k=1))": (Window(24, KNN(k=1)), 1.0)}  # with their weights
FALSE_ALERT = 0.11


def read_series(folder):
    """Each series, with the first and last row of each of its labelled windows."""
    for name, windows in json.loads((folder / "combined_windows.json").read_text()).items():
        frame = pd.read_csv(folder / name, parse_dates=["timestamp"])
        rows = [np.flatnonzero(frame["timestamp"].between(start, end)) for start, end in windows]
        yield frame["value"].to_numpy(float), [(inside[0], inside[-1]) for inside in rows]


def strangeness(detector, values):
    """Each row's score over the 99th percentile of recent ones, leaving out the last few, which may be its onset."""
    scores, past = np.full(len(values), np.nan), detector.memory.rows
    for start in range(REFIT_ROWS, len(values), REFIT_ROWS):
        model = detector.fit(values[max(start - TRAINING_ROWS, 0) : start])
        scores[start : start + REFIT_ROWS] = model.score(values[start - past : start + REFIT_ROWS])[past:]
    recent = pd.Series(scores).rolling(RECENT_ROWS, min_periods=20).quantile(0.99).shift(6).to_numpy()
    return np.nan_to_num(scores / (recent + FLOOR))


def alerts(strange, margin):
    rows = np.flatnonzero(strange > margin)
    rows = rows[np.diff(rows, prepend=-np.inf) > QUIET_ROWS]
    return rows[rows >= min(int(0.15 * len(strange)), 750)].tolist()


def sigmoid(position):
    return -1.0 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1


def points(rows, windows):
    total = 0.0
    for first, last in windows:
        hits = [row for row in rows if first <= row <= last]
        total += sigmoid(-(last - hits[0] + 1) / (last - first + 1)) / sigmoid(-1) if hits else -1
    for row in rows:
        first, last = max((window for window in windows if window[0] <= row), default=(None, None))
        if last is None:
            total -= FALSE_ALERT
        elif row > last:
            total += FALSE_ALERT * sigmoid((row - last) / (last - first))
    return total


def report(name, stranges, windows):
    pairs = list(zip(stranges, windows, strict=True))
    table = np.array([[points(alerts(strange, margin), own) for margin in MARGINS] for strange, own in pairs])
    even, odd, count = table[::2].sum(axis=0), table[1::2].sum(axis=0), sum(map(len, windows))
    best, crossed = (even + odd).max(), even[odd.argmax()] + odd[even.argmax()]
    print(f"| {name} | {50 * (best + count) / count:.1f} | {50 * (crossed + count) / count:.1f} |", flush=True)


def main(folder):
    series, windows = zip(*read_series(folder), strict=True)
    print("| Detector | Score | With the other half's margin |\n|---|---|---|")
    found = []
    for name, (detector, weight) in DETECTORS.items():
        found.append([weight * strangeness(detector, values) for values in series])
        report(name, found[-1], windows)
    report("Either", [np.max(each, axis=0) for each in zip(*found, strict=True)], windows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared/data/nab")
