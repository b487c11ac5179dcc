"""SQL that selects an incident's rows in the published warehouse, plain enough to hand to its owner."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from oddlot.warehouse.engine import Connection, identifier, literal
from oddlot.warehouse.publishing.relations import ROW, shown_names
from oddlot.warehouse.queries.raw_partitions import raw_with

FLOATS = ("FLOAT", "DOUBLE")


@dataclass(frozen=True)
class FindingRows:
    """One finding's rows: those that meet its `conditions` (JSON), else its flagged ones, else the whole partition."""

    partition_key: str
    conditions: str
    is_flagged_rows: bool

    @property
    def is_whole_partition(self) -> bool:
        return not (self.is_flagged_rows or json.loads(self.conditions))


@dataclass(frozen=True)
class IncidentRows:
    """`ordinals` are those of all the partitions with rows that it will be asked about."""

    connection: Connection
    monitor: str
    incident_id: str
    ordinals: frozenset[int]

    @cached_property
    def types(self) -> dict[str, str]:
        """The columns of `raw`, from the catalog: describing the view would open a file of each schema."""
        query = (
            "SELECT column_name, data_type FROM duckdb_columns() WHERE database_name = 'warehouse' "
            f"AND schema_name = {literal(self.monitor)} AND table_name = 'raw' ORDER BY column_index"
        )
        return dict(self.connection.execute(query).fetchall())

    @cached_property
    def _raw(self) -> str:
        return raw_with(self.connection, self.monitor, self.ordinals)

    def sql(self, findings: Sequence[FindingRows]) -> str:
        return f"SELECT * FROM {self._relation('raw')}\nWHERE {self._where(findings)}"

    def count(self, findings: Sequence[FindingRows]) -> int:
        ((count,),) = self.connection.execute(
            f"SELECT count(*) FROM {self._raw} WHERE {self._where(findings)}"
        ).fetchall()
        return int(count)

    def page(self, findings: Sequence[FindingRows], time: str, start: int, size: int) -> pa.Table:
        """In time order, as text. `time` names the user's column."""
        order = ", ".join(
            identifier(name) for name in ("partition_key", raw_name(time), "row_key") if name in self.types
        )
        rows = f"FROM {self._raw} WHERE {self._where(findings)} ORDER BY {order} LIMIT {size} OFFSET {start}"
        return self.connection.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({rows})").to_arrow_table()

    def sample(self, finding: FindingRows, size: int, *, of_others: bool = False) -> pa.Table:
        """Of the finding's rows, or of the rest of its partition."""
        wanted = "IS NOT TRUE" if of_others else "IS TRUE"
        return self.connection.sql(
            f"FROM {self._raw} WHERE {_among([finding.partition_key])} "
            f"AND ({self._test(finding) or 'true'}) {wanted} ORDER BY hash(row_key) LIMIT {size}"
        ).to_arrow_table()

    def _relation(self, name: str) -> str:
        # A bare `warehouse.raw` is ambiguous, as the database has that name too.
        catalog = "warehouse." if self.monitor == "warehouse" else ""
        return f"{catalog}{identifier(self.monitor)}.{name}"

    def _where(self, findings: Sequence[FindingRows]) -> str:
        by_test = defaultdict(list)
        for finding in findings:
            by_test[self._test(finding)].append(finding.partition_key)
        parts = ["\n  AND ".join(filter(None, [_among(keys), test])) for test, keys in by_test.items()]
        if len(parts) > 1:
            # The first test lets the scan skip the other partitions' files.
            either = "\n  OR ".join(f"({part})" for part in parts)
            return f"{_among([finding.partition_key for finding in findings])}\n  AND ({either})"
        return parts[0] if parts else "false"

    def _test(self, finding: FindingRows) -> str:
        if conditions := json.loads(finding.conditions):
            return " AND ".join(condition_sql(condition, self.types) for condition in conditions)
        if finding.is_flagged_rows:
            flagged = f"FROM {self._relation('anomalies')} WHERE incident_id = {literal(self.incident_id)}"
            return f"(partition_key, row_key) IN (SELECT partition_key, row_key {flagged})"
        return ""


def raw_name(column: str) -> str:
    """What a user's column is called in `raw`."""
    return shown_names([column], ROW)[column]


def condition_sql(condition: Mapping[str, Any], types: Mapping[str, str]) -> str:
    """A condition as findings store it, with the meaning that it had when they were found."""
    column, operator, value = raw_name(condition["column"]), condition["operator"], condition["value"]
    if column not in types:
        return "true" if operator == "is missing" else "false"
    name, type_ = identifier(column), types[column]
    text = name if type_ == "VARCHAR" else f"{name}::VARCHAR"
    number = name if type_ == "DOUBLE" else f"try_cast({name} AS DOUBLE)"
    if operator == "is missing":
        return f"({name} IS NULL OR NOT isfinite({name}))" if type_ in FLOATS else f"{name} IS NULL"
    if operator == "matches":
        return f"regexp_full_match({text}, {literal(value)})"
    if operator in ("<", ">"):
        # DuckDB puts NaN above every number.
        guard = f" AND NOT isnan({name})" if operator == ">" and type_ in FLOATS else ""
        return f"{number} {operator} {_number(value)}{guard}"
    values = value if isinstance(value, list) else [value]
    # A column of whole numbers may have become one of floats since.
    if isinstance(values[0], float) or (type(values[0]) is int and type_ in FLOATS):
        return _one_of(number, [_number(each) for each in values])
    return _one_of(text, [literal(str(each).lower() if isinstance(each, bool) else str(each)) for each in values])


def _number(value: float) -> str:
    """A bare literal would be read as a decimal, which does not always round to the same float."""
    return f"'{float(value)!r}'::DOUBLE"


def _among(partition_keys: Sequence[str]) -> str:
    return _one_of("partition_key", [literal(key) for key in dict.fromkeys(partition_keys)])


def _one_of(expression: str, literals: Sequence[str]) -> str:
    return f"{expression} = {literals[0]}" if len(literals) == 1 else f"{expression} IN ({', '.join(literals)})"
