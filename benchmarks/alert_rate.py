"""The share of clean, unlabelled rows that is flagged, as a multiple of the alert rate.

    python benchmarks/alert_rate.py [KIND ...]

Each detector is built as a monitor builds it, tuned on 100, 7,000 or 70,000 rows of five features at an alert rate of
0.001 after a fit on four times as many (28,000 at most), and judged on 100,000. Printed: the mean, least and most of
five seeds. Then the number of rows, over all seeds, whose chance is so small that one alone would open an incident
among 100,000.
"""

import sys

import numpy as np

from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.kinds import build_detector
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.validation_scores import Totals

RATE, FEATURES, TEST_ROWS, SEEDS = 0.001, 5, 100_000, 5
DISTRIBUTIONS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "student t, 3": lambda rng, shape: rng.standard_t(3, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "lognormal, 1.5": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "pareto, 1.5": lambda rng, shape: rng.pareto(1.5, shape),
    "poisson, 2": lambda rng, shape: rng.poisson(2, shape),
}


def trial(kind, draw, validation_rows, seed):
    rng = np.random.default_rng(seed)
    model = build_detector(kind, {}).fit(draw(rng, (min(4 * validation_rows, 28_000), FEATURES)))
    validation = as_batch(draw(rng, (validation_rows, FEATURES)))
    validated = model.validation_scores(validation, Totals(validation_rows, 0, RATE))
    model = model.tune_on(validated, Policy(RATE, guarded=True))
    scores = model.score(draw(rng, (TEST_ROWS, FEATURES)))
    return np.mean(scores > model.threshold) / RATE, np.sum(TEST_ROWS * model.chance(scores) < 1e-3)


if __name__ == "__main__":
    for kind in sys.argv[1:] or ["auto", "gaussian"]:
        for name, draw in DISTRIBUTIONS.items():
            print(f"{kind:12}{name:16}", end="")
            for rows in (100, 7_000, 70_000):
                shares, incidents = np.transpose([trial(kind, draw, rows, seed) for seed in range(SEEDS)])
                print(f"{shares.mean():6.2f} ({shares.min():.2f} to {shares.max():.2f}) {incidents.sum():3.0f}", end="")
            print()
