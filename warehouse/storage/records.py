"""What the ledger remembers. Each class is a table, each field a column, and `key` identifies a record."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

PASSED, WARNED, BLOCKED = "passed", "warned", "blocked"
OPEN, ACKNOWLEDGED, RESOLVED, DISMISSED, MUTED = "open", "acknowledged", "resolved", "dismissed", "muted"
# The statuses of incidents that count and alert.
ACTIVE = (OPEN, ACKNOWLEDGED)
EXCLUDE, ACCEPT_SHIFT = "exclude", "accept_shift"
SEVERITIES = ("low", "medium", "high")


@dataclass(frozen=True)
class Record:
    table: ClassVar[str]
    key: ClassVar[str]
    # The fields that name stored files. Garbage collection deletes any file that no such field names.
    file_fields: ClassVar[tuple[str, ...]] = ()

    @property
    def identity(self) -> Any:
        return getattr(self, self.key)


@dataclass(frozen=True)
class Fact(Record):
    """One named value about a monitor, such as the settings that its rows were partitioned by."""

    table, key = "facts", "name"
    name: str
    value: str


@dataclass(frozen=True)
class Source(Record):
    """A source file as last read."""

    table, key = "sources", "name"
    file_fields = ("rejects_file",)
    name: str
    stamp: str
    present: bool
    covers: list[int] = field(default_factory=list)
    # The time, in microseconds, of the latest stored row that the source was seen to lack and that was kept.
    kept_until: int | None = None
    rows: int = 0
    rejected: int = 0
    rejects_file: str | None = None
    rejects_digest: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class SourceFragment(Record):
    """The rows that one source file gave to one partition. It has no file once they are cleared, or are all copies."""

    table, key = "fragments", "fragment_id"
    file_fields = ("file",)
    fragment_id: str
    source: str
    ordinal: int
    partition_key: str
    file: str | None
    columns: str
    rows: int
    fingerprint: str
    # The source's rejected lines that belong to this partition.
    unreadable: int = 0
    # The least and greatest key, where keys are integers.
    key_range: list[float] | None = None
    # Set by the migration from format 1: its rows that equal another file's are copies.
    overlaps_others: bool | None = None


@dataclass(frozen=True)
class Forgotten(Record):
    """A fragment that the user took out. Its file goes when it is purged; its fingerprint still keeps it out."""

    table, key = "forgotten", "forgotten_id"
    file_fields = ("file",)
    forgotten_id: str
    source: str
    ordinal: int
    file: str | None
    columns: str
    rows: int
    fingerprint: str
    forgotten_at: datetime

    @classmethod
    def of(cls, fragment: SourceFragment, now: datetime) -> "Forgotten":
        name = f"{fragment.fingerprint} {fragment.fragment_id}"
        return cls(
            name,
            fragment.source,
            fragment.ordinal,
            fragment.file,
            fragment.columns,
            fragment.rows,
            fragment.fingerprint,
            now,
        )


@dataclass(frozen=True)
class Replaced(Record):
    """Rows that left a partition together. `source` is empty if they may have come from several files."""

    table, key = "replaced", "file"
    file_fields = ("file",)
    file: str
    source: str
    columns: str
    replaced_at: datetime
    ordinal: int
    # None for a whole fragment that format 1 set aside, which stays as it is and may hold rows that never left.
    rows: int | None


@dataclass(frozen=True)
class Partition(Record):
    """A partition's fragments, merged with each row once."""

    table, key = "partitions", "ordinal"
    file_fields = ("file", "sample_file", "rejects_file")
    ordinal: int
    partition_key: str
    inputs: str
    sources: list[str]
    file: str | None = None
    sample_file: str | None = None
    rejects_file: str | None = None
    columns: str = "[]"
    rows: int = 0
    rejected: int = 0
    copies: int = 0
    labelled_anomalies: int = 0
    fingerprint: str = ""
    order_fingerprint: str = ""
    found_labels: list[str] = field(default_factory=list)
    # Source lines that belong here and could not be read. `rejected` counts the rows whose key repeats in a file.
    unreadable: int = 0
    # Rows whose key a file of higher precedence has with other values. They are rejects, but no fault.
    superseded: int = 0
    # As JSON, the columns with numbers that a float may not hold, and their most digits before the point.
    long_numbers: str = "{}"


