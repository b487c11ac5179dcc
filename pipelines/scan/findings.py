"""What a scan shows: a table of rows with their reasons, and remarks on all that it did not judge."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from oddlot.pipelines.scan.groups import describe_group, odd_groups
from oddlot.pipelines.scan.loading import Loaded
from oddlot.pipelines.scan.roles import marked_anomalous
from oddlot.pipelines.scan.scoring import Scan
from oddlot.warehouse.columns import free_name, user_columns
from oddlot.warehouse.misfits import MISFITS, QUOTED_CHARACTERS, misfit_texts, misfits_as_json

LISTED = 5
BRIEF_COLUMNS = 3


def findings(loaded: Loaded, scan: Scan, top: int | None, *, every_row: bool, brief: bool) -> pa.Table:
    """Strangest first. A brief table keeps only the columns that tell rows apart, as the reason gives the rest."""
    order = np.argsort(-scan.scores, kind="stable")
    rows = (order if every_row else order[scan.odd[order]])[:top]
    stored = loaded.rows.take(rows)
    own = stored.select(user_columns(stored.column_names))
    if brief:
        own = own.select([name for name in own.column_names if name not in scan.features][:BRIEF_COLUMNS])
    added = {"line": pa.array(loaded.lines[rows]), "score": pa.array(scan.scores[rows], from_pandas=True)}
    if len(loaded.files) > 1:
        added = {"file": pa.array([file.name for file in loaded.files]).take(loaded.file_numbers[rows])} | added
    if every_row:
        added["is_anomaly"] = pa.array(scan.odd[rows], mask=np.isnan(scan.scores[rows]))
    if MISFITS in stored.column_names and not brief:
        added["misfits"] = misfits_as_json(stored)
    added["reason"] = pa.array(scan.reasons(rows), pa.string())
    columns = [(free_name(name, own.column_names), values) for name, values in added.items()]
    place = len(columns) - 1 if brief else len(columns)  # a brief table ends with the reason
    columns[place:place] = zip(own.column_names, own.columns, strict=True)
    return pa.table(dict(columns))


def remarks(loaded: Loaded, scan: Scan, shown: int) -> Iterator[str]:
    odd, total = int(scan.odd.sum()), len(scan.odd)
    verdict = f"Odd rows: {odd:,} of {total:,}" if odd else f"No odd rows among {total:,}"
    more = f" Shown: {shown:,}; --top sets how many." if shown < odd else ""
    yield f"{verdict}, judged by {listed(scan.features)}.{more or ('' if shown else ' --all ranks every row.')}"
    groups = [group for group in odd_groups(scan) if len(group.rows) > 1]
    for group in groups[:LISTED]:
        yield f"  {describe_group(scan, group)}"
    if groups and (others := odd - sum(len(group.rows) for group in groups[:LISTED])):
        yield f"  {others:,} odd in other ways"
    if scan.left_out:
        yield f"Left out: {listed([f'{name} ({why})' for name, why in scan.left_out.items()])}."
    if len(unscored := np.flatnonzero(np.isnan(scan.scores))):
        first = f"Line {loaded.lines[unscored[0]]} is {scan.reasons(unscored[:1])[0]}"
        yield f"Rows without a score: {len(unscored):,}. {first}."
    if scan.label is not None:
        known = np.asarray(marked_anomalous(loaded.rows[scan.label]))
        found = f"{(known & scan.odd).sum():,} of its {known.sum():,} anomalies are among the odd rows"
        yield f"{scan.label} is taken as the label and kept out of the fit: {found}."
    for name, texts in list(misfit_texts(loaded.rows).items())[:LISTED]:
        places = np.flatnonzero(texts.is_valid())
        first = f"line {loaded.lines[places[0]]} has {texts[places[0]].as_py()[:QUOTED_CHARACTERS]!r}"
        yield f"Cells that do not fit {name}: {len(places):,}; {first}. Their rows are kept."
    yield from reject_remarks(loaded)


def reject_remarks(loaded: Loaded) -> Iterator[str]:
    if loaded.rejects:
        yield f"Rejected rows: {len(loaded.rejects):,}"
        for name, reject in loaded.rejects[:LISTED]:
            yield f"  {name}, line {reject.line}: {reject.reason}"


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
