"""Settling the order of day and month over several files, where one alone may be ambiguous."""

import re
from collections.abc import Iterable
from dataclasses import replace

from oddlot.warehouse.sources.model import ReadOptions, SourceFile
from oddlot.warehouse.sources.parsing.cells import Cells, first_value
from oddlot.warehouse.sources.parsing.times import ORDERS, TimeSurvey
from oddlot.warehouse.sources.reading import read_source


def shared_date_format(files: Iterable[SourceFile], column: str, options: ReadOptions) -> str | None:
    """The `date_format` that the files need, or None if their dates need none."""
    as_text = replace(options, time=None, types={**options.types, column: "text"})
    survey = TimeSurvey(tuple(ORDERS))
    for file in files:
        for chunk in read_source(file, as_text):
            if column not in chunk.rows.column_names:
                return None
            cells = Cells(chunk.rows[column])
            if not survey.filled and not re.match(r"\D*\d\d?[-/.]\d\d?[-/.]", first_value(cells.filled)):
                return None
            survey.add(cells)
    survey.check(column)
    return ORDERS[survey.best] if survey.filled else None
