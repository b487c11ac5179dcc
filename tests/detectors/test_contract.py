"""What every kind in the table must do. A new kind is tested here with no edit."""

import json
import pickle  # noqa: TID251 - as dask does to reach a worker
from dataclasses import FrozenInstanceError, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from oddlot import detectors
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.core.point import PointDetector
from oddlot.detectors.core.registry import KINDS
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.kinds import build_detector, detector_class, load_model
from support.stages import fit_in_parts, tune_in_parts
from support.streams import scores_in_batches, timed

POINT_KINDS = [kind for kind in KINDS if issubclass(detector_class(kind), PointDetector)]
every_kind = pytest.mark.parametrize("kind", KINDS)
point_kinds = pytest.mark.parametrize("kind", POINT_KINDS)
pytestmark = pytest.mark.filterwarnings("error")


def stream(rows, seed, odd=()):
    """Two numbers and a cycle of events. Odd rows have a wild `load` and an event out of turn."""
    rng = np.random.default_rng(seed)
    load, step = rng.normal(50, 2, rows), np.array(["open", "read", "close"])[np.arange(rows) % 3].astype(object)
    load[list(odd)], step[list(odd)] = 500, "crash"
    return timed(load=load, heat=rng.gamma(20, 1, rows), step=step.tolist())


def points(rows, seed):
    return np.random.default_rng(seed).normal([50, 100, 20], [2, 3, 1], (rows, 3))


def monitor(kind, **settings):
    return build_detector(kind, {}, **settings)


@cache
def tuned(kind):
    return monitor(kind, time="at").fit(stream(1500, 0)).tune(stream(900, 1))


@every_kind
def test_is_exported_by_its_class_name(kind):
    assert getattr(detectors, KINDS[kind]) is detector_class(kind)


@every_kind
def test_flags_and_names_a_wild_row(kind):
    rows = stream(90, 2, odd=[60])
    flagged = tuned(kind).predict(rows)
    assert flagged[60] and flagged[30:60].sum() <= 1
    reason = tuned(kind).explain(rows)[60]
    assert "load" in reason or "crash" in reason


@every_kind
def test_a_score_does_not_depend_on_the_batch(kind):
    rows = stream(150, 3, odd=[70])
    for size in (1, 37):
        in_batches = scores_in_batches(monitor(kind, time="at"), tuned(kind), rows, size)
        np.testing.assert_array_equal(in_batches, tuned(kind).score(rows))


@every_kind
def test_a_stored_model_is_json_and_scores_the_same(kind):
    model, rows = tuned(kind), stream(90, 2, odd=[60])
    json.loads(model.dump(), parse_constant=pytest.fail)
    for copy in (load_model(model.dump()), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.score(rows), model.score(rows))
        assert (copy.tuning, copy.explain(rows), copy.dump()) == (model.tuning, model.explain(rows), model.dump())


@every_kind
def test_fitting_again_gives_the_same_model(kind):
    assert tuned.__wrapped__(kind).dump() == tuned(kind).dump()


@every_kind
def test_tuning_returns_a_new_model(kind):
    model = tuned(kind)
    before = model.dump()
    assert model.tune(stream(900, 1), alert_rate=0.2).tuning != model.tuning
    assert model.dump() == before
    with pytest.raises(FrozenInstanceError):
        model.tuning = None


@every_kind
def test_no_rows_give_no_scores(kind):
    rows = stream(10, 0).slice(0, 0)
    assert (len(tuned(kind).score(rows)), tuned(kind).explain(rows)) == (0, [])
    with pytest.raises(DetectorError):
        monitor(kind, time="at").fit(rows)


@every_kind
def test_an_unknown_option_is_refused(kind):
    with pytest.raises(SettingError, match="Did you mean 'trim'") as refusal:
        build_detector(kind, {"trimm": True})
    assert refusal.value.key == "trimm"


@every_kind
def test_chances_fall_as_scores_rise(kind):
    chances = tuned(kind).chance(np.sort(tuned(kind).score(stream(90, 2, odd=[60]))[30:]))
    assert (np.diff(chances) <= 0).all() and chances[0] <= 1 and 0 <= chances[-1] < 1e-3


@point_kinds
def test_stores_the_gaussian_parameters(kind):
    rows = points(500, 0)
    parameters = monitor(kind, transform="none").fit(rows).parameters().to_pydict()
    assert parameters["feature"] == ["x0", "x1", "x2"] and parameters["count"] == [500] * 3
    np.testing.assert_allclose([parameters["mean"], parameters["variance"]], [rows.mean(axis=0), rows.var(axis=0)])


@point_kinds
def test_merged_summaries_equal_the_whole_in_any_row_order(kind):
    batch, rows = as_batch(points(1200, 0)), points(50, 1)
    shuffled = batch.take(np.random.default_rng(0).permutation(1200))
    merged = fit_in_parts(monitor(kind), shuffled, count=7)
    np.testing.assert_allclose(merged.score(rows), monitor(kind).fit(batch).score(rows), rtol=1e-7)


@point_kinds
def test_labelled_anomalies_and_extreme_unlabelled_rows_do_not_train(kind):
    rows, labels = points(1000, 0), np.full(1000, -1)
    rows[:20, 0], rows[20:50, 1], labels[:20] = 55, 900, 1
    parameters = fit_in_parts(monitor(kind, transform="none"), rows, labels).parameters()
    np.testing.assert_allclose(parameters["mean"], rows[50:].mean(axis=0))