@dataclass(frozen=True)
class ValueRanges(Record):
    """As JSON, the least and greatest unlabelled value of each of a partition's numeric columns."""

    table, key = "value_ranges", "ordinal"
    ordinal: int
    ranges: str


@dataclass(frozen=True)
class StoredProfile(Record):
    """What one pass over a partition kept, and as JSON the kind of each column that could be a feature."""

    table, key = "profiles", "ordinal"
    ordinal: int
    inputs: str
    profile: bytes
    feature_kinds: str


@dataclass(frozen=True)
class StoredMeasurements(Record):
    table, key = "measurements", "ordinal"
    ordinal: int
    inputs: str
    measurements: bytes


@dataclass(frozen=True)
class Validation(Record):
    """`findings` and `spoiled` are JSON. Partitions that were validated together share a `metrics_file`."""

    table, key = "validations", "ordinal"
    file_fields = ("metrics_file",)
    ordinal: int
    inputs: str
    outcome: str
    detail: str
    findings: str = "[]"
    spoiled: str | None = None
    metrics_file: str | None = None


@dataclass(frozen=True)
class Check(Record):
    """One expectation's result; a partition's are written and replaced together."""

    table, key = "checks", "ordinal"
    ordinal: int
    partition_key: str
    expectation: str
    column_name: str | None
    success: bool
    blocking: bool
    observed: float | None
    low: float | None
    high: float | None
    detail: str | None
    segment: str | None = None


@dataclass(frozen=True)
class StoredSummary(Record):
    table, key = "summaries", "summary_id"
    file_fields = ("file",)
    summary_id: str
    file: str


@dataclass(frozen=True)
class StoredFit(Record):
    """A model before tuning; a change of threshold starts again from here."""

    table, key = "fits", "fit_id"
    file_fields = ("file",)
    fit_id: str
    file: str
    train_rows: int
    memory_seconds: float = 0.0  # of earlier rows that it reads to follow a moving level


@dataclass(frozen=True)
class StoredModel(Record):
    table, key = "models", "model_id"
    file_fields = ("file",)
    model_id: str
    fit_id: str
    detector: str
    first_partition: str
    train_start: str
    train_end: str
    validate_start: str
    validate_end: str
    train_rows: int
    validation_rows: int
    validation_anomalies: int
    threshold: float
    method: str
    note: str
    precision: float | None
    recall: float | None
    f1: float | None
    chance_rate: float
    settings: str
    columns: str
    left_out: str
    file: str
    created_at: datetime


@dataclass(frozen=True)
class Parameter(Record):
    table, key = "parameters", "model_id"
    model_id: str
    feature: str
    segment: str | None
    transform: str
    mean: float | None
    variance: float | None
    count: float


@dataclass(frozen=True)
class Lineage(Record):
    table, key = "lineage", "model_id"
    model_id: str
    partition_key: str
    role: str
    fingerprint: str
    labels: str
    sources: list[str]


@dataclass(frozen=True)
class Result(Record):
    """The outcome of scoring a partition; `problem` says why it has no scores."""

    table, key = "results", "ordinal"
    file_fields = ("scores_file", "anomalies_file")
    ordinal: int
    partition_key: str
    inputs: str
    fingerprint: str
    model_id: str
    scored_at: datetime
    problem: str | None = None
    scores_file: str | None = None
    anomalies_file: str | None = None
    columns: str = "[]"
    flagged: int = 0
    unscored: int = 0
    # The column, if there is one, that `problem` is about.
    blocking_column: str | None = None
    # The flagged rows that have an odd value, and not only a null or a rare category.
    odd_rows: int = 0
    # The most of those that are oddest in one and the same column.
    alike_rows: int = 0
    peak_score: float | None = None
    median_score: float | None = None


@dataclass(frozen=True)
class Assessment(Record):
    """What a partition's findings rest on, and apart from that the version of its own data."""

    table, key = "assessments", "ordinal"
    ordinal: int
    inputs: str
    data_version: str


