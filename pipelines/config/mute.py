"""A monitor's lasting rules about which incidents are of no interest."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import field_validator, model_validator

from oddlot.pipelines.config.sections import Moment, Names, OneOrMore, Section
from oddlot.warehouse.queries.predicates import equalities, predicate_columns

Kind = Literal[
    "rows",
    "volume",
    "freshness",
    "duplicates",
    "nulls",
    "values",
    "format",
    "distribution",
    "relation",
    "schema",
    "rejects",
    "expectation",
]
# As `incidents.segment` spells it, with no quotes.
SEGMENT = re.compile(r"([^=<>!'\"]*[^=<>!'\"\s])=([^='\"\s][^='\"]*)")


class MuteRule(Section):
    """It mutes an incident that meets all the parts which it gives. `where` is SQL once it is read."""

    kind: Annotated[tuple[Kind, ...], OneOrMore] = ()
    column: Names = ()
    where: str | None = None
    until: Moment | None = None

    @field_validator("where", mode="before")
    @classmethod
    def _as_sql(cls, value: Any) -> Any:
        if isinstance(value, str) and (segment := SEGMENT.fullmatch(value.strip())):
            value = {segment[1]: segment[2]}
        if isinstance(value, dict):
            spelt = {
                str(name): str(each).lower() if isinstance(each, bool) else str(each) for name, each in value.items()
            }
            return equalities(spelt)
        return value

    @model_validator(mode="after")
    def _is_a_rule(self) -> Self:
        if not (self.columns or self.kind or self.where or self.until):
            raise ValueError("give at least one of `kind`, `column`, `where` and `until`")
        return self

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """All that it names."""
        return (*self.column, *(predicate_columns(self.where) if self.where else ()))
