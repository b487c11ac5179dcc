import random
from datetime import UTC, datetime, timedelta

import pytest

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import MISFITS
from support.sources import read_text


def column(folder, values, delimiter=",", **settings):
    rows = "".join(f'{place}{delimiter}"{value}"\n' for place, value in enumerate(values))
    return read_text(folder, f"n{delimiter}v\n{rows}", **settings)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1,5", "1.234,25", "7"], [1.5, 1234.25, 7]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1\u00a0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1e3", "2E-1", "inf"], [1000, 0.2, float("inf")]),
        (["12%", "50 %"], [0.12, 0.5]),
        (["−5", "6-", "(7)", "8 €"], [-5, -6, -7, 8]),
        (["1", "NA", "n/a", "NULL", "-", "#N/A", " ", "NaN"], [1, *[None] * 7]),
        (["1.5", "NaN"], [1.5, None]),
        (["01234", "99999"], ["01234", "99999"]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["1704067200000000001", "NA"], [1704067200000000001, None]),
        (["NA", "DE", "N/A"], ["NA", "DE", None]),
        (["Yes", "no", "TRUE", ""], [True, False, True, None]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
    ],
)
def test_values_read_as_people_mean_them(tmp_path, values, expected):
    read = column(tmp_path, values)
    assert (read["v"], read.rejects) == (expected, [])


def test_one_bad_number_among_thousands_is_null_and_keeps_its_text(tmp_path):
    read = column(tmp_path, [*(n / 4 for n in range(5000)), "11.0.1", "unknown", "NA", 3])
    assert (read["v"][-4:], read.rejects) == ([None, None, None, 3], [])
    assert read[MISFITS][-4:] == [[("v", "11.0.1")], [("v", "unknown")], None, None]


@pytest.mark.parametrize(("good", "bad"), [("yes", "maybe"), ("13/01/2024", "31/02/2024"), ("7", "x"), ("", "NA")])
def test_a_cell_of_any_type_keeps_its_text(tmp_path, good, bad):
    read = column(tmp_path, [*[good] * 20, bad])
    assert (read["v"][-1], read[MISFITS][-2:]) == (None, [None, [("v", bad)]])


def test_digits_that_a_float_cannot_hold_are_kept(tmp_path):
    long = ["12345678901234567.89", "1.123456789012345678"]
    read = column(tmp_path, [*long, 0.1 + 0.2, "1.500000000000000000000", "1.000000000000000056e-01"])
    assert read[MISFITS] == [*([("v", text)] for text in long), None, None, None]


def test_codes_that_are_mostly_digits_stay_text_unless_the_config_says_otherwise(tmp_path):
    values = [*range(95), *["C12"] * 5]
    assert column(tmp_path, values)["v"][0] == "0"
    assert column(tmp_path, values, types={"v": "number"})["v"].count(None) == 5
    assert column(tmp_path, [1, 2], types={"v": "text"})["v"] == ["1", "2"]


@pytest.mark.parametrize(("value", "delimiter"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_an_ambiguous_mark_stops_and_names_the_setting(tmp_path, value, delimiter):
    with pytest.raises(OddlotError, match=r"'v' is ambiguous.*read\.decimal"):
        column(tmp_path, [value], delimiter)
    assert column(tmp_path, [value], delimiter, decimal=value[1])["v"] == [1.234]


def test_other_columns_settle_an_ambiguous_mark(tmp_path):
    assert read_text(tmp_path, "a;b\n1.234;0,5\n")["a"] == [1234]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%m/%d/%y %H:%M:%S",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%b-%y %H:%M:%S",
        "%A, %B %-d, %Y %H:%M:%S",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
    ],
)
def test_date_spellings_give_back_the_times_that_were_written(tmp_path, pattern):
    chance = random.Random(pattern)
    times = [datetime(2023, 1, 1) + timedelta(seconds=chance.randrange(10**8)) for _ in range(200)]
    assert column(tmp_path, [time.strftime(pattern) for time in times], time="v")["v"] == times


