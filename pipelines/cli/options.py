"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


DEFAULT_CONFIG = Path("oddlot.yaml")

ConfigOption = Annotated[Path, typer.Option("--config", "-c", envvar="ODDLOT_CONFIG", help="The config file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
MonitorOption = Annotated[str | None, typer.Option("--monitor", "-m", help="One monitor, where there are several.")]
