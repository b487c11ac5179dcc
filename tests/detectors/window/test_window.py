from dataclasses import replace

import numpy as np
import pytest

from oddlot.detectors import IQR, KNN, LOF, ChiSquared, Gaussian, Grubbs, Mahalanobis, Window
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.kinds import build_detector, load_model
from support.streams import explanation_of, in_batches, minute, scores_in_batches, timed


def wave(count, seed):
    return 10 + np.sin(np.arange(count) * np.pi / 12) + np.random.default_rng(seed).normal(0, 0.05, count)


def hosts(count, seed):
    rng = np.random.default_rng(seed)
    return timed(host=rng.choice(["a", "b", "c"], count), x=rng.normal(9, 1, count), y=rng.normal(20, 2, count))


def windows_by_hand(table, size):
    seen, found = {}, {}
    for position, row in enumerate(table.to_pylist()):
        seen.setdefault(row["host"], []).append(row)
        if len(last := seen[row["host"]][-size:]) == size:
            found[position] = [each[name] for name in "xy" for each in last]
    return list(found), np.array(list(found.values()))


def test_twelve_values_make_ten_windows_of_three():
    values = [1, 45, 1, 3, 54, 1, 45, 24, 5, 23, 5, 5]
    model = Window(size=3, detector=KNN(k=1)).fit(values)
    np.testing.assert_array_equal(model.score(values), [np.nan] * 2 + [0] * 10)
    reasons = model.explain(values)
    assert "ran 1, 45, 1 (" in reasons[2] and "ran 23, 5, 5 (" in reasons[-1]
    assert reasons[1] == "not scored: it needs 2 earlier rows, and has 1"
    assert not model.predict(values).any()


@pytest.mark.parametrize("inner", [Gaussian(), Mahalanobis(), IQR(), Grubbs(), ChiSquared(), KNN(), LOF()], ids=type)
def test_agrees_with_the_point_detector_on_windows_made_by_hand(inner):
    train, rows = hosts(300, 0), hosts(80, 1)
    scores = Window(size=4, detector=inner, entity="host").fit(train).score(rows)
    positions, windows = windows_by_hand(rows, 4)
    assert np.flatnonzero(~np.isnan(scores)).tolist() == positions
    np.testing.assert_allclose(scores[positions], inner.fit(windows_by_hand(train, 4)[1]).score(windows), atol=1e-9)


@pytest.mark.parametrize("kind", ["knn", "grubbs", "auto"])
def test_a_stall_at_an_ordinary_value_is_flagged_with_its_span(kind):
    model = build_detector("window", {"size": 12, "detector": kind}, time="at").fit(timed(load=wave(3000, 0)))
    model = load_model(model.tune(timed(load=wave(3000, 1))).dump())
    values = wave(480, 2)
    values[240:264] = 10 + 0.6 * (np.arange(24) % 2)
    flagged = np.flatnonzero(model.predict(timed(load=values)))
    assert set(range(245, 264)) <= set(flagged) and np.count_nonzero((flagged < 240) | (flagged > 275)) <= 4
    explanation = explanation_of(model, timed(load=values), 255)
    assert explanation.span == (minute(244), minute(255))
    assert explanation.reason.startswith("an odd stretch of 12 rows: load ran 10, 10.6, 10, 10.6")
    assert [(part.feature, part.share) for part in explanation.contributions] == [("load", 1)]


def test_windows_cross_the_edges_of_batches_in_training_and_scoring():
    detector, table = Window(size=5, entity="host", time="at"), hosts(200, 0)
    model, preparation = detector.fit(table), detector.prepare(as_batch(table))
    np.testing.assert_array_equal(scores_in_batches(detector, model, table, 7), model.score(table))
    summary = Summary.merge([preparation.summarise(batch) for batch in in_batches(detector, table, 7)])
    assert summary.count == 200 - 3 * 4
    np.testing.assert_allclose(preparation.fit(summary).score(table), model.score(table))


def test_rows_are_put_in_time_order():
    table, order = hosts(100, 0), np.random.default_rng(0).permutation(100)
    model = Window(size=3, entity="host", time="at").fit(table)
    np.testing.assert_array_equal(model.score(table.take(order)), model.score(table)[order])


def test_no_window_that_holds_a_labelled_anomaly_trains_or_raises_the_threshold():
    values, labels = wave(600, 0), np.zeros(600)
    values[300], labels[300] = 50, 1
    model = Window(size=6, detector=KNN(k=1)).fit(values, labels).tune(values + 0.01, labels)
    assert np.flatnonzero(model.predict(values)).tolist() == list(range(300, 306))
    assert model.tuning.f1 == 1


def test_a_labelled_anomaly_in_the_past_keeps_its_windows_out_of_training():
    batch = replace(as_batch(timed(x=wave(20, 0))), past=timed([-2, -1], x=[10.0, 50.0]), past_labels=np.int8([0, 1]))
    assert Window(size=3, time="at").prepare(batch).summarise(batch).count == 18


def test_categories_alone_become_counts():
    rng = np.random.default_rng(0)
    train = rng.choice(["get", "put", "fail"], 3000, p=[0.6, 0.3, 0.1]).tolist()
    model = Window(size=20, detector="chi_squared").fit({"call": train})
    rows = {"call": ["get"] * 5 + ["fail"] * 15}
    expected = {call: np.mean([train[at : at + 20].count(call) for at in range(2981)]) for call in set(train)}
    by_hand = sum((rows["call"].count(call) - mean) ** 2 / mean for call, mean in expected.items())
    assert model.score(rows)[-1] == pytest.approx(by_hand)
    assert model.explain(rows)[-1].startswith("the count of call 'fail' is 15")


def test_entities_shorter_than_the_window_cannot_train():
    with pytest.raises(DetectorError, match="follow 49 or more"):
        Window(size=50, entity="host").fit(hosts(60, 0))


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"size": 1}, "size"),
        ({"detector": "sequence"}, "detector"),
        ({"detector": {"kind": "knn", "kk": 2}}, "kk"),
        ({"entity": 3}, "entity"),
    ],
)
def test_bad_options_are_named(options, key):
    with pytest.raises(SettingError) as caught:
        build_detector("window", options)
    assert caught.value.key == key
