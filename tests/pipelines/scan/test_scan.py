import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from oddlot.pipelines.cli.commands.scan import scan
from oddlot.pipelines.scan.scoring import scan_table
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.shared import shared_path


def table_of(values):
    return pa.table({f"x{place}": column for place, column in enumerate(values.T)})


def odd_rows(values, detector="auto"):
    return np.flatnonzero(scan_table(table_of(values), detector).odd).tolist()


@pytest.fixture
def payments(tmp_path):
    amounts = np.random.default_rng(0).normal(100, 5, 300).round(2)
    amounts[[10, 20]] = 400, 900
    path = tmp_path / "payments.csv"
    csv.write_csv(pa.table({"id": range(300), "amount": amounts, "score": ["=a"] * 300, "fraud": amounts > 300}), path)
    return path


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("shape", ["gaussian", "lognormal", "two groups", "rare flag"])
def test_clean_data_gives_few_or_no_rows(shape, rows):
    chance = np.random.default_rng(rows)
    table = table_of(chance.normal(size=(rows, 4)) + 12 * (chance.random((rows, 1)) < 0.35 * (shape == "two groups")))
    if shape == "lognormal":
        table = table_of(chance.lognormal(size=(rows, 4)))
    if shape == "rare flag":
        table = table.append_column("promo", pa.array((chance.random(rows) < 0.04).astype(int)))
    assert scan_table(table).odd.sum() <= 3


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.2])
def test_outliers_cannot_hide_in_a_clump(rows, share):
    values = np.random.default_rng(0).normal(50, 1, size=(rows, 5))
    values[: int(share * rows), 0] += 12
    assert odd_rows(values) == list(range(int(share * rows)))


def test_a_row_that_only_breaks_a_correlation_is_found():
    values = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 1], [0, 0.1]]
    values[7] = 1, -1
    assert odd_rows(values) == [7]


def test_a_row_between_two_groups_is_found():
    values = np.random.default_rng(0).normal(size=(2000, 3)) + 30 * (np.arange(2000)[:, None] % 2)
    values[7] = 15
    assert 7 in odd_rows(values)


def test_times_in_any_form_are_not_features():
    table = pa.table({"ts": 17e8 + np.arange(50) * 60, "day": ["03/04/2026"] * 50, "x": np.arange(50) / 7})
    assert (scan_table(table).features, list(scan_table(table).left_out)) == (("x",), ["ts", "day"])


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_lone_value_among_common_categories_is_found(rows):
    table = pa.table({"x": np.random.default_rng(0).normal(size=rows + 1), "c": ["typo", *["a", "b"] * (rows // 2)]})
    assert scan_table(table).odd[0]


def test_equal_values_are_ordinary():
    assert odd_rows(np.full((4, 1), 5.0)) == []
    assert odd_rows(np.array([[5.0]] * 30 + [[7.0]])) == [30]


def test_the_masked_outliers_of_hawkins_bradu_and_kass_are_found():
    result = invoke(scan, shared_path("data/reference/hbk.csv"), "--features", "x1,X2", "-f", "X3", "--format", "json")
    assert sorted(row["line"] - 1 for row in json.loads(result.stdout)) == list(range(1, 15))


@pytest.mark.parametrize("detector", ["gaussian", "mahalanobis", "iqr", "grubbs", "lof", "{kind: knn, k: 3}"])
def test_any_point_detector_puts_the_strangest_row_first(payments, detector):
    result = invoke(scan, payments, "--detector", detector, "--top", 2, "--format", "json")
    assert [row["amount"] for row in json.loads(result.stdout)] == [900, 400]


def test_a_window_detector_finds_a_flat_stretch():
    values = np.sin(np.arange(2000) / 5) + np.random.default_rng(0).normal(0, 0.02, 2000)
    values[1500:1530] = 0
    found = odd_rows(values[:, None], "{kind: window, size: 20}")
    assert found
    assert set(found) <= set(range(1500, 1550))


def test_rows_come_with_line_and_reason_and_keep_their_own_columns(payments):
    result = invoke(scan, "--format", "json", input=payments.read_bytes() + b"300,oops,x,false")
    rows = {row["line"]: row for row in json.loads(result.stdout)}
    assert rows.pop(302)["reason"].startswith("amount is 'oops', which is not a number")
    first, second = rows.values()
    assert (first["line"], first["id"], first["score"], second["line"]) == (22, 20, "=a", 12)
    assert first["oddlot_score"] > second["oddlot_score"]
    assert "amount is 900" in first["reason"]
    assert "Cells that do not fit amount: 1; line 302 has 'oops'. Their rows are kept." in result.stderr
    assert "fraud is taken as the label and kept out of the fit: 2 of its 2" in result.stderr


def test_all_ranks_every_row_and_never_calls_an_unscored_one_normal(payments):
    payments.write_text(payments.read_text() + "300,,,\n")
    rows = json.loads(invoke(scan, payments, "--all", "-f", "amount", "--format", "json").stdout)
    assert [row["is_anomaly"] for row in rows] == [True] * 2 + [False] * 298 + [None]


def test_output_replaces_nothing_unasked_and_never_the_input(payments, tmp_path):
    invoke(scan, payments, "-o", tmp_path / "odd.parquet")
    assert parquet.read_table(tmp_path / "odd.parquet")["id"].to_pylist() == [20, 10]
    with pytest.raises(OddlotError, match="--force"):
        invoke(scan, payments, "-o", tmp_path / "odd.parquet")
    with pytest.raises(OddlotError, match="belongs to a source"):
        invoke(scan, payments, "-o", payments, "--force")


def test_messages_name_flags_rather_than_settings():
    with pytest.raises(OddlotError, match="--decimal"):
        invoke(scan, input="a;b\n1,234;x\n")


def test_a_refund_that_is_mostly_zero_is_not_odd():
    rng = np.random.default_rng(0)
    refund = np.where(np.arange(3000) < 160, rng.normal(18, 4, 3000), 0)
    for others in (1, 3):
        assert len(odd_rows(np.c_[rng.normal(size=(3000, others)), rng.permutation(refund)])) <= 10


@pytest.mark.parametrize("sometimes", [1, 5, 100])
def test_a_nearly_constant_column_gives_scores_that_can_be_read(sometimes):
    assert scan_table(pa.table({"seats": [4] * sometimes + [2] * 2000})).scores.max() < 100


def test_odd_rows_are_grouped_by_what_they_share(tmp_path):
    rng = np.random.default_rng(0)
    table = {"amount": rng.normal(50, 2, 2000), "wait": rng.normal(9, 1, 2000), "till": rng.choice(list("abcd"), 2000)}
    table["amount"][:30] += 60
    table["wait"][30:40] -= 20
    table["till"][:30] = "c"
    csv.write_csv(pa.table(table), tmp_path / "sales.csv")
    assert "  30 with high amount, where till is c\n  10 with low wait\n" in invoke(scan, tmp_path / "sales.csv").stderr


def test_a_trend_is_followed_where_there_is_a_time():
    level = np.arange(2000) / 2 + np.random.default_rng(0).normal(0, 2, 2000)
    level[1200] -= 100
    found = scan_table(
        pa.table({"at": np.arange(2000).astype("datetime64[h]").astype("datetime64[s]"), "level": level})
    )
    assert found.odd[1200] and found.odd.sum() <= 3