@point_kinds
def test_extreme_validation_rows_do_not_blind_it(kind):
    validation = points(10_000, 1)
    validation[:30, 0] = np.linspace(150, 2000, 30)
    model = tune_in_parts(fit_in_parts(monitor(kind), points(3000, 0)), validation)
    assert model.predict(points(20, 2) * [0, 1, 1] + [66, 0, 0]).all()
    assert model.predict(points(3000, 3)).mean() < 0.004


@point_kinds
def test_a_lone_far_row_is_flagged(kind):
    assert detector_class(kind)().fit(np.arange(1, 101)).predict([1000]).all()


@point_kinds
def test_a_common_value_is_normal(kind):
    values = [5, 5, 5, 5, 5, 5, 5, 1, 8, 12]
    model = detector_class(kind)().fit(values)
    assert np.isfinite(model.score(values)).all() and not model.predict([5]).any()


@point_kinds
def test_a_constant_is_normal_until_it_changes(kind):
    model = detector_class(kind)().fit([5, 5, 5, 5])
    assert model.predict([5, 7]).tolist() == model.tune([5, 5, 5, 5]).predict([5, 7]).tolist() == [False, True]


@pytest.mark.parametrize("kind", [kind for kind in POINT_KINDS if kind != "chi_squared"])  # counts have no units
def test_units_do_not_change_verdicts(kind):
    rows = points(300, 2)
    rows[:10, 1] += np.linspace(5, 30, 10)
    verdicts = [
        detector_class(kind)().fit(points(900, 0) * units).tune(points(900, 1) * units).predict(rows * units).tolist()
        for units in (1, np.array([1e9, 1e-3, 1]))
    ]
    assert verdicts[0] == verdicts[1] and any(verdicts[0])


@point_kinds
def test_rows_that_are_not_numbers_are_reported(kind):
    values = [1, 2, 3, np.nan, np.inf]
    model = detector_class(kind)().fit(values)
    assert model.parameters()["mean"].to_pylist() == [2]
    assert model.predict(values)[3:].all() and np.isnan(model.score(values)).tolist() == [0, 0, 0, 1, 0]
    assert model.explain(values)[3] == "not scored: every feature is missing" and "inf" in model.explain(values)[4]


@point_kinds
def test_real_columns_need_no_preparation(kind):
    rng = np.random.default_rng(0)

    def table(rows):
        return {
            "amount": rng.normal(50, 2, rows),
            "tip": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(9, 1, rows)),
            "country": rng.choice(["DE", "FR", "ES"], rows),
            "online": rng.random(rows) < 0.3,
            "version": np.full(rows, 2),
        }

    model = monitor(kind).fit(table(3000)).tune(table(3000))
    usual = {"amount": 50.0, "tip": 9.0, "country": "DE", "online": True, "version": 2}
    changes = [{}, {"tip": None}, {"country": "XX"}, {"amount": None}, {"version": 30}]
    rows = pa.Table.from_pylist([usual | change for change in changes])
    assert model.predict(rows).tolist() == [False, False, True, True, True]
    assert [reason.split()[0] for reason in model.explain(rows)[2:]] == ["country", "amount", "version"]


@point_kinds
def test_categories_alone_are_enough(kind):
    model = monitor(kind).fit({"plan": ["free"] * 700 + ["paid"] * 300})
    assert model.predict({"plan": ["free", "paid", "gold"]}).tolist() == [False, False, True]


@point_kinds
def test_each_segment_and_hour_has_its_own_baseline(kind):
    rng = np.random.default_rng(0)

    def table(minutes, shop, value=None):
        level = np.where(shop == "big", 1000, 100) * np.where(minutes // 60 % 24 < 8, 0.5, 1)
        return timed(
            minutes,
            shop=shop,
            sales=level + np.sqrt(level) * rng.normal(size=len(shop)) * 0.5 if value is None else value,
        )

    train, validation = (table(np.arange(5760), rng.choice(["big", "small"], 5760)) for _ in range(2))
    model = fit_in_parts(monitor(kind, time="at", segment=["shop"], context=["hour"]), train).tune(validation)
    rows = table(
        np.array([720, 720, 720, 180, 180]),
        np.array(["big", "small", "small", "big", "big"]),
        [1000, 100, 1000, 500, 1000],
    )
    assert model.predict(rows).tolist() == [False, False, True, False, True]
    assert model.explain(rows)[4].endswith("for shop 'big', hour 3")


@point_kinds
def test_an_explanation_ranks_features_in_original_units(kind):
    model = monitor(kind).fit(points(2000, 0))
    (explanation,) = model.explain_batch(as_batch([[50, 100, 20], [50, 160, 20]]), np.array([1]))
    first, shares = explanation.contributions[0], [part.share for part in explanation.contributions]
    assert (first.feature, first.value, first.named) == ("x1", 160, True)
    assert (first.low, first.expected, first.high) == pytest.approx((94.1, 100, 105.9), abs=0.8)
    assert {first.low, first.high} < set(points(2000, 0)[:, 1])
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)


@point_kinds
def test_a_withheld_column_teaches_nothing_and_the_others_still_do(kind):
    sound, spoiled = as_batch(points(900, 0)), as_batch(points(300, 1) * [1000, 1, 1])
    preparation = monitor(kind, transform="none").prepare(sound)
    summaries = [preparation.summarise(sound), preparation.summarise(replace(spoiled, withheld=("x0",)))]
    model = preparation.fit(Summary.merge([Summary.load(summary.dump()) for summary in summaries]))
    assert model.parameters()["count"].to_pylist() == [900, 1200, 1200]
    assert model.parameters()["mean"].to_pylist() == pytest.approx([50, 100, 20], rel=0.01)
    usual, spoiled_again, missing = model.score([[50, 100, 20], [50_000, 100, 20], [np.nan, 100, 20]])
    assert usual < model.threshold < spoiled_again
    assert missing > usual
