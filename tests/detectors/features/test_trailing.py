from datetime import timedelta
from statistics import median

import numpy as np
import pytest

from oddlot.detectors import Gaussian, Window
from oddlot.detectors.errors import SettingError
from oddlot.detectors.kinds import build_detector, load_model
from support.streams import explanation_of, scores_in_batches, timed

HOUR = timedelta(hours=1)


def drifting(start, count, seed):
    minutes = np.arange(start, start + count)
    return minutes, 100 + minutes / 50 + np.random.default_rng(seed).normal(size=count)


def irregular(seed):
    rng = np.random.default_rng(seed)
    minutes = np.cumsum(rng.choice([0, 1, 5, 200], 400, p=[0.2, 0.5, 0.28, 0.02]))
    site = rng.choice(["a", "b"], 400)
    return timed(minutes, site=site, level=rng.normal(size=400) + 50 * (site == "a"))


def residuals_by_hand(table):
    rows, residuals = table.to_pylist(), []
    for position, row in enumerate(rows):
        earlier = [other for other in rows[:position] if other["site"] == row["site"]]
        recent = max([other for other in earlier if other["at"] >= row["at"] - HOUR], earlier[-5:], key=len)
        residuals.append(row["level"] - median(other["level"] for other in recent) if recent else np.nan)
    return {"site": table["site"], "level": residuals}


def test_agrees_with_subtracting_each_segments_median_by_hand():
    train, rows = irregular(0), irregular(1)
    scores = Gaussian(trailing=HOUR, time="at", segment="site").fit(train).score(rows)
    twin = Gaussian(segment="site").fit(residuals_by_hand(train))
    np.testing.assert_allclose(scores, twin.score(residuals_by_hand(rows)))


@pytest.mark.parametrize("kind", [Gaussian, Window])
def test_a_score_does_not_depend_on_where_batches_are_cut(kind):
    detector, table = kind(trailing=HOUR, time="at", segment="site"), irregular(0)
    model = detector.fit(table)
    np.testing.assert_array_equal(scores_in_batches(detector, model, table, 23), model.score(table))


@pytest.mark.parametrize("kind", ["auto", "gaussian", "mahalanobis", "iqr", "grubbs", "chi_squared", "knn", "lof"])
def test_drift_is_normal_and_a_jump_back_to_an_old_level_is_not(kind):
    minutes, values = drifting(0, 6000, 0)
    table = timed(minutes, level=values)
    model = build_detector(kind, {}, trailing=HOUR, time="at").fit(table[:3000]).tune(table[3000:])
    model = load_model(model.dump())
    minutes, values = drifting(10_000, 500, 1)
    values[400] = 130
    flagged = model.predict(timed(minutes, level=values))
    assert flagged[400] and flagged.sum() <= 5
    explanation = explanation_of(model, timed(minutes, level=values), 400)
    part = explanation.contributions[0]
    assert (part.value, part.expected) == (130, pytest.approx(308, abs=1.5))
    assert 304 < part.low < part.high < 312 and "level is 130 (usually 30" in explanation.reason


def test_reasons_undo_the_transform():
    values = np.exp(drifting(0, 2000, 0)[1] / 20)
    model = Gaussian(trailing=HOUR, time="at", transform="log").fit(timed(level=values))
    part = explanation_of(model, timed(level=values), 1999).contributions[0]
    assert part.expected == pytest.approx(np.median(values[-61:-1]), rel=0.05)


def test_a_first_row_says_why_it_is_not_scored_and_infinity_is_flagged_without_moving_the_median():
    model = Gaussian(trailing=HOUR, time="at").fit(timed(level=drifting(0, 500, 0)[1]))
    rows = timed(level=[500, np.inf, np.inf, 500])
    assert model.predict(rows).tolist() == [False, True, True, False]
    assert model.explain(rows)[0] == "not scored: it needs an earlier row, and has none"


@pytest.mark.parametrize("options", [{"trailing": HOUR}, {"trailing": "1h", "time": "at"}])
def test_it_needs_a_duration_and_a_time_column(options):
    with pytest.raises(SettingError, match="trailing"):
        Gaussian(**options)
