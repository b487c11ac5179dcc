import pyarrow as pa

from oddlot.warehouse.storage.spool import Spool


def test_groups_come_back_whole_and_in_order_after_spilling():
    rows = pa.table({"n": range(1000), "text": [str(n) for n in range(1000)]})
    with Spool(budget=3000) as spool:
        for start in range(0, 1000, 50):
            spool.add(start // 50 % 2, rows[start : start + 50])
        assert pa.concat_tables(spool.tables(1)) == rows.filter([n // 50 % 2 == 1 for n in range(1000)])
