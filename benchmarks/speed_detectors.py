"""Fit and score from Python, beside the fastest of PyOD, scikit-learn, SciPy and STUMPY at the same job.

Times are CPU seconds on one thread, the best of a few runs after a warm-up. A ratio above 1 means oddlot is faster.
Neighbour searches are exact on both sides, against the same reference rows.

Usage: python benchmarks/speed_detectors.py [KIND ...]
"""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import stumpy
from numpy.lib.stride_tricks import sliding_window_view
from pyod.models import knn as pyod_knn
from pyod.models import lof as pyod_lof
from scipy import spatial, stats
from sklearn.covariance import EmpiricalCovariance, MinCovDet
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from threadpoolctl import threadpool_limits

from oddlot.detectors import IQR, KNN, LOF, ChiSquared, Gaussian, Grubbs, Mahalanobis, Sequence, Window
from oddlot.detectors.core.base import Detector

WINDOW = 24
# Training rows, scored rows and features.
SMALL = [(500, 500, 2), (500, 500, 20)]
LARGE = [(1_000_000, 1_000_000, 2), (200_000, 200_000, 20), (20_000, 20_000, 200)]
NEIGHBOURS = [(4096, 50_000, 2), (4096, 30_000, 20), (4096, 10_000, 200)]


def scipy_gaussian(train, rows):
    return stats.multivariate_normal(train.mean(0), stats.Covariance.from_diagonal(train.var(0))).logpdf(rows)


def scipy_fences(train, rows):
    lower, upper = stats.quantile(train, np.array([[0.25], [0.75]]))
    return (np.maximum(lower - rows, rows - upper) / (upper - lower)).max(axis=1)


def sklearn_knn(train, rows, k=5):
    search = NearestNeighbors(n_neighbors=k, algorithm="kd_tree" if train.shape[1] < 5 else "brute")
    return search.fit(train).kneighbors(rows)[0][:, -1]


def scipy_knn(train, rows):
    """A tree is no contender beyond a few features."""
    return spatial.KDTree(train).query(rows, 5)[0][:, -1] if train.shape[1] < 5 else None


def sklearn_windows(train, rows):
    return sklearn_knn(sliding_window_view(train[:, 0], WINDOW), sliding_window_view(rows[:, 0], WINDOW), k=1)


def stumpy_windows(train, rows):
    return stumpy.aamp(rows[:, 0], WINDOW, train[:, 0], ignore_trivial=False)[:, 0]


def sklearn_runs(train, rows):
    counter = CountVectorizer(tokenizer=list, token_pattern=None, lowercase=False, ngram_range=(1, 3))
    seen = np.asarray(counter.fit_transform(train).sum(axis=0)).ravel()
    return counter.transform(rows) @ np.log(seen)


def numbers(rng, count, width):
    return rng.normal(100, 5, (count, width))


def sessions(rng, count, width):
    return [["open", *["write"] * writes, *["read"] * reads, "close"] for writes, reads in rng.poisson(8, (count, 2))]


class Job(NamedTuple):
    detector: Detector
    peers: dict[str, Callable]
    sizes: list[tuple[int, int, int]]
    make: Callable = numbers


COVARIANCE_PEERS = {
    "SciPy": lambda train, rows: stats.multivariate_normal(train.mean(0), np.cov(train.T)).logpdf(rows),
    "scikit-learn": lambda train, rows: EmpiricalCovariance().fit(train).mahalanobis(rows),
}
JOBS = {
    "gaussian": Job(Gaussian(), {"SciPy": scipy_gaussian}, SMALL + LARGE),
    "mahalanobis": Job(Mahalanobis(), COVARIANCE_PEERS, SMALL + LARGE),
    "robust": Job(
        Mahalanobis(robust=True),
        {"scikit-learn": lambda train, rows: MinCovDet(random_state=0).fit(train).mahalanobis(rows)},
        [SMALL[0], (8192, 100_000, 20)],
    ),
    "iqr": Job(IQR(), {"SciPy": scipy_fences}, SMALL + LARGE),
    "grubbs": Job(Grubbs(), COVARIANCE_PEERS, SMALL + LARGE),
    "chi_squared": Job(
        ChiSquared(),
        {"SciPy": lambda train, rows: stats.chisquare(rows, train.mean(0), axis=1, sum_check=False)},
        SMALL + LARGE,
    ),
    "knn": Job(
        KNN(),
        {
            "SciPy": scipy_knn,
            "scikit-learn": sklearn_knn,
            "PyOD": lambda train, rows: pyod_knn.KNN().fit(train).decision_function(rows),
        },
        SMALL + NEIGHBOURS,
    ),
    "lof": Job(
        LOF(),
        {
            "scikit-learn": lambda train, rows: LocalOutlierFactor(novelty=True).fit(train).score_samples(rows),
            "PyOD": lambda train, rows: pyod_lof.LOF().fit(train).decision_function(rows),
        },
        SMALL + NEIGHBOURS,
    ),
    "window": Job(
        Window(WINDOW, KNN(k=1)),
        {"scikit-learn": sklearn_windows, "STUMPY": stumpy_windows},
        [(500, 500, 1), (4095 + WINDOW, 50_000, 1)],
    ),
    "sequence": Job(Sequence(), {"scikit-learn": sklearn_runs}, [(200, 200, 1), (30_000, 30_000, 1)], sessions),
}


def seconds(run, train, rows):
    """Infinite for a peer that declines the job."""
    if run(train[:300], rows[:300]) is None:
        return np.inf
    times = []
    while sum(times) < 0.25 and len(times) < 30:
        start = time.process_time()
        run(train, rows)
        times.append(time.process_time() - start)
    return min(times)


def compare(kind, job, size):
    rng = np.random.default_rng(0)
    train, rows = (job.make(rng, count, size[2]) for count in size[:2])
    ours = seconds(lambda train, rows: job.detector.fit(train).score(rows), train, rows)
    theirs, peer = min((seconds(run, train, rows), name) for name, run in job.peers.items())
    shape = " | ".join(f"{count:,}" for count in size)
    print(f"| {kind} | {shape} | {1000 * ours:.1f} | {peer} | {1000 * theirs:.1f} | {theirs / ours:.1f} |", flush=True)


def main(kinds):
    numba.set_num_threads(1)
    print("| Detector | Fitted rows | Scored rows | Features | oddlot, ms | Fastest peer | Peer, ms | Ratio |")
    print("|---" * 8 + "|")
    with threadpool_limits(1):
        for kind in kinds:
            for size in JOBS[kind].sizes:
                compare(kind, JOBS[kind], size)


if __name__ == "__main__":
    main(sys.argv[1:] or JOBS)
