"""Each fault is one finding, which names its cause and selects its rows."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from oddlot.detectors.metrics import Finding, MetricSettings, diagnose, expect, measure
from support.metrics import batch_of, failed_positions, findings_of, orders, period_of, profile_of, profiles_of

SETTINGS, DAY = MetricSettings(time="at", keys=("id",)), 30


@pytest.fixture(scope="module")
def judge():
    history = profiles_of(SETTINGS, {day: orders(day) for day in range(DAY)})
    measured = measure(SETTINGS, history, history)

    def findings(rows, **counts):
        profiles = history | {DAY: profile_of(SETTINGS, DAY, rows, **counts)}
        ranges = expect(SETTINGS, measured | measure(SETTINGS, profiles, [DAY]), [DAY])[DAY]
        failed, batches = failed_positions(ranges), [batch_of(SETTINGS, rows)[0]]
        found = diagnose(SETTINGS, period_of(SETTINGS, DAY), profiles, ranges, failed, lambda: batches)
        assert sorted(position for finding in found for position in finding.failed) == failed
        assert [Finding.from_json(json.loads(json.dumps(finding.to_json()))) for finding in found] == found
        return found

    return findings


def tenth(rows):
    return rows.index % 10 == 0


def by_phone(rows):
    return rows.channel == "phone"


@pytest.mark.parametrize(
    ("column", "where", "how", "kind", "words"),
    [
        ("amount", tenth, lambda values: np.nan, "nulls", "amount is missing in 10% of the rows (usually none)"),
        ("amount", by_phone, lambda values: np.nan, "nulls", "all where channel is phone"),
        ("amount", by_phone, lambda values: values * 1.6, "distribution", "1.6 times its usual level where channel is"),
        ("amount", tenth, lambda values: 0.0, "values", "amount is 0 in 10% of the rows"),
        ("amount", tenth, lambda values: -999.0, "values", "amount is -999 in 10%"),
        ("amount", tenth, lambda values: -values, "values", "amount is negative in 10%"),
        ("amount", lambda rows: rows.index == 5, lambda values: 1e6, "values", "values as high as 1,000,000"),
        ("amount", lambda rows: rows.index > 150, lambda values: 101.5, "values", "amount is 101.5 in 50%"),
        ("channel", tenth, lambda values: "n/a", "values", "channel has the new value 'n/a' in 10%"),
        ("channel", by_phone, lambda values: "call", "values", "the new value 'call'"),
        ("channel", tenth, lambda values: "", "nulls", "channel is blank in 10%"),
        ("code", tenth, lambda values: "v2_" + values, "format", "such as 'v2_AB-"),
        ("code", tenth, lambda values: values + " ", "format", "code has an unusual format in 10%"),
    ],
)
def test_wrong_values_are_named_and_selected(judge, column, where, how, kind, words):
    rows = orders(DAY)
    wrong = np.asarray(where(rows))
    rows.loc[wrong, column] = how(rows[column][wrong])
    (finding,) = judge(rows)
    assert (finding.kind, finding.column_names[0], finding.spoiled) == (kind, column, "rows")
    assert words in finding.reason
    assert (finding.mask(pa.Table.from_pandas(rows)) == wrong).all()
    assert finding.row_count == wrong.sum()


@pytest.mark.parametrize(
    ("fault", "kind", "columns", "words"),
    [
        (lambda rows: rows[rows["at"].dt.hour < 12], "volume", [], "there are no rows after 1"),
        (lambda rows: rows[rows["at"].dt.hour >= 6], "volume", [], "there are no rows before 06:"),
        (lambda rows: rows[::3], "volume", [], "the partition has 100 rows (usually about 300)"),
        (lambda rows: rows[~by_phone(rows)], "volume", ["channel"], "there are no rows where channel is phone"),
        (lambda rows: pd.concat([rows, rows]), "duplicates", [], "300 of 600 rows are copies of another row"),
        (lambda rows: rows.assign(at=rows["at"].dt.normalize()), "freshness", [], "no rows after 00:05"),
        (lambda rows: orders(DAY - 1).assign(at=rows["at"], id=rows.id), "freshness", [], "exactly those of the"),
        (lambda rows: rows.assign(amount=rows.amount * 100), "distribution", ["amount"], "100 times its usual level"),
        (lambda rows: rows.assign(amount=rows.amount + 273), "distribution", ["amount"], "above its usual level"),
        (lambda rows: rows.assign(amount=rows.amount.round()), "format", ["amount"], "a whole number in 100%"),
        (lambda rows: rows.assign(code=rows.code.str[:8]), "format", ["code"], "an unusual length"),
        (lambda rows: rows.assign(country=np.roll(rows.country, 1)), "relation", ["country", "shop"], "do not match"),
        (lambda rows: rows.assign(postage=np.roll(rows.postage, 1)), "relation", ["postage", "weight"], "not match"),
        (lambda rows: rows.assign(amount=np.nan, code=None), "nulls", ["amount", "code"], "missing in 100%"),
        (lambda rows: rows.rename(columns={"code": "ref"}), "schema", ["code", "ref"], "code was renamed to ref"),
        (lambda rows: rows.assign(note="x"), "schema", ["note"], "column note was added"),
        (lambda rows: rows.drop(columns="shop"), "schema", ["shop"], "column shop was dropped"),
        (lambda rows: rows.assign(weight=rows.weight.astype(str)), "schema", ["weight"], "from number to text"),
    ],
)
def test_a_fault_of_the_whole_partition_is_one_finding(judge, fault, kind, columns, words):
    (finding,) = judge(fault(orders(DAY)))
    assert (finding.kind, sorted(finding.column_names)) == (kind, columns)
    assert words in finding.reason


def test_a_keyed_day_delivered_twice_and_a_half_rejected_day_are_one_finding_each(judge):
    assert [each.kind for each in judge(orders(DAY), duplicate_keys=300)] == ["duplicates"]
    assert [(each.kind, each.severity) for each in judge(orders(DAY)[::2], rejected=150)] == [("rejects", "high")]


def test_unrelated_faults_stay_apart(judge):
    rows = orders(DAY)
    found = judge(rows.assign(amount=rows.amount * 10, code=rows.code.mask(tenth(rows))))
    assert [(each.kind, each.column_names, each.severity) for each in found] == [
        ("distribution", ("amount",), "high"),
        ("nulls", ("code",), "medium"),
    ]


def test_a_schema_change_fires_once_and_its_repair_does_not():
    days = {day: orders(day, 100) for day in range(60)}
    days[15] = days[15].drop(columns="weight")
    days |= {day: days[day].rename(columns={"amount": "total", "id": "serial"}) for day in range(25, 60)}
    found = findings_of(MetricSettings(time="at"), days)
    assert {day: [each.kind for each in found[day]] for day in found} == {15: ["schema"], 25: ["schema"]}


def test_a_category_is_remembered_for_three_months():
    days = {day: orders(day, 100)[["at", "country"]] for day in range(116)}
    for day in (20, 112):
        days[day].loc[:5, "country"] = "NO"
    assert list(findings_of(SETTINGS, days)) == [20]
