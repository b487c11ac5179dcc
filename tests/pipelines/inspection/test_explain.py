import json
import re

import numpy as np
import pytest

from oddlot.pipelines.cli.commands.explain import explain
from oddlot.pipelines.cli.commands.label import label
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, day_rows, key, with_values
from support.reports import SPIKE, detail, incident_site, section_of, spiked_site


@pytest.fixture(scope="module")
def spiked(tmp_path_factory):
    return incident_site(tmp_path_factory.mktemp("spiked"))


def printed(site, *arguments):
    return invoke(explain, *arguments, "--config", site.config).stdout


def explained(site, *arguments):
    return json.loads(printed(site, *arguments, "--format", "json"))


def test_a_flagged_row_has_the_warehouses_verdict_and_the_reports_account(spiked):
    x, y = explained(spiked, SPIKE)
    stored = spiked.rows(f"SELECT score, threshold, model_id, incident_id, reason FROM anomalies WHERE id = {SPIKE}")
    assert [(x["score"], x["threshold"], x["model_id"], x["incident_id"], x["reason"])] == stored
    assert (x["verdict"], x["feature"], x["value"], x["share"] + y["share"]) == ("anomalous", "x", 40, pytest.approx(1))
    lines = [line.split() for line in printed(spiked, SPIKE).splitlines()]
    for feature, value, usual, *_ in detail(section_of(spiked), SPIKE)["features"]:
        assert [feature, value, *usual.split()] in [line[:5] for line in lines]


def test_an_unflagged_row_is_explained_too(spiked):
    lines = explained(spiked, "7000150")
    assert (lines[0]["verdict"], lines[0]["is_anomaly"], lines[0]["incident_id"]) == ("normal", False, None)
    assert lines[0]["score"] == spiked.value("SELECT score FROM scores WHERE row_key = '7000150'")
    assert [tuple(line["value"] for line in sorted(lines, key=lambda line: line["feature"]))] == spiked.rows(
        "SELECT x, y FROM raw WHERE id = 7000150"
    )


def test_a_row_from_the_warm_up_is_not_called_normal(spiked):
    (line,) = explained(spiked, "1000003")
    assert (line["verdict"], line["is_anomaly"], line["score"]) == ("not scored", None, None)
    assert line["reason"] == f"its partition is warming up: scoring starts at {key(6)}"
    assert "not scored" in printed(spiked, "1000003")


def test_an_incident_stands_for_its_strangest_row(spiked):
    incident = spiked.value(f"SELECT incident_id FROM incidents WHERE peak_row_key = '{SPIKE}'")
    for whole, row in zip(explained(spiked, incident), explained(spiked, SPIKE), strict=True):
        assert whole.items() > row.items()
        assert whole["column_names"] == ["x"] and SPIKE in whole["sample_row_keys"]
    assert f"oddlot label normal --incident {incident} --monitor m" in printed(spiked, incident)


def test_an_incident_shows_its_cause_and_its_rows_or_what_is_missing(site):
    shops = np.array(["a", "b", "c", "d"] * 50)
    site.land_days(14, shop=shops).land("011.parquet", day_rows(11, shop=shops).filter(shops != "c"))
    site.land("013.parquet", with_values(day_rows(13, shop=shops), "y", shops == "b", np.nan))
    site.build()
    missing, nulls = (
        invoke(explain, each, "--config", site.config).stdout
        for each in site.column("SELECT incident_id FROM incidents ORDER BY started_at")
    )
    assert "shop=c" in missing and "Some of its rows" not in missing
    assert "y is missing" in nulls and len(re.findall(r"^\s*130\d{5} .* b\s*$", nulls, re.MULTILINE)) >= 10


def test_a_key_that_is_absent_is_refused(spiked):
    with pytest.raises(OddlotError, match="No row has the key"):
        printed(spiked, "x' OR true --")


def test_a_key_in_several_partitions_needs_one_named(tmp_path):
    site = Site(tmp_path).land_days(7, id=np.arange(200))
    site.build()
    with pytest.raises(OddlotError, match="--partition"):
        printed(site, "5")
    assert explained(site, "5", "--partition", key(6))[0]["partition_key"] == key(6)


def test_empty_silenced_and_stale_rows_say_so(tmp_path):
    site = spiked_site(tmp_path, alert_on={"x": {"direction": "down"}})
    site.land("009.parquet", with_values(with_values(day_rows(9), "x", 3, np.nan), "y", 3, np.nan))
    site.build()
    assert explained(site, "9000003")[0]["reason"] == "not scored: every feature is missing"
    assert "silenced by `alert_on`; x is 40" in explained(site, SPIKE)[0]["reason"]
    invoke(label, "anomalous", "--row", "4000000", "--config", site.config)
    assert explained(site, "4000000")[0]["label"] is True
    assert explained(site, SPIKE)[0]["caveat"].startswith("its partition is stale: labels in")


def test_a_window_is_explained_with_its_past_in_the_partition_before(tmp_path):
    site = Site(tmp_path, detector={"kind": "window", "size": 6}, features=["x"]).land_days(8)
    site.land("006.parquet", with_values(day_rows(6), "x", slice(197, 200), 30.0))
    site.build()
    assert explained(site, "7000000")[0]["reason"] == site.value("SELECT reason FROM anomalies WHERE id = 7000000")


def test_users_text_is_neither_markup_nor_terminal_escapes(tmp_path):
    name = "[red]\x1b[2J"
    site = Site(tmp_path).land_days(7, **{name: np.linspace(0, 1, 200)})
    site.build()
    text = printed(site, "6000001")
    assert "[red]\\x1b[2J" in text and "\x1b" not in text
