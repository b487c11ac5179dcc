from datetime import UTC, datetime, timedelta

import pytest

from oddlot.pipelines.steps.incidents.chaining import chain
from oddlot.warehouse.storage.records import StoredFinding


def finding(ordinal, kind="nulls", columns=("x",), segment=None, severity="low", number=0):
    start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=ordinal)
    return StoredFinding(ordinal, str(ordinal), number, kind, list(columns), segment, severity, kind, 10, start, start)


def incidents(*findings, filled=range(30)):
    return [incident for incident, _ in chain("m", findings, filled)]


@pytest.mark.parametrize(
    ("later", "count"),
    [
        (finding(6), 1),
        (finding(7), 2),
        (finding(6, columns=["y"]), 2),
        (finding(6, columns=["y", "x"]), 1),
        (finding(6, kind="format"), 2),
        (finding(6, kind="rows"), 1),
        (finding(6, segment="shop=b"), 2),
        (finding(5, segment="till=1", number=1), 2),
    ],
)
def test_only_the_same_cause_in_the_next_partition_continues_an_incident(later, count):
    assert len(incidents(finding(5, segment="shop=a"), later)) == count


def test_a_closed_day_does_not_part_an_incident():
    assert len(incidents(finding(5), finding(7), filled=[4, 5, 7, 8])) == 1


def test_an_incident_that_has_lasted_outlives_a_pause():
    assert [each.ordinals for each in incidents(*map(finding, [1, 2, 4, 7, 12]))] == [[1, 2, 4, 7], [12]]


def test_an_incident_keeps_its_id_as_it_grows_and_when_its_cause_becomes_clearer():
    (first,) = incidents(finding(5, kind="rows"))
    (grown,) = incidents(finding(5, kind="rows"), finding(6, kind="distribution", severity="high"))
    assert (grown.incident_id, grown.kind, grown.severity) == (first.incident_id, "distribution", "high")


def test_incidents_of_one_partition_and_column_have_their_own_ids():
    both = incidents(finding(5, segment="shop=a"), finding(5, segment="shop=b", number=1))
    assert len({incident.incident_id for incident in both}) == 2


def test_an_empty_partition_is_late_until_a_later_one_comes():
    (late,), (missing,) = (incidents(finding(5, "volume", []), filled=filled) for filled in ([3, 4], [3, 4, 6]))
    assert (late.kind, missing.kind, late.incident_id) == ("freshness", "volume", missing.incident_id)
