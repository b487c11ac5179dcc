import numpy as np
import pytest

from oddlot.pipelines.cli.commands.label import label
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, day_rows, key, with_values


def mark(site, *arguments):
    invoke(label, *arguments, "--config", site.config)


def mean_of_x(site):
    return site.value("SELECT mean FROM parameters JOIN models USING (model_id) WHERE is_current AND feature = 'x'")


@pytest.mark.parametrize("key_column", ["id", None])
def test_a_label_stays_on_its_row_when_the_file_is_resorted(tmp_path, key_column):
    site = Site(tmp_path, key=key_column, features=["x", "y"]).land_days(7)
    site.build()
    ((row_key, x),) = site.rows("SELECT row_key, x FROM raw WHERE id = 2000005")
    total = site.value(f"SELECT sum(x) FROM raw WHERE partition_key < '{key(4)}'")
    mark(site, "anomalous", "--row", row_key)
    assert site.statuses()[key(6)] == "stale"
    site.land("002.parquet", day_rows(2).sort_by("y"))
    site.build()
    assert mean_of_x(site) == pytest.approx((total - x) / 799)
    mark(site, "clear", "--row", row_key)
    site.build()
    assert mean_of_x(site) == pytest.approx(total / 800)


def test_a_label_whose_row_has_gone_is_kept_and_reported(site):
    site.land_days(3).build()
    mark(site, "anomalous", "--row", "1000000", "--row", "1000001")
    site.land("001.parquet", day_rows(1)[1:])
    site.build()
    assert site.rows("SELECT row_key, row_is_gone FROM labels") == [("1000000", True), ("1000001", False)]


def test_a_label_does_not_slide_when_the_key_column_changes(site):
    site.land_days(1, other=np.arange(200)[::-1].copy()).build()
    mark(site, "anomalous", "--row", "3")
    site.configure(key="other")
    site.build()
    assert site.column("SELECT row_is_gone FROM labels") == [True]


def test_an_incident_a_range_and_a_file_can_be_labelled(site):
    site.land_days(6).land("006.parquet", with_values(day_rows(6), "x", slice(50, 60), 30))
    site.build()
    mark(site, "anomalous", "--incident", site.value("SELECT incident_id FROM incidents"), "--note", "sensor")
    assert site.value("SELECT count(*) FROM labels WHERE note = 'sensor'") == 10
    (site.folder / "labels.csv").write_text(f"id;from;to;Label\n6000050;;;no\n;{key(0)};{key(1)};yes\n7;;;\n")
    mark(site, "--file", site.folder / "labels.csv")
    site.build()
    assert site.rows("SELECT is_anomaly, count(*) FROM labels GROUP BY ALL ORDER BY 1") == [(False, 1), (True, 10)]
    assert site.value("SELECT train_rows FROM models WHERE is_current") == 400


def test_an_unknown_row_labels_nothing(site):
    site.land_days(1).build()
    with pytest.raises(OddlotError, match="No row has the key '999'"):
        mark(site, "normal", "--row", "1", "--row", "999")
    assert site.value("SELECT count(*) FROM labels") == 0


def test_a_key_that_repeats_each_day_needs_its_partition(site):
    site.land_days(2, id=np.arange(200)).build()
    with pytest.raises(OddlotError, match="--partition"):
        mark(site, "normal", "--row", "1")
    mark(site, "normal", "--row", "1", "--partition", key(1))
    assert str(site.value("SELECT starts_at::DATE FROM labels")) == key(1)


@pytest.mark.parametrize("detector", ["gaussian", "auto"])
@pytest.mark.parametrize("which", ["middling", "three alerts"])
def test_a_few_labels_cause_neither_a_flood_nor_silence(site, detector, which):
    site.configure(detector=detector)
    site.land_days(8, count=5000).land("007.parquet", with_values(day_rows(7, count=5000), "x", [9], 7))
    site.land("006.parquet", with_values(day_rows(6, count=5000), "y", [1, 2, 3], 40))
    site.build()
    order = "DESC LIMIT 3" if which == "three alerts" else "LIMIT 1 OFFSET 2500"
    keys = site.column(f"SELECT row_key FROM scores WHERE partition_key = '{key(6)}' ORDER BY score {order}")
    mark(site, "anomalous", *(f"--row={each}" for each in keys))
    site.build()
    flagged = site.column(f"SELECT id FROM anomalies WHERE partition_key = '{key(7)}'")
    assert 7_000_009 in flagged
    assert len(flagged) < 25


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,label\n1,1\n2,0\n", "line 3: its label is not"), ("from,label\n01/02/2024,1\n", "line 2: '01/02/2024'")],
)
def test_a_doubtful_line_in_a_file_is_named(site, text, message):
    site.land_days(1).build()
    (site.folder / "labels.csv").write_text(text)
    with pytest.raises(OddlotError, match=message):
        mark(site, "anomalous", "--file", site.folder / "labels.csv")
