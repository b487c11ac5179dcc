"""The value types and small sections of oddlot.yaml."""

import re
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from oddlot.pipelines.config.calendar import Calendar

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(value: object) -> object:
    if isinstance(value, timedelta) or value == 0:
        return value
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a duration; write it like 30m, 6h, 2d or 1w")
    return timedelta(**{UNITS[match[2]]: float(match[1])})


def _moment(value: object) -> str:
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        Calendar("day", "UTC").period(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date; write it like 2024-01-31 or 2024-01-31 09:00") from None
    return text


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else () if value is None else [value]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Moment = Annotated[str, BeforeValidator(_moment)]
OneOrMore = BeforeValidator(_listed)
SourceChanges = Literal["auto", "replace", "window", "append"]
Names = Annotated[tuple[str, ...], OneOrMore, AfterValidator(_distinct)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class DatabaseSource(Section):
    database: str = Field(repr=False)
    table: str | None = None
    query: str | None = None

    @model_validator(mode="after")
    def _names_one_relation(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        return self


class Reading(Section):
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    sheet: str | None = None
    types: dict[str, Literal["text", "number"]] = {}


class Threshold(Section):
    alert_rate: float | None = Field(None, gt=0, lt=1)
    score: float | None = Field(None, allow_inf_nan=False)

    @model_validator(mode="after")
    def _sets_one_rule(self) -> Self:
        if (self.alert_rate is None) == (self.score is None):
            raise ValueError("give either `alert_rate` or `score`")
        return self


class Exclusion(Section):
    first: Moment = Field(alias="from")
    last: Moment = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _one_date_is_a_range(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"from": value, "to": value}

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if not Calendar("hour", "UTC").between(self.first, self.last):
            raise ValueError("`from` is after `to`")
        return self


class AlertRule(Section):
    """Which changes of one feature are worth a flag."""

    direction: Literal["up", "down", "both"] = "both"
    min_change: str = "0"

    @model_validator(mode="after")
    def _is_an_amount(self) -> Self:
        if not re.fullmatch(r"\d+(\.\d+)?(e-?\d+)? ?%?", self.min_change):
            raise ValueError(f"min_change {self.min_change!r} must be a number such as 50, or a share such as 10%")
        return self

    def admits(self, value: float, expected: float) -> bool:
        amount = float(self.min_change.rstrip("% "))
        least = amount * abs(expected) / 100 if self.min_change.endswith("%") else amount
        change = value - expected
        return {"up": change, "down": -change, "both": abs(change)}[self.direction] >= least


class Expectation(Section):
    """A Great Expectations type and its arguments."""

    model_config = ConfigDict(extra="allow")

    type: str
    blocking: bool = False
