"""A proposal as a commented oddlot.yaml, and as a few lines that say what was guessed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from oddlot.pipelines.config.loading import RESERVED_NAMES, parse_config
from oddlot.pipelines.init.proposal import TIME_FROM_NAME, Proposal
from oddlot.pipelines.scan.findings import listed, reject_remarks
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database
from oddlot.warehouse.sources.databases.connections import PASSWORD, VARIABLE

PASSWORD_VARIABLE = "ODDLOT_DB_PASSWORD"
READ_SETTINGS = ("encoding", "delimiter", "decimal", "date_format", "sheet")
COMMENT_COLUMN = 40
HEADING = "# Written by `oddlot init`. Check its guesses, then `oddlot run`. Paths are relative to this file.\n"


def refuse_existing(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise OddlotError(
            f"{path} exists, and init never replaces a config. Edit it, or pass --config with a new name."
        )


def write_config(path: Path, source: str | Database, name: str | None, proposal: Proposal) -> None:
    body = "".join(f"    {line}\n" for line in _settings(_portable(source, path.parent), proposal))
    text = f"{HEADING}home: oddlot-data\nmonitors:\n  {_yaml(name or _monitor_name(source))}:\n{body}"
    parse_config(yaml.safe_load(text), str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise OddlotError(f"Cannot write {path}: {error.strerror}.") from error


def _settings(source: object, proposal: Proposal) -> Iterator[str]:
    options, partitioning = proposal.options, proposal.partitioning
    size, windows = partitioning.size, partitioning.windows
    yield _line("source", source, "a file, glob, folder, s3:// address or database")
    yield _line("time", options.time, "when each row happened")
    yield _line("key", list(options.key), "names a row; without it, the row's content does", example="[id]")
    yield _line("label", options.label, "1 = anomalous, 0 = normal, empty = unknown", example="is_fraud")
    yield _line("features", list(proposal.features), "remove this line to use every usable column")
    read: dict[str, object] = {name: str(given) for name in READ_SETTINGS if (given := getattr(options, name))}
    if codes := sorted(proposal.sample.mixed_columns):
        read["types"] = dict.fromkeys(codes, "text")
    if read:
        yield _line("read", read, "settles what the files leave in doubt")
    yield _line("partition", size, "hour, day, week or month")
    yield _line("timezone", options.timezone, "of the partitions, and of times without an offset")
    yield _line("train", windows.train, f"{size}s to fit on")
    yield _line("validate", windows.validate, f"the {size}s after those, to set the threshold on")
    yield _line("retrain_every", windows.retrain_every, f"{size}s between fits")
    yield _line("detector", "auto", "or gaussian, mahalanobis, iqr, knn, lof, window ...")
    yield _line("threshold", None, "the share of normal rows to flag", example="{alert_rate: 0.001}")
    yield _line("segment", None, "a baseline for each group", example="[merchant]")
    yield _line("context", None, "a baseline for each position in the calendar", example="[hour, weekday]")
    yield _line("delay", None, f"how long to wait for a {size}'s last rows", example="2h")


def _line(key: str, value: object, comment: str, example: str = "") -> str:
    setting = f"{key}: {_yaml(value)}" if value else f"# {key}: {example}"
    return f"{setting:<{COMMENT_COLUMN}}  # {comment}"


def _yaml(value: object) -> str:
    """On one line, and quoted wherever YAML would read it as something else."""
    breaks = re.search(r"[^ -~]", str(value)) or "\\" in repr(value)
    style = '"' if breaks and not isinstance(value, int) else None
    text = yaml.safe_dump([value], default_flow_style=True, default_style=style, allow_unicode=True, width=10**9)
    return text.strip()[1:-1]


def _portable(source: str | Database, folder: Path) -> object:
    """Paths start from the config's folder, and a password stays out of the file."""
    if isinstance(source, str):
        return source if source.startswith(("s3://", "~")) else _from(folder, source)
    scheme, found, path = source.url.partition(":///")
    url = (
        f"{scheme}:///{_from(folder, path)}" if found and scheme in ("sqlite", "duckdb") else _without_password(source)
    )
    return {"database": url} | ({"table": source.table} if source.table else {"query": source.query})


def _from(folder: Path, path: str) -> str:
    return path if Path(path).is_absolute() or path.startswith("${") else os.path.relpath(path, folder)


def _without_password(database: Database) -> str:
    def variable(match: re.Match[str]) -> str:
        is_literal = not VARIABLE.fullmatch(match[2] or match[4] or "")
        return f"{match[1] or match[3]}${{{PASSWORD_VARIABLE}}}" if is_literal else match[0]

    return PASSWORD.sub(variable, database.url)


def _monitor_name(source: str | Database) -> str:
    if isinstance(source, Database):
        stems = [(source.table or "query").rpartition(".")[2]]
    else:
        stems = [part.partition(".")[0] for part in reversed(source.split("/")) if "=" not in part]
    names = (re.sub(r"[^a-z0-9]+", "_", stem.lower()).lstrip("_0123456789")[:50].rstrip("_") for stem in stems)
    name = next(filter(None, names), "data")
    return f"{name}_monitor" if name in RESERVED_NAMES else name


def guesses(source: str | Database, proposal: Proposal) -> Iterator[str]:
    options, history = proposal.options, proposal.history
    size, windows = proposal.partitioning.size, proposal.partitioning.windows
    sampled = len(proposal.sample.files)
    rows = f"{history.rows:,} rows"
    if sampled < proposal.file_count:
        rows = f"about {rows}, going by {sampled} of {proposal.file_count:,} files"
    time = "the date in each file's name" if options.time == TIME_FROM_NAME else options.time
    zone = f" (no offset, so taken as {options.timezone})" if history.naive else ""
    yield f"  history    {history.first:%Y-%m-%d} to {history.last:%Y-%m-%d}, {rows}"
    yield f"  time       {time}{zone}" + (f", read as {options.date_format}" if options.date_format else "")
    yield f"  key        {listed(options.key) or 'none; rows are known by their content'}"
    yield f"  label      {options.label or 'none; the threshold will hold an alert rate'}"
    yield f"  features   {listed(proposal.features)}"
    if proposal.left_out:
        yield f"  left out   {listed([f'{name} ({why})' for name, why in proposal.left_out.items()])}"
    yield f"  partition  {size}"
    yield f"  windows    fit on {windows.train}, tune on {windows.validate}, refit every {windows.retrain_every}"
    yield from reject_remarks(proposal.sample)
    if history.partitions(size) <= windows.train + windows.validate:
        yield f"Scoring starts after {windows.train + windows.validate} {size}s. `oddlot scan` judges these rows now."
    if isinstance(source, Database) and _without_password(source) != source.url:
        yield f"The password is not in the file: set {PASSWORD_VARIABLE} before you run."
