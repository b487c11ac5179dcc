"""Between UTC and a zone's wall clock. Arrow's own functions need the system's zone files, which slim images lack."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = pa.Array | pa.ChunkedArray


def from_wall_clock(times: Values, zone: str) -> pa.Array:
    """A time that occurs twice is the earlier; one that the clock skips is the next full hour."""
    import pandas as pd

    local = pd.DatetimeIndex(np.asarray(times))
    moments = local.tz_localize(zone, ambiguous=np.ones(len(local), np.bool_), nonexistent="shift_forward")
    return pa.array(moments.tz_convert(None)).cast(pa.timestamp("us", "UTC"))


def to_wall_clock(times: Values, zone: str) -> pa.Array:
    import pandas as pd

    return pa.array(pd.DatetimeIndex(np.asarray(times), tz="UTC").tz_convert(zone).tz_localize(None))


def cast_to_text(values: Values) -> Values:
    """Arrow's cast to text, for values of any type, but without asking the system what UTC is."""
    if getattr(values.type, "tz", None) != "UTC":
        return values.cast(pa.string())
    return pc.binary_join_element_wise(values.cast(pa.timestamp(values.type.unit)).cast(pa.string()), "Z", "")
