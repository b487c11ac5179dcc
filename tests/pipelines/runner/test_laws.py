"""The laws that hold for every detector."""

import json

import numpy as np
import pyarrow as pa
import pytest

from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow
DETECTORS = {
    **{kind: {"detector": kind} for kind in ("auto", "gaussian", "mahalanobis", "iqr", "grubbs", "knn", "lof")},
    "chi_squared": {"detector": "chi_squared", "features": ["size"]},
    "window": {"detector": {"kind": "window", "size": 3}},
    "sequence": {"detector": {"kind": "sequence", "event": "event", "entity": "host"}},
    "segments": {"segment": ["host"], "context": ["hour"], "transform": "auto"},
    "trailing": {"trailing": "6h"},
}


def rich_day(day, seed=0):
    rng = np.random.default_rng([seed, day, 1])
    hosts, events = rng.choice(["a", "b"], 200), rng.choice(["get", "put", "ls"], 200)
    return day_rows(day, seed=seed, size=rng.lognormal(3, 0.3, 200), host=hosts, event=events)


@pytest.mark.parametrize("kind", DETECTORS)
def test_one_answer_whether_daily_at_once_or_out_of_order(tmp_path, kind):
    daily, at_once, scattered = (Site(tmp_path / name, retrain_every=2, **DETECTORS[kind]) for name in "abc")
    for day in range(9):
        for site in (daily, at_once, scattered):
            site.land(f"{day}.parquet", rich_day(day))
        if day >= 5:
            daily.build()
    at_once.build()
    for first, last in [(8, 8), (6, 6), (0, 7)]:
        scattered.build(key(first), key(last))
    assert at_once.value("SELECT count(score) FROM scores") == 600
    # As the daily build never saw later days, this also shows that nothing looks ahead.
    assert daily.results() == at_once.results() == scattered.results()


def test_day_d_is_fitted_on_d_minus_35_to_8_and_tuned_on_the_next_7(site):
    site.configure(train=28, validate=7)
    site.land_days(38, count=40).build()
    used = site.rows(
        f"SELECT role, l.partition_key FROM lineage l JOIN partitions p USING (model_id) "
        f"WHERE p.partition_key = '{key(37)}' ORDER BY 2"
    )
    assert used == [("train", key(day)) for day in range(2, 30)] + [("validate", key(day)) for day in range(30, 37)]
    assert list(site.statuses().values()) == ["warming_up"] * 35 + ["scored"] * 3


def test_scores_are_the_gaussians_by_hand(site):
    site.configure(label="label")
    labels = (np.arange(200) % 50 == 0).astype(int)
    site.land_days(7, label=labels).build()
    train = np.vstack([np.column_stack([day_rows(day)["x"], day_rows(day)["y"]])[labels == 0] for day in range(4)])
    today = np.column_stack([day_rows(6)["x"], day_rows(6)["y"]])
    expected = 0.5 * ((today - train.mean(0)) ** 2 / train.var(0) + np.log(2 * np.pi * train.var(0))).sum(1)
    assert site.column("SELECT score FROM scores ORDER BY row_key::BIGINT") == pytest.approx(expected)
    assert site.column("SELECT mean FROM parameters ORDER BY feature") == pytest.approx(train.mean(0))


def test_an_unlabelled_incident_moves_neither_the_fit_nor_the_threshold(site):
    site.configure(validate=1)
    site.land_days(6, count=10_000)
    for day in (1, 4):
        site.land(f"{day:03}.parquet", with_values(day_rows(day, count=10_000), "x", slice(0, 30), 500))
    site.land("005.parquet", with_values(day_rows(5, count=10_000), "x", [7], 8))
    site.build()
    assert site.value("SELECT variance FROM parameters WHERE feature = 'x'") == pytest.approx(1, abs=0.03)
    assert site.value("SELECT reason FROM anomalies WHERE id = 5000007").startswith("x is 8 (usually")


def test_a_strange_day_is_scored_and_kept_out_of_training(site):
    sound = day_rows(9)
    site.land_days(16).land("009.parquet", day_rows(9, x=sound["x"].to_numpy() - 50, y=sound["y"].to_numpy() + 50))
    site.build()
    assert site.rows("SELECT partition_key, status FROM partitions WHERE validation = 'warned'") == [(key(9), "scored")]
    assert site.value(f"SELECT count(*) FROM lineage WHERE partition_key = '{key(9)}'") == 0