@dataclass(frozen=True)
class StoredFinding(Record):
    """The part of an incident that lies in one partition; a partition's are replaced together.

    `conditions` is JSON, and selects the rows that are affected. `sample_keys` names a few of them.
    """

    table, key = "findings", "ordinal"
    ordinal: int
    partition_key: str
    number: int
    kind: str
    column_names: list[str]
    segment: str | None
    severity: str
    reason: str
    row_count: int
    started_at: datetime
    ended_at: datetime
    metric: str | None = None
    conditions: str = "[]"
    sample_keys: list[str] = field(default_factory=list)
    evidence: str | None = None
    peak_score: float | None = None
    peak_row_key: str | None = None
    incident_id: str = ""
    # The `where` conditions of the monitor's `mute` rules that its rows meet.
    within: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FindingRow(Record):
    """A flagged row that belongs to a finding. With no key, every flagged row in the finding's time and segment."""

    table, key = "finding_rows", "ordinal"
    ordinal: int
    number: int
    row_key: str | None


@dataclass(frozen=True)
class Incident(Record):
    """One cause, over the partitions in `ordinals`. docs/tables.md describes the other fields."""

    table, key = "incidents", "incident_id"
    incident_id: str
    started_at: datetime
    ended_at: datetime
    segment: str | None
    row_count: int
    peak_score: float | None
    evidence: str | None
    reason: str
    peak_row_key: str | None
    partition_key: str
    first_partition: str
    last_partition: str
    kind: str
    column_names: list[str]
    severity: str
    ordinals: list[int]
    status: str = OPEN
    # It is no longer found, and is kept on record without findings.
    is_gone: bool = False
    # The `where` conditions that all its findings lie within.
    within: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StatusChange(Record):
    """The status that an incident was last given. Its cause and time then let it follow the incident to a new id."""

    table, key = "status_changes", "incident_id"
    incident_id: str
    status: str
    note: str | None
    changed_at: datetime
    by_user: bool
    kind: str
    column_names: list[str]
    segment: str | None
    started_at: datetime
    ended_at: datetime


@dataclass(frozen=True)
class TrainingRule(Record):
    """An incident's half-open period, which is excluded from training or with which a new normal begins."""

    table, key = "training_rules", "incident_id"
    incident_id: str
    action: str
    starts_at: datetime
    ends_at: datetime
    note: str | None
    made_at: datetime


@dataclass(frozen=True)
class ScoreSlice(Record):
    """The scores in a 24th of a partition, and the rows that the source labels anomalous there."""

    table, key = "score_slices", "ordinal"
    ordinal: int
    starts_at: datetime
    peak: float
    median: float | None
    labelled: int


@dataclass(frozen=True)
class VerdictChange(Record):
    table, key = "verdict_changes", "change_id"
    change_id: str
    partition_key: str
    row_key: str
    was_anomaly: bool
    is_anomaly: bool | None
    old_model_id: str
    new_model_id: str | None
    old_score: float | None
    new_score: float | None
    old_reason: str | None
    changed_at: datetime


@dataclass(frozen=True)
class Label(Record):
    """A user's verdict on one row, or with no row key on a half-open time."""

    table, key = "labels", "label_id"
    label_id: str
    row_key: str | None
    # Which columns made the key: under others, the same key would be another row.
    key_digest: str
    starts_at: datetime
    ends_at: datetime
    is_anomaly: bool
    note: str | None
    labelled_at: datetime


@dataclass(frozen=True)
class Status(Record):
    table, key = "statuses", "ordinal"
    ordinal: int
    partition_key: str
    status: str
    detail: str


@dataclass(frozen=True)
class Reported(Record):
    """The data versions that Dagster has been told of, so that a killed run's are told later."""

    table, key = "reported", "ordinal"
    ordinal: int
    raw: str = ""
    validation: str = ""
    model: str = ""
    epsilon: str = ""
    scores: str = ""
    incidents: str = ""


@dataclass(frozen=True)
class Notice(Record):
    """What has been said of an incident or a failed validation. The last three fields name destinations.

    `payload` is JSON: what was last announced. `severity` is how far up the routes it has been offered, and is empty
    while the incident is not active.
    """

    table, key = "notices", "notice_id"
    notice_id: str
    kind: str
    segment: str
    started_at: datetime
    ended_at: datetime
    payload: str
    column_names: list[str] = field(default_factory=list)
    severity: str = ""
    owed: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    told_resolved: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Announced(Record):
    """The rows and rejects that a partition had when its alerts were last settled."""

    table, key = "announced", "ordinal"
    ordinal: int
    data_version: str


@dataclass(frozen=True)
class Retired(Record):
    """A bulk file that nothing refers to, and since when."""

    table, key = "retired", "file"
    file: str
    since: datetime
