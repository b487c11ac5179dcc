"""The `read:` settings as flags, for the commands that run without a config."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from oddlot.warehouse.errors import OddlotError


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


EncodingOption = Annotated[str | None, typer.Option(help="The text's encoding, such as cp1251 or shift_jis.")]
DelimiterOption = Annotated[str | None, typer.Option(help="What separates fields: one character, or 'tab'.")]
DecimalOption = Annotated[DecimalMark | None, typer.Option(help="The decimal mark.")]
DateFormatOption = Annotated[str | None, typer.Option(help="How dates are spelt, such as %d/%m/%Y or epoch_ms.")]
SheetOption = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
TableOption = Annotated[str | None, typer.Option(help="The table, where the source is a database URL.")]
QueryOption = Annotated[str | None, typer.Option(help="A query, where the source is a database URL.")]
FeaturesOption = Annotated[
    list[str] | None,
    typer.Option("--features", "-f", help="Columns to judge by, separated by commas. Default: every usable one."),
]


def split_names(values: list[str] | None) -> tuple[str, ...]:
    """Names from repeated flags and comma lists. A name that holds a comma goes in double quotes."""
    import csv

    return tuple(
        name.strip() for row in csv.reader(values or [], skipinitialspace=True) for name in row if name.strip()
    )


@contextmanager
def settings_as_flags() -> Iterator[None]:
    """The readers' messages name settings of the config; here the remedy is a flag."""
    try:
        yield
    except OddlotError as error:
        setting = r"\bread\.(encoding|delimiter|decimal|date_format|sheet)\b"
        raise OddlotError(re.sub(setting, lambda match: "--" + match[1].replace("_", "-"), str(error))) from None