def learned_for(site, day):
    model = f"(SELECT model_id FROM partitions WHERE partition_key = '{key(day)}')"
    return site.rows(f"SELECT feature, count, round(variance) FROM parameters WHERE model_id = {model} ORDER BY 1")


def test_a_spoiled_column_keeps_only_itself_out_of_training(site):
    site.land_days(14).land("009.parquet", day_rows(9, x=day_rows(9)["x"].to_numpy() + 50))
    site.build()
    assert learned_for(site, 13) == [("x", 600, 1), ("y", 800, 1)]


def test_a_spoiled_segment_keeps_only_its_rows_out_of_training(site):
    shops = np.array(["a", "b", "c", "d"] * 50)
    shifted = day_rows(9)["x"].to_numpy() + 6 * (shops == "b")
    site.land_days(14, shop=shops).land("009.parquet", day_rows(9, shop=shops, x=shifted))
    site.build()
    assert learned_for(site, 13) == [("x", 750, 1), ("y", 750, 1)]


@pytest.mark.parametrize(("train", "validate", "every"), [(4, 2, 1), (28, 7, 7), (1, 1, 1)])
def test_a_lasting_shift_becomes_the_new_normal(site, train, validate, every):
    site.configure(train=train, validate=validate, retrain_every=every)
    shift = max(train + validate, 3) + 2
    days = shift + 2 * (train + validate) + 1
    for day in range(days):
        site.land(f"{day}.parquet", day_rows(day, x=day_rows(day)["x"].to_numpy() + 50 * (day >= shift)))
    site.build()
    flagged = dict(site.rows("SELECT partition_key, anomalies FROM partitions"))
    assert all(site.statuses()[key(day)] == "scored" for day in range(shift, days))
    assert flagged[key(shift)] == 200
    assert flagged[key(days - 1)] < 10


def test_an_accepted_shift_is_normal_the_next_day(site):
    site.configure(accept_shift=key(8))
    for day in range(11):
        site.land(f"{day}.parquet", day_rows(day, x=day_rows(day)["x"].to_numpy() + 50 * (day >= 8)))
    site.build()
    assert max(site.column(f"SELECT anomalies FROM partitions WHERE partition_key > '{key(8)}'")) < 5
    assert site.value("SELECT count(*) FROM partitions WHERE validation <> 'passed'") == 0


def test_an_excluded_range_is_scored_and_never_learned_from(site):
    site.configure(exclude=[{"from": key(6), "to": key(7)}])
    site.land_days(12).build()
    assert site.statuses()[key(7)] == "scored"
    assert {key(6), key(7)}.isdisjoint(site.column("SELECT partition_key FROM lineage"))


def test_a_row_that_cannot_be_scored_says_why(site):
    rows = with_values(with_values(day_rows(6), "x", [0, 1, 2], [np.nan, np.nan, np.inf]), "y", [0], np.nan)
    site.land_days(6).land("006.parquet", rows)
    site.build()
    blank, partial, infinite = site.rows("SELECT score, is_anomaly, note FROM scores ORDER BY row_key::BIGINT LIMIT 3")
    assert blank[:2] == (None, None)
    assert "missing" in blank[2]
    assert partial[0] is not None
    assert infinite[1] is not False


def test_models_are_json(site):
    site.configure(detector="auto")
    site.land_days(7).build()
    assert json.loads((site.home / "files/m" / site.value("SELECT file FROM models")).read_text())


def test_users_names_and_values_stay_text(site):
    odd = {
        "score": 1.5,
        "Reason": "'; DROP TABLE raw; --",
        "row_key": "mine",
        'a"b; c': 2.5,
        "größe 大": 3.5,
        "c0": 4.5,
    }
    for day in range(7):
        rows = day_rows(day, **{name: pa.repeat(value, 200) for name, value in odd.items()})
        site.land(f"{day}.parquet", with_values(rows, "x", [5], 30 if day == 6 else 0))
    site.build()
    columns = 'source_score, source_Reason, source_row_key, "a""b; c", "größe 大", c0'
    query = f"SELECT {columns} FROM anomalies WHERE row_key = '6000005'"
    assert site.rows(query) == [tuple(odd.values())]
    assert site.rows("SELECT DISTINCT score, source_row_key FROM raw") == [(1.5, "mine")]
