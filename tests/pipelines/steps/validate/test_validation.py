from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from oddlot.warehouse.errors import OddlotError
from support.projects import day_rows, key, with_values


def failures(site):
    return site.rows("SELECT DISTINCT partition_key, expectation, column_name FROM validations WHERE NOT success")


def everyday_columns(day, count):
    rng = np.random.default_rng([day, 5])
    return {
        "heavy": rng.standard_t(2, count),
        "skewed": rng.lognormal(0, 2, count),
        "coin": rng.integers(2, size=count),
        "rare": (rng.random(count) < 0.05).astype(int),
        "constant": np.ones(count),
        "counter": day * 1000 + np.arange(count),
        "gappy": np.where(rng.random(count) < 0.3, np.nan, rng.normal(size=count)),
        "weekly": rng.normal(size=count) + 10 * (day % 7 == 1),
        "colour": rng.choice(["red", "green", "blue"], count),
    }


@pytest.mark.parametrize("count", [5, 60, 2000])
def test_everyday_data_passes(site, count):
    site.configure(train=28, validate=7)
    for day in range(35):
        rows = count // 5 + 1 if day % 7 == 2 else count
        site.land(f"{day}.parquet", day_rows(day, count=rows, **everyday_columns(day, rows)))
    site.build()
    assert [failure for failure in failures(site) if failure[0] >= key(7)] == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"x": day_rows(9)["x"].to_numpy() * 1000}, ("spread", "x")),
        ({"x": day_rows(9)["x"].to_numpy() + 3}, ("mean", "x")),
        ({"x": day_rows(9)["x"].to_numpy() + 5}, ("quantile_50", "x")),
        ({"x": np.zeros(200)}, ("spread", "x")),
        ({"y": [None, 0.1, -1.0, None] * 50}, ("null_share", "y")),
        ({"colour": ["red"] * 200}, ("top_value_share", "colour")),
        ({"count": 4, "colour": ["red"] * 4}, ("row_count", None)),
    ],
)
def test_a_change_fails_its_own_partition_only(site, change, expected):
    usual = {"colour": ["red", "green", "blue", "pink"] * 50}
    site.land_days(12, **usual).land("009.parquet", day_rows(9, **(usual | change)))
    site.build()
    assert (key(9), *expected) in failures(site)
    assert {(day, column) for day, _, column in failures(site)} == {(key(9), expected[1])}


@pytest.mark.parametrize(("blocking", "status"), [(False, "scored"), (True, "blocked")])
def test_users_add_their_own_expectations(site, blocking, status):
    bounded = {"type": "expect_column_values_to_be_between", "column": "x", "max_value": 9, "blocking": blocking}
    site.configure(expectations=[bounded, {"type": "expect_table_row_count_to_equal", "value": 200}])
    site.land_days(6).land("006.parquet", with_values(day_rows(6), "x", [1, 2], 10))
    site.build()
    assert failures(site) == [(key(6), bounded["type"], "x")]
    assert site.statuses()[key(6)] == status
    assert "2 rows" in site.value("SELECT detail FROM validations WHERE NOT success")


def test_a_misspelt_expectation_gets_a_suggestion(site):
    site.configure(expectations=[{"type": "expect_column_values_to_be_betwen", "column": "x"}])
    with pytest.raises(OddlotError, match="Did you mean `expect_column_values_to_be_between`"):
        site.land_days(1).build()


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_date_bounds_a_timestamp_column_and_covers_its_whole_day(site, zone):
    between = {"type": "expect_column_values_to_be_between", "column": "ts"}
    site.configure(expectations=[between | {"min_value": date(2024, 1, 2)}, between | {"max_value": "2024-01-02"}])
    for day in range(3):
        rows = day_rows(day)
        site.land(f"{day}.parquet", rows.set_column(1, "ts", rows["ts"].cast(pa.timestamp("us", zone))))
    site.build()
    failed = site.rows("SELECT partition_key, observed FROM validations WHERE NOT success ORDER BY 1")
    assert failed == [(key(0), 200), (key(2), 200)]


def test_whole_numbers_with_a_null_are_still_whole_and_exact(site):
    site.configure(
        expectations=[
            {"type": "expect_column_values_to_be_of_type", "column": "n", "type_": "int64"},
            {"type": "expect_column_values_to_be_in_type_list", "column": "n", "type_list": ["int64"]},
            {"type": "expect_column_values_to_be_unique", "column": "n"},
        ]
    )
    site.land_days(1, n=[None, *range(2**60, 2**60 + 199)]).build()
    assert site.column("SELECT success FROM validations WHERE expectation LIKE 'expect%'") == [True] * 3


def test_a_failed_expectation_is_an_incident(site):
    site.configure(expectations=[{"type": "expect_column_values_to_be_between", "column": "x", "max_value": 9}])
    site.land_days(12).land("011.parquet", with_values(day_rows(11), "x", [1, 2], 30))
    site.build()
    assert site.rows("SELECT first_partition, kind, column_names FROM incidents") == [(key(11), "expectation", ["x"])]


def test_one_odd_cell_is_no_change_of_type_and_a_source_that_retypes_is(site):
    def counts(day):
        return np.random.default_rng(day).integers(100, 900, 200)

    for day in range(12):
        texts = [str(count) for count in counts(day)]
        if day == 9:
            site.land("009.csv", day_rows(day, n=["0450", *texts[1:]]))
        else:
            site.land(
                f"{day:03}.{'parquet' if day == 11 else 'csv'}", day_rows(day, n=texts if day == 11 else counts(day))
            )
    site.build()
    assert site.rows("SELECT first_partition, kind FROM incidents WHERE list_contains(column_names, 'n')") == [
        (key(11), "schema")
    ]
