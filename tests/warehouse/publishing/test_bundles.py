import pyarrow as pa

from oddlot.warehouse.publishing import bundles
from support.projects import Site, day_rows, with_values


def land(site, day, value=30):
    rows = day_rows(day, empty=pa.nulls(200), when=day_rows(day)["ts"].cast(pa.date32()), X=["same name"] * 200)
    site.land(f"{day}.parquet", with_values(rows, "x", [day], value if day >= 6 else 0))


def test_bundled_anomalies_are_the_same_and_follow_a_repair(tmp_path, monkeypatch):
    plain, packed = Site(tmp_path / "plain"), Site(tmp_path / "packed")
    for site, size in ((plain, 100), (packed, 2)):
        monkeypatch.setattr(bundles, "BUNDLED_FILES", size)
        for day in range(11):
            land(site, day)
        site.build()
        land(site, 7, value=50)
        site.build()
    assert packed.column("SELECT x FROM anomalies WHERE x > 20 ORDER BY id") == [30, 50, 30, 30, 30]
    assert packed.results() == plain.results()
    assert packed.rows("DESCRIBE anomalies") == plain.rows("DESCRIBE anomalies")
    assert len(list(packed.home.glob("warehouse-parts/m/*"))) == 2
