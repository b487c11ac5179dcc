from datetime import date, datetime

import numpy as np
import pyarrow as pa

from oddlot.warehouse.storage.hashing import as_text, distinguish, hash_rows, occurrences

ROW = {"n": [1], "t": [datetime(2024, 1, 1)], "s": ["é"], "b": [True]}


def test_row_keys_never_change_because_stored_labels_rest_on_them():
    assert as_text(hash_rows(pa.table(ROW))).to_pylist() == ["4ba8cab893b38028"]


def test_column_order_storage_type_and_empty_columns_do_not_matter():
    same = {"b": [True], "s": ["é"], "t": [date(2024, 1, 1)], "n": [1.0], "none": [None], "nan": [np.nan]}
    assert hash_rows(pa.table(same)) == hash_rows(pa.table(ROW))


def test_different_rows_get_different_hashes():
    a, b = np.divmod(np.arange(250_000), 500)
    assert len(np.unique(hash_rows(pa.table({"a": a, "b": b})))) == 250_000
    assert len(np.unique(hash_rows(pa.table({"id": 2**60 + np.arange(100)})))) == 100


def test_occurrences_count_earlier_equals():
    values = np.random.default_rng(0).integers(20, size=200).astype(np.uint64)
    assert occurrences(values).tolist() == [int((values[:at] == values[at]).sum()) for at in range(200)]
    assert len(np.unique(distinguish(values))) == 200


def test_digits_hash_alike_as_text_and_as_numbers_but_other_spellings_do_not():
    as_text = hash_rows(pa.table({"code": ["100", "-2.5", "0100", "100.0", "A10"]}))
    assert as_text[:2].tolist() == hash_rows(pa.table({"code": [100, -2.5]})).tolist()
    assert len(np.unique(as_text)) == 5
