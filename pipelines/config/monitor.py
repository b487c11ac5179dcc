"""One monitor's settings, and what follows from them alone."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from oddlot.detectors.core.base import Detector
from oddlot.detectors.kinds import build_detector
from oddlot.detectors.metrics.settings import MetricSettings, Period
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.pipelines.config.alerts import Webhook
from oddlot.pipelines.config.calendar import EPOCH, Calendar, Size
from oddlot.pipelines.config.mute import MuteRule
from oddlot.pipelines.config.sections import (
    AlertRule,
    DatabaseSource,
    Duration,
    Exclusion,
    Expectation,
    Moment,
    Names,
    OneOrMore,
    Reading,
    Section,
    SourceChanges,
    Threshold,
)
from oddlot.warehouse.columns import TIME
from oddlot.warehouse.digest import digest
from oddlot.warehouse.sources import Database, ReadOptions


class Windows(NamedTuple):
    train: int
    validate: int
    retrain_every: int


DEFAULT_WINDOWS: dict[Size, Windows] = {
    "hour": Windows(168, 48, 24),
    "day": Windows(28, 7, 7),
    "week": Windows(12, 4, 2),
    "month": Windows(12, 3, 1),
}
CONTEXT_DAYS = {"hour": 1, "weekday": 7, "day": 28, "month": 364}
LONGEST_WINDOW = 10_000


def _is_dagster_cron(cron: str) -> bool:
    """Decided without Dagster, which takes a second to import. A test compares the two."""
    fields = cron.upper().split()
    if len(fields) != 5:
        return False
    days, weekdays = fields[2], fields[4].split(",")
    # Dagster has no last weekday (`LW`, `5L`), and cannot mix a month's nth weekday with plain ones (`5#2,1`).
    if "W" in days or "L" in fields[4] or len({"#" in weekday for weekday in weekdays}) > 1:
        return False
    try:
        CronSim(cron, EPOCH)
        # It refuses 30 February even beside a weekday.
        CronSim(" ".join([*fields[:4], "*"]), EPOCH)
    except CronSimError:
        return False
    return True


class Monitor(Section):
    name: str
    source: str | DatabaseSource
    time: str
    key: Names = ()
    label: str | None = None
    features: Names = ()
    read: Reading = Reading()
    changes: SourceChanges = "auto"
    lookback: Duration = timedelta(days=7)

    partition: Size = "day"
    timezone: str = "UTC"
    start: Moment | None = None
    end: Moment | None = None
    delay: Duration = timedelta()
    schedule: str | None = None

    train: int | None = Field(None, ge=1, le=LONGEST_WINDOW)
    tune_on: int | None = Field(None, ge=1, le=LONGEST_WINDOW, alias="validate")
    retrain_every: int | None = Field(None, ge=1)
    exclude: Annotated[tuple[Exclusion, ...], OneOrMore] = ()
    accept_shift: Annotated[tuple[Moment, ...], OneOrMore] = ()

    detector_settings: dict[str, Any] = Field({"kind": "auto"}, alias="detector")
    transform: str | dict[str, str] = "auto"
    threshold: Threshold | None = None
    segment: Names = ()
    context: Annotated[tuple[Literal["hour", "weekday", "day", "month"], ...], OneOrMore] = ()
    trailing: Duration | None = None

    tolerance: float = Field(1.0, gt=0)
    expectations: tuple[Expectation, ...] = ()
    mute: Annotated[tuple[MuteRule, ...], OneOrMore] = ()
    block_downstream: Literal["low", "medium", "high"] | None = None
    alert_on: dict[str, AlertRule] = Field(default_factory=dict)
    webhook: Webhook = Webhook()

    @field_validator("detector_settings", mode="before")
    @classmethod
    def _kind_alone_will_do(cls, value: Any) -> Any:
        settings = {"kind": value} if isinstance(value, str) else value
        if not isinstance(settings, dict) or not isinstance(settings.get("kind"), str):
            raise ValueError("name a kind, such as `auto` or `{kind: window, size: 12}`")
        return settings

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; write it like UTC or Europe/Berlin") from None
        return name

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        if cron is None or _is_dagster_cron(cron):
            return cron
        raise ValueError(f"{cron!r} is not a cron schedule; write five fields, like '30 6 * * *' for 06:30 each day")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for position in self.context:
            needed = -(timedelta(days=-CONTEXT_DAYS[position]) // self.calendar.length)
            if self.windows.train < needed:
                raise ValueError(
                    f"context `{position}` needs a full cycle to learn from; set `train: {needed}` or more"
                )
        if self.start and self.end and not self.calendar.between(self.start, self.end):
            raise ValueError("`start` is after `end`")
        if self.label in self.features:
            raise ValueError(f"the label {self.label!r} cannot be one of the `features`")
        return self

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.partition, self.timezone)

    @cached_property
    def windows(self) -> Windows:
        usual = DEFAULT_WINDOWS[self.partition]
        train, validate = self.train or usual.train, self.tune_on or usual.validate
        return Windows(train, validate, self.retrain_every or usual.retrain_every)

    @cached_property
    def bookkeeping_columns(self) -> tuple[str, ...]:
        """Columns that place or judge a row and so are never default features."""
        return (self.time, *self.key, *filter(None, [self.label]))

    @cached_property
    def group_columns(self) -> tuple[str, ...]:
        """The columns that say whose row it is: its segment, or its entity."""
        return tuple(dict.fromkeys([*self.segment, *self.detector.memory.entity]))

    @property
    def named_columns(self) -> dict[str, tuple[str, ...]]:
        """By the setting that names them."""
        return {
            "label": tuple(filter(None, [self.label])),
            "features": self.features,
            "segment": self.segment,
            "transform": () if isinstance(self.transform, str) else tuple(self.transform),
            "detector": self.detector.required_columns,
            "mute": tuple(name for rule in self.mute for name in rule.columns),
            "alert_on": tuple(self.alert_on),
            "read.types": tuple(self.read.types),
        }

    @cached_property
    def detector(self) -> Detector:
        options = dict(self.detector_settings)
        return build_detector(
            options.pop("kind"),
            options,
            features=self.features or None,
            ignore=self.bookkeeping_columns,
            transform=self.transform,
            segment=self.segment,
            context=self.context,
            trailing=self.trailing,
            time=TIME,
            timezone=self.timezone,
        )

    @cached_property
    def metric_settings(self) -> MetricSettings:
        ignored = (self.label,) if self.label else ()
        return MetricSettings(self.partition, self.timezone, self.time, self.key, ignored, self.segment, self.tolerance)

    @cached_property
    def muted_places(self) -> list[str]:
        """The `where` of each `mute` rule that has one."""
        return sorted({rule.where for rule in self.mute if rule.where})

    def period(self, ordinal: int) -> Period:
        return Period(ordinal, self.calendar.start(ordinal), self.calendar.start(ordinal + 1))

    @cached_property
    def policy(self) -> Policy:
        if self.threshold is None:
            return Policy(guarded=True)
        rate = self.threshold.alert_rate or Policy().alert_rate
        return Policy(alert_rate=rate, use_labels=False, guarded=True, score=self.threshold.score)

    @cached_property
    def origin(self) -> str | Database:
        source = self.source
        return source if isinstance(source, str) else Database(source.database, source.table, source.query)

    @cached_property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            time=self.time,
            key=self.key,
            label=self.label,
            columns=tuple(self.detector.required_columns),
            timezone=self.timezone,
            **self.read.model_dump(),
        )

    def settings_of(self, *fields: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(fields), by_alias=True)

    # Each step depends on its own settings only, so that a change redoes no more than it must.

    @cached_property
    def reading_digest(self) -> str:
        return digest(self.settings_of("time", "key", "label", "read"), self.read_options.columns)

    @cached_property
    def key_digest(self) -> str:
        return digest(self.key)

    @cached_property
    def layout_digest(self) -> str:
        return digest(self.settings_of("time", "key", "label", "partition", "timezone"))

    @cached_property
    def profile_digest(self) -> str:
        return digest(self.layout_digest, self.settings_of("features", "segment"), self.read_options.columns)

    @cached_property
    def validation_digest(self) -> str:
        return digest(self.settings_of("tolerance", "expectations"))

    @cached_property
    def model_settings(self) -> dict[str, Any]:
        fields = ("features", "detector_settings", "transform", "segment", "context", "trailing")
        return self.settings_of(*fields) | {"algorithm": self.detector.version}

    @cached_property
    def recorded_settings(self) -> dict[str, Any]:
        return self.model_settings | self.settings_of("threshold") | self.windows._asdict()

    @cached_property
    def fit_digest(self) -> str:
        return digest(self.layout_digest, self.model_settings)

    @cached_property
    def tune_digest(self) -> str:
        return digest(self.settings_of("threshold"))

    @cached_property
    def score_digest(self) -> str:
        return digest(self.settings_of("alert_on"))
