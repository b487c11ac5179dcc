from oddlot.pipelines.config.project import open_project
from oddlot.warehouse.queries.raw_partitions import raw_with
from support.projects import Site, day_rows, key


def test_it_has_the_wanted_partitions_of_each_schema_and_skips_others(tmp_path):
    site = Site(tmp_path / "it's [here]").land_days(3)
    for day in (3, 4, 5):
        site.land(f"{day}.parquet", day_rows(day, z=[day] * 200))
    site.ingest()
    project = open_project(site.config)
    second, fifth = (project.monitor("m").calendar.between(key(day), key(day)).start for day in (1, 5))
    with project.connect() as connection:

        def rows(relation, where="true"):
            return connection.execute(f"FROM {relation} WHERE {where} ORDER BY id").fetchall()

        narrowed, wanted = raw_with(connection, "m", {second, fifth}), f"partition_key IN ('{key(1)}', '{key(5)}')"
        assert rows(narrowed, wanted) == rows("raw", wanted)
        assert len(rows(narrowed)) == 800
        assert rows(raw_with(connection, "m", {7})) == rows("raw")
