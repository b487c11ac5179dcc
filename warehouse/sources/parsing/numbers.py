"""Numbers as people write them: either decimal mark, grouped digits, currency signs and percentages."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.decimals import SURE_DIGITS, loses_digits
from oddlot.warehouse.sources.parsing.cells import Cells, count, first_value, where

SPACES = " \u00a0\u202f\u2009'\u2019"
CURRENCY = r"\s*(?:[$€£¥₹]|USD|EUR|GBP|CHF)\s*"
EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# An invoice number such as C536379 is no damaged measurement, however rare it is among plain ones.
LETTERED_CODE = r"[A-Z]{1,3}-?\d{4,}"
CODE = rf"^(0\d+|[-+]?(9\d{{18}}|\d{{20,}})|{LETTERED_CODE})$"
NUMBER_OR_CODE = rf"^{LETTERED_CODE}$|(?i:^[^a-df-z]*$|inf|USD|EUR|GBP|CHF)"
# A float is written with at most this many.
FLOAT_DIGITS = 17
LARGEST_WITH_CENTS = 1e13
# How many values that are no numbers a numeric column may hold: a count, or else a share of its values.
TOLERATED_FAULTS = 3
TOLERATED_AMONG_FRACTIONS = 0.25
TOLERATED_AMONG_WHOLE = 0.01


def _pattern(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{SPACES}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
    return rf"(?i)^[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)$"


GROUP_MARK = {".": ",", ",": "."}
PATTERNS = {mark: _pattern(mark, group) for mark, group in GROUP_MARK.items()}


@dataclass
class NumberSurvey:
    """How the values of a column read as numbers, added up over a whole file."""

    filled: int = 0
    numbers: int = 0
    point_only: int = 0
    comma_only: int = 0
    either: str = ""  # a value, such as 1,234, that depends on the decimal mark
    fractions: bool = False
    codes: bool = False  # digits with leading zeros or capitals, or too many of them for an integer

    def add(self, cells: Cells) -> None:
        plain = cells.plain_numbers
        if plain is not None and pa.types.is_integer(plain.type):
            self.codes |= _has_leading_zeros(cells.values)
        elif plain is not None and cells.shows_decimal_mark("."):
            self.point_only += count(plain)
            self.fractions = True
        elif (plain := cells.comma_numbers) is not None:
            self.comma_only += count(plain)
            self.fractions = True
        else:
            self._add_written(cells.filled)
            return
        self.filled += count(plain)
        self.numbers += count(plain)

    def _add_written(self, filled: pa.Array) -> None:
        self.filled += count(filled)
        text = _bare(filled.filter(pc.match_substring_regex(filled, NUMBER_OR_CODE)))
        point, comma = (pc.match_substring_regex(text, pattern) for pattern in PATTERNS.values())
        numbers = pc.or_(point, comma)
        self.numbers += numbers.true_count
        self.point_only += numbers.true_count - comma.true_count
        self.comma_only += numbers.true_count - point.true_count
        self.either = self.either or first_value(text.filter(pc.match_substring_regex(text, EITHER_MARK)))
        self.codes |= pc.match_substring_regex(text, CODE).true_count > 0
        self.fractions |= pc.match_substring_regex(text.filter(numbers), r"[eEiI]").true_count > 0
        self.fractions |= pc.ends_with(filled, "%").true_count > 0

    @property
    def mark(self) -> str | None:
        """The decimal mark that this column's own values show."""
        if self.point_only == self.comma_only:
            return None
        return "." if self.point_only > self.comma_only else ","

    @property
    def is_numeric(self) -> bool:
        measured = self.fractions or self.mark is not None
        return is_mostly_typed(self.filled, self.numbers, measured=measured, codes=self.codes)


def is_mostly_typed(filled: int, fitting: int, *, measured: bool = False, codes: bool = False) -> bool:
    """Whether the values that do not fit a type are faults among those that do, rather than a sign of text.

    Only fractions get much leeway, as codes are often digits with a letter here and there.
    """
    faults = filled - fitting
    leeway = max(TOLERATED_FAULTS, filled * (TOLERATED_AMONG_FRACTIONS if measured else TOLERATED_AMONG_WHOLE))
    return faults < fitting and faults <= leeway and (measured or not codes)


def number_flags(filled: pa.Array) -> list[pa.Array]:
    """Which cells are numbers, have a fraction, and look like codes."""
    text = _bare(filled)
    point, comma = (pc.match_substring_regex(text, pattern) for pattern in PATTERNS.values())
    numbers = pc.or_(point, comma)
    scaled = pc.or_(pc.match_substring_regex(text, r"[eEiI]"), pc.ends_with(filled, "%"))
    return [numbers, pc.or_(pc.xor(point, comma), pc.and_(numbers, scaled)), pc.match_substring_regex(text, CODE)]


def overlong_numerals(cells: Cells, floats: pa.Array) -> pa.Array | None:
    """The text of each cell that has more digits than its float, or None if no cell can.

    Programs write a float with up to 17 digits or with an exponent, so those are taken to be floats at the source.
    """
    if (pc.max(pc.binary_length(cells.values)).as_py() or 0) <= SURE_DIGITS:
        return None
    long = pc.greater(pc.binary_length(pc.ascii_trim(cells.values, "-0.")), FLOAT_DIGITS + len("."))
    doubtful = pc.or_(long, pc.greater(pc.abs(floats), LARGEST_WITH_CENTS))
    if not doubtful.true_count:
        return None
    text = where(doubtful, cells.values)
    text = where(pc.invert(pc.match_substring_regex(text, r"\d[eE]")), text)
    return where(loses_digits(text, floats), text)


def parse_numbers(cells: Cells, mark: str, target: pa.DataType) -> pa.Array:
    """The values as `target`, with null for any that is no number."""
    plain = cells.plain_numbers
    if plain is not None and (pa.types.is_integer(plain.type) or (mark == "." and plain.type == target)):
        return plain.cast(target, safe=False)
    if mark == "," and target == pa.float64() and cells.comma_numbers is not None:
        return cells.comma_numbers
    text = _bare(cells.filled)
    text = where(pc.match_substring_regex(text, PATTERNS[mark]), text)
    text = pc.replace_substring_regex(text, f"[{GROUP_MARK[mark]}{SPACES}]|^\\+", "")
    if pa.types.is_integer(target):
        return where(pc.match_substring_regex(text, r"^-?[1-8]?\d{1,18}$"), text).cast(target)
    values = pc.replace_substring(text, mark, ".").cast(target)
    return pc.if_else(pc.ends_with(cells.filled, "%"), pc.divide(values, 100.0), values)


def _bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and with accountants' negatives written plainly."""
    if not pc.match_substring_regex(text, r"[^\d.,eE+-]|-$").true_count:
        return text
    text = pc.replace_substring_regex(text, rf"{CURRENCY}|\s*%$|^'", "")
    text = pc.replace_substring_regex(text, "^[−–]", "-")
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _has_leading_zeros(digits: pa.Array) -> bool:
    with_zero = digits.filter(pc.starts_with(digits, "0"))
    return bool((pc.max(pc.binary_length(with_zero)).as_py() or 0) > 1)
