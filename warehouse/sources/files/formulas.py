"""Formulas in an xlsx sheet that were never worked out. The workbook reader gives them as empty cells."""

import io
import posixpath
import re
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

BOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
FORMULA = re.compile(rb"<(\w+:)?f[ >/]")


def uncomputed_cell(workbook: bytes, sheet: str) -> str | None:
    """The first one's address, such as C5."""
    if not is_zipfile(io.BytesIO(workbook)):
        return None
    with ZipFile(io.BytesIO(workbook)) as archive:
        if (path := _sheet_path(archive, sheet)) not in archive.namelist():
            return None
        content = archive.read(path)
    if not FORMULA.search(content):
        return None
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.rpartition("}")[2] == "row":
            if (cell := next(filter(_is_uncomputed, element), None)) is not None:
                return cell.get("r") or f"row {element.get('r')}"
            element.clear()
    return None


def _is_uncomputed(cell: ElementTree.Element) -> bool:
    if cell.find("{*}f") is None or cell.find("{*}is") is not None:
        return False
    value = cell.findtext("{*}v")
    # A formula can give empty text.
    return value is None or not (value or cell.get("t") == "str")


def _sheet_path(archive: ZipFile, name: str) -> str:
    if not {BOOK, RELATIONS} <= set(archive.namelist()):
        return ""
    targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(archive.read(RELATIONS))}
    for sheet in ElementTree.fromstring(archive.read(BOOK)).iterfind(".//{*}sheet"):
        if sheet.get("name") == name:
            relation = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            return posixpath.normpath(posixpath.join("/xl", targets.get(relation, ""))).lstrip("/")
    return ""