@pytest.mark.parametrize(
    "value",
    [
        "2026-01-01T23:30Z",
        "2026-01-02 05:00:00+05:30",
        "2026-01-01 18:30:00 -0500",
        "Thu, 01 Jan 2026 23:30:00 GMT",
        "2026-01-01 23:30:00.000000000 UTC",
        "1767310200",
        "1767310200000",
        "1767310200.0",
        "1767310200000000000",
    ],
)
def test_offsets_and_epoch_times_come_out_in_utc(tmp_path, value):
    assert column(tmp_path, [value], time="v")["v"] == [datetime(2026, 1, 1, 23, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Sept 3rd, 2026 at 0:30 a.m.", datetime(2026, 9, 3, 0, 30)),
        ("31/12/2026 24:00", datetime(2027, 1, 1)),
        ("31.12.2016 23.59.60", datetime(2017, 1, 1)),
        ("13/4/69 7pm", datetime(1969, 4, 13, 19)),
        ("2026/4/3 1:02:03,123456789", datetime(2026, 4, 3, 1, 2, 3, 123456)),
        ("10/Oct/2026:13:55:36 GMT+1", datetime(2026, 10, 10, 12, 55, 36, tzinfo=UTC)),
        ("March 2026", datetime(2026, 3, 1)),
    ],
)
def test_spellings_that_strptime_alone_refuses_are_read(tmp_path, value, expected):
    assert column(tmp_path, [value], time="v")["v"] == [expected]


@pytest.mark.parametrize(
    "value", ["epoch", "infinity", "1.2.3", "13/4/202", "0000/1/1", "31/4/2026", "13/4/2026 24:01", "13/4/2026 1:00+16"]
)
def test_what_is_no_time_is_a_reject(tmp_path, value):
    assert column(tmp_path, ["14/4/2026", "15/4/2026", value], time="v").rejected_lines == [4]


def test_naive_times_among_offsets_are_local(tmp_path):
    read = column(tmp_path, ["2026-01-01 12:00Z", "2026-01-01 13:00"], time="v", timezone="Europe/Berlin")
    assert read["v"] == [datetime(2026, 1, 1, 12, tzinfo=UTC)] * 2


@pytest.mark.parametrize(
    "values", [["03/04/2026", "05/04/2026"], ["13/04/2026", "04/13/2026", "03/04/2026"], ["24/01/15", "24/01/16"]]
)
def test_ambiguous_dates_stop_and_name_the_column_and_setting(tmp_path, values):
    with pytest.raises(OddlotError, match=r"data\.csv: column 'v' is ambiguous.*read\.date_format"):
        column(tmp_path, values, time="v")


@pytest.mark.parametrize(
    ("value", "date_format"),
    [("03/04/2026 00:00", "%d/%m/%Y"), ("04/03/2026", "%m/%d/%Y"), ("2026-093", "%Y-%j"), ("46115", "excel")],
)
def test_a_date_format_settles_the_reading(tmp_path, value, date_format):
    assert column(tmp_path, [value], time="v", date_format=date_format)["v"] == [datetime(2026, 4, 3)]


def test_impossible_and_empty_times_are_rejects(tmp_path):
    read = column(tmp_path, ["2024-02-28", "2024-02-30", "", "2024-02-29", "9999-12-31"], time="v")
    assert [reject.reason for reject in read.rejects] == ["v: '2024-02-30' is not a time", "v is empty"]
    assert read.lines == [2, 5, 6]


def test_a_time_column_of_something_else_is_refused(tmp_path):
    with pytest.raises(OddlotError, match="do not read as times"):
        column(tmp_path, ["red", "green"], time="v")


def test_labels_are_one_zero_or_unknown(tmp_path):
    read = column(tmp_path, ["1", "0", "Yes", "FALSE", "", "1.0", "NA", "maybe"], label="v")
    assert (read["v"], read.rejected_lines) == ([1, 0, 1, 0, None, 1, None], [9])


def test_keys_are_integers_only_when_nothing_is_lost(tmp_path):
    assert column(tmp_path, ["7", "8.0"], key=("v",))["v"] == [7, 8]
    read = column(tmp_path, ["7", "007", "1e3", ""], key=("v",))
    assert (read["v"], read.rejected_lines) == (["7", "007", "1e3"], [5])
