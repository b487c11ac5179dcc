"""Models and summaries as versioned JSON. Loading builds only this package's own dataclasses."""

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.migrations import FORMAT, migrate
from oddlot.detectors.core.registry import KINDS, import_kind
from oddlot.detectors.errors import DetectorError

_CLASSES: dict[str, type["Stored"]] = {}  # by tag


class Stored:
    """A frozen dataclass of numbers, text, tuples, mappings, durations, arrays, Arrow tables and others like it.

    Dumps know a class by its tag, as in `class Tail(Stored, tag="tail")`, so it can be moved or renamed freely.
    A change to a tag or a field needs a step in `migrations`. Base classes that are never stored have no tag.
    """

    stored_tag: ClassVar[str | None] = None

    def __init_subclass__(cls, tag: str | None = None) -> None:
        super().__init_subclass__()
        cls.stored_tag = tag
        if tag is None:
            return
        if tag in _CLASSES and repr(_CLASSES[tag]) != repr(cls):  # a reloaded module may define its class again
            raise TypeError(f"The tag {tag!r} already belongs to {_CLASSES[tag].__name__}.")
        _CLASSES[tag] = cls

    def current(self) -> "Stored":
        """What a loaded object stands for. A class that only holds an earlier release's fields builds its successor."""
        return self

    def dump(self) -> str:
        return json.dumps({"format": FORMAT, "value": _encode(self)}, separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> Self:
        try:
            document = json.loads(text)
            value = _decode(migrate(document["value"], document["format"]))
        except (ValueError, TypeError, KeyError, AttributeError, ImportError) as error:
            raise DetectorError(f"This is not a readable {cls.__name__.lower()}: {error}") from error
        if not isinstance(value, cls):
            raise DetectorError(f"This is not a {cls.__name__.lower()}.")
        return value


class Deferred:
    """A number that is worked out when first read. It is stored, and sent to workers, as that number."""

    def __init__(self, work: Callable[[], float]) -> None:
        self._value: Callable[[], float] | float = work

    def __float__(self) -> float:
        if callable(value := self._value):
            value = self._value = value()
        return value

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        return float, (float(self),)


def _encode(value: Any) -> Any:
    match value:
        case Deferred():
            return _encode(float(value))
        case np.generic():
            return _encode(value.item())
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | str() | int() | float():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            return {"array": b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": value.shape}
        case Stored():
            return _encode_object(value)
        case tuple() | list():
            return [_encode(item) for item in value]
        case Mapping():
            return {"mapping": [[_encode(key), _encode(item)] for key, item in value.items()]}
        case timedelta():
            return {"microseconds": value // timedelta(microseconds=1)}
    if isinstance(value, pa.Table):
        return _encode_table(value)
    raise DetectorError(f"A {type(value).__name__} cannot be stored as data.")


def _encode_object(value: Any) -> Any:
    if value.stored_tag is None:
        raise DetectorError(f"A {type(value).__name__} has no tag, so it cannot be stored.")
    return {
        "tag": value.stored_tag,
        "fields": {field.name: _encode(getattr(value, field.name)) for field in fields(value)},
    }


def _encode_table(table: pa.Table) -> Any:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return {"table": b64encode(sink.getvalue()).decode()}


def _decode(value: Any) -> Any:
    match value:
        case list():
            return tuple(_decode(item) for item in value)
        case {"array": data, "dtype": dtype, "shape": shape}:
            return np.frombuffer(b64decode(data), dtype).reshape(shape)
        case {"tag": tag, "fields": items}:
            return _stored_class(tag)(**{key: _decode(item) for key, item in items.items()}).current()
        case {"mapping": pairs}:
            return dict(_decode(pairs))
        case {"float": text}:
            return float(text)
        case {"microseconds": count}:
            return timedelta(microseconds=count)
        case {"table": data}:
            return pa.ipc.open_stream(b64decode(data)).read_all()
    return value


def _stored_class(tag: str) -> type[Stored]:
    """Importing a kind registers its classes. The tag is only ever looked up: it never says what to import."""
    for kind in (*KINDS, "custom"):
        if tag in _CLASSES:
            break
        import_kind(kind)
    if tag not in _CLASSES:
        raise ValueError(f"{tag!r} is not a stored class")
    return _CLASSES[tag]
