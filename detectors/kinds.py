"""Building a detector from its kind and settings, and loading a model."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from datetime import timedelta
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from oddlot.detectors.core.base import Detector, Model
from oddlot.detectors.core.registry import KINDS, import_kind
from oddlot.detectors.errors import SettingError, suggestion


def detector_class(kind: str) -> type[Detector]:
    if ":" in kind:
        from oddlot.detectors.custom import custom_class

        return custom_class(kind)
    if kind not in KINDS:
        raise SettingError("kind", f"{kind!r} is not a kind of detector. {suggestion(kind, KINDS)}")
    found: type[Detector] = getattr(import_kind(kind), KINDS[kind])
    return found


def build_detector(
    kind: str,
    options: Mapping[str, Any],
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    transform: str | Mapping[str, str] = "auto",
    segment: Sequence[str] = (),
    context: Sequence[str] = (),
    trailing: timedelta | None = None,
    time: str | None = None,
    timezone: str = "UTC",
) -> Detector:
    """A detector as a monitor uses it: unless the option `trim` is false, it trims unlabelled outliers."""
    found = detector_class(kind)
    _check_options(kind, found, options)
    return found(
        **{"trim": True, **options},
        features=features,
        ignore=ignore,
        transform=transform,
        segment=segment,
        context=context,
        trailing=trailing,
        time=time,
        timezone=timezone,
    )


def load_model(text: str) -> Model:
    """The inverse of `Model.dump`."""
    return Model.load(text)


def _check_options(kind: str, found: type[Detector], options: Mapping[str, Any]) -> None:
    shared = {field.name for field in fields(Detector)} - {"trim"}
    own = {field.name: field for field in fields(found) if field.name not in shared}
    hints = get_type_hints(found)
    for key, value in options.items():
        if key not in own:
            raise SettingError(key, f"{kind} has no option {key!r}. {suggestion(key, own)}")
        if not _fits(value, hints[key]):
            raise SettingError(key, f"{key} must be {_describe(hints[key])}, not {value!r}.")
    for key, field in own.items():
        if key not in options and field.default is MISSING and field.default_factory is MISSING:
            raise SettingError(key, f"{kind} needs the option {key!r}.")


def _fits(value: Any, hint: Any) -> bool:
    """Checks plain values; a detector checks anything richer itself."""
    if get_origin(hint) in (Union, UnionType):
        return any(_fits(value, choice) for choice in get_args(hint))
    if get_origin(hint) is Literal:
        return value in get_args(hint)
    if hint is float:
        return type(value) in (int, float)
    return type(value) is hint if hint in (int, bool, str, type(None)) else True


def _describe(hint: Any) -> str:
    names = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "empty"}
    return names.get(hint) or " or ".join(map(_describe, get_args(hint))) or repr(hint)
