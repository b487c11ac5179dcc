from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.errors import DetectorError

VALUES = np.random.default_rng(0).normal(size=(50, 2))
FRAME = pd.DataFrame(VALUES, columns=["a", "b"])


def test_numpy_pandas_and_arrow_agree():
    model = Gaussian().fit(FRAME)
    chunked = pa.concat_tables([pa.table(FRAME).slice(0, 7), pa.table(FRAME).slice(7)])
    for rows in (VALUES, VALUES.tolist(), FRAME[["b", "a"]], chunked, FRAME.astype("Float64")):
        np.testing.assert_array_equal(model.score(rows), Gaussian().fit(VALUES).score(VALUES))


def test_scoring_leaves_the_input_alone():
    values = np.asfortranarray(np.exp(VALUES))
    Gaussian(transform="log").fit(values).score(values)
    np.testing.assert_array_equal(values, np.exp(VALUES))


def test_labels_may_be_booleans_or_missing():
    for labels in ([True, False, None], pd.Series([True, False, None], dtype="boolean"), pa.array([1, 0, None])):
        assert as_batch([1, 2, 3], labels).labels.tolist() == [1, 0, -1]


def test_identifiers_text_and_dates_are_left_out_with_the_reason():
    rng, rows = np.random.default_rng(0), range(500)
    table = {
        "user_id": rng.integers(50, size=500),
        "ticket": list(rows),
        "token": [f"{row:x}" for row in rows],
        "note": [f"call number {row}" for row in rows],
        "day": [date(2024, 1, 1)] * 500,
        "blank": [None] * 500,
        "paid": rng.integers(10**9, size=500),
        "price": [Decimal(row % 7) for row in rows],
        "colour": pa.array(rng.choice(["red", "blue"], 500)).dictionary_encode(),
    }
    model = Gaussian().fit(table)
    assert model.columns == ("paid", "price", "colour")
    assert model.left_out == {
        "user_id": "an identifier",
        "ticket": "a serial number",
        "token": "an identifier",
        "note": "free text",
        "day": "a date or time",
        "blank": "empty in the training rows",
    }


def test_a_column_absent_from_a_batch_reads_as_missing():
    model = Gaussian().fit({"a": [1.0, 2.0, 3.0] * 50, "b": [1.0, 5.0, 9.0] * 50})
    assert model.explain(as_batch({"a": [2.0]}))[0].startswith("b is missing")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian().fit([1.0]), "at least 2"),
        (lambda: Gaussian().fit({"id": [1, 2, 3]}), "No column is usable"),
        (lambda: Gaussian(features=["aa"]).fit(FRAME), "Did you mean 'a'"),
        (lambda: Gaussian().fit(FRAME).score(FRAME[["a"]]), "no column 'b'"),
        (lambda: Gaussian().fit(VALUES).score(np.ones((3, 5))), "fitted on 2 columns"),
        (lambda: Gaussian().fit(FRAME).score({"a": ["x"], "b": [1]}), "cannot be read as numbers"),
        (lambda: Gaussian().fit(VALUES, [0, 1]), "50 rows and 2 labels"),
        (lambda: Gaussian().fit([1, 2], [0, 7]), "Labels must be"),
    ],
)
def test_bad_input_gets_a_clear_error(call, message):
    with pytest.raises(DetectorError, match=message):
        call()
