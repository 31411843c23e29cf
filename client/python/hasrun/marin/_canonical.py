"""Marin's JSON form of a config, byte for byte. Needs neither Marin nor JAX."""

import dataclasses
import enum
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from hasrun._errors import warn

_converters: dict[type, Callable[[Any], object]] = {}
_strict: bool | None = None


def register_fingerprint(tp: type, encode: Callable[[Any], object]) -> None:
    """Gives values of `tp` and its subclasses the JSON form of what `encode` returns."""
    _converters[tp] = encode


def set_strict(enabled: bool) -> None:
    """Makes an unknown type a TypeError. This wins over MARIN_FINGERPRINT_STRICT."""
    global _strict
    _strict = enabled


def canonical_json(config: object, *, strict: bool | None = None) -> str:
    if strict is None:
        variable = os.environ.get("MARIN_FINGERPRINT_STRICT", "").lower()
        strict = variable in ("1", "true", "yes") if _strict is None else _strict
    return json.dumps(config, sort_keys=True, default=lambda value: _plainer(value, strict))


def fingerprint_hash(payload: str) -> str:
    """Marin's 32-bit name for a config. hasrun never keys on it."""
    return hashlib.md5(payload.encode(), usedforsecurity=False).hexdigest()[:8]


def _plainer(value: Any, strict: bool) -> object:
    if isinstance(value, type):
        name = _dtype_name(value)
        return {"__dtype__": name} if name else {"__type__": _full_name(value)}
    if dataclasses.is_dataclass(value):
        fields = [field for field in dataclasses.fields(value) if not _is_omitted(value, field)]
        return {field.name: getattr(value, field.name) for field in fields}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, timedelta):
        return {unit: getattr(value, unit) for unit in ("days", "seconds", "microseconds")}
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, set | frozenset):
        return {"__set__": sorted(value, key=lambda member: canonical_json(member, strict=strict))}
    if numpy := sys.modules.get("numpy"):
        if isinstance(value, numpy.dtype):
            return {"__dtype__": value.name}
        if isinstance(value, numpy.generic):
            return value.item()
        if isinstance(value, (numpy.ndarray, getattr(sys.modules.get("jax"), "Array", ()))):
            array = numpy.asarray(value)
            return {"__array__": array.tolist(), "dtype": array.dtype.name, "shape": array.shape}
    return _unknown(value, strict)


def _unknown(value: object, strict: bool) -> object:
    for base in type(value).__mro__:
        if base in _converters:
            return _converters[base](value)
    name = _full_name(type(value))
    advice = f"a {name} has no canonical JSON; give it one with register_fingerprint"
    if strict:
        raise TypeError(advice)
    warn(advice)
    detail = {"vars": vars(value)} if hasattr(value, "__dict__") else {"str": repr(value)}
    return {"__repr__": name, **detail}


def _is_omitted(owner: object, field: "dataclasses.Field[Any]") -> bool:
    if not field.metadata.get("fingerprint_omit_default"):
        return False
    make = field.default_factory
    default = field.default if make is dataclasses.MISSING else make()
    return bool(getattr(owner, field.name) == default)


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


_BUILT_IN_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def _dtype_name(kind: type) -> str | None:
    if not (numpy := sys.modules.get("numpy")):
        return _BUILT_IN_DTYPES.get(kind)
    try:
        dtype = numpy.dtype(kind)
    except TypeError:
        return None
    # "V" is the kind of bfloat16 and the 8-bit floats.
    return str(dtype.name) if dtype.kind in "biufcV" else None


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """A line for each field in which two parsed configs differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted(old.keys() | new.keys()):
            below = f"{path}.{name}" if path else name
            if name in old and name in new:
                yield from differences(old[name], new[name], below)
            elif name in old:
                yield f"{below}: was {json.dumps(old[name])}, and is gone"
            else:
                yield f"{below}: is new, {json.dumps(new[name])}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif json.dumps(old) != json.dumps(new):
        yield f"{path or 'config'}: {json.dumps(old)[:200]} -> {json.dumps(new)[:200]}"
