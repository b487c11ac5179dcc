"""A condition selects the same rows in SQL as it did when its finding was made."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest

from oddlot.detectors.explanations.conditions import Condition
from oddlot.pipelines.steps.spoiled import dump_conditions
from oddlot.warehouse.engine import connect
from oddlot.warehouse.queries.incident_rows import condition_sql

ODD = 'it\'s "odd"; --'
ROWS = pa.table(
    {
        "at": range(6),
        "float": [0.1, float("nan"), float("inf"), None, -0.0, 15205.724211395049],
        "small": pa.array([0.1, 0.5, None, 2, 3, 4], pa.float32()),
        "whole": [1, 2, 2**62 + 1, 2**62, None, -5],
        "money": [Decimal("1.50"), Decimal("2.00"), None, Decimal("0.10"), Decimal("1.50"), Decimal("9.99")],
        "flag": [True, False, None, True, False, True],
        ODD: [ODD, "a-1", "a-1\nb", None, "", "b"],
    }
)
CONDITIONS = [
    *(Condition(name, "is missing") for name in [*ROWS.column_names, "absent"]),
    *(
        Condition(name, operator, cut)
        for name in ("float", "small", "whole", "money")
        for operator in "<>="
        for cut in (0.1, 0.0, 15205.724211395049)
    ),
    Condition("whole", "=", 2**62 + 1),
    Condition("whole", "in", (1, -5)),
    Condition("money", "=", "1.50"),
    Condition("flag", "=", False),
    Condition(ODD, "in", (ODD, "")),
    Condition(ODD, "matches", r"[a-z]+\x2d+[0-9]+|b"),
    Condition("absent", "=", "a"),
]


@pytest.fixture(scope="module")
def connection():
    with connect() as connection:
        connection.from_arrow(ROWS).create("rows")
        yield connection


@pytest.mark.parametrize("condition", CONDITIONS, ids=str)
def test_sql_selects_the_rows_of_the_mask(connection, condition):
    types = {name: type_ for name, type_, *_ in connection.execute("DESCRIBE rows").fetchall()}
    (stored,) = json.loads(dump_conditions([condition]))
    selected = connection.execute(f'SELECT "at" FROM rows WHERE {condition_sql(stored, types)} ORDER BY 1').fetchall()
    assert [at for (at,) in selected] == condition.mask(ROWS).nonzero()[0].tolist()
