"""Columns that name things: whole numbers that are codes, and identifiers that may explain a number."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.reading import numbers
from oddlot.detectors.features.roles import MAX_CATEGORIES, Columns, Unusable

_CODE_WORDS = "code|zip|zipcode|postcode|status|type|category|sku|precinct|district|region|port|mcc"
_CODE = re.compile(rf"(?i:(^|[\W_])({_CODE_WORDS})$)|[a-z]({_CODE_WORDS.title()})$")
_NAMING = (Unusable.IDENTIFIER.value, Unusable.FREE_TEXT.value)
_MIN_ROWS_EACH = 2  # on average, for the values of an identifier to be groups


def codes_as_categories(table: pa.Table, chosen: Columns, keep: Collection[str]) -> Columns:
    """A status of 404 is not nearly 403. Whole numbers named like a code are categories, unless in `keep`."""
    codes, many = [], {}
    for name in chosen.numeric:
        if name not in keep and _CODE.search(name):
            values = np.unique(np.nan_to_num(numbers(table, [name])))
            if (values != values.round()).any():
                continue
            if len(values) > MAX_CATEGORIES:
                many[name] = Unusable.IDENTIFIER.value
            else:
                codes.append(name)
    numeric = tuple(name for name in chosen.numeric if name not in codes and name not in many)
    if not (numeric or codes or chosen.categorical):
        return chosen
    return Columns(numeric, (*chosen.categorical, *codes), {**chosen.left_out, **many})


def repeating_identifiers(table: pa.Table, left_out: dict[str, str]) -> list[str]:
    """Such as a product: too many values to be a feature, but with several rows to each."""
    names = [name for name, why in left_out.items() if why in _NAMING]
    return [name for name in names if _MIN_ROWS_EACH * len(table[name].unique()) <= table.num_rows]
