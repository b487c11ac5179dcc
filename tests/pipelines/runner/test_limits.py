import pytest

from oddlot.warehouse.errors import OddlotError


def test_an_identifier_as_segment_is_refused(site):
    site.configure(segment="id")
    with pytest.raises(OddlotError, match="more than 100,000 groups"):
        site.land_days(7, count=26_000).build()


def test_too_many_partitions_are_refused(site):
    site.configure(partition="hour", start="2001-01-01")
    with pytest.raises(OddlotError, match="the limit is 50,000"):
        site.land_days(1).build()
