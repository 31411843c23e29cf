"""Results under a name and a version, which always mean the same."""

import contextlib
import hashlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from hasrun import _agent, _codecs, _hooks, _step
from hasrun._client import Entry, Ref
from hasrun._codecs import Codec, Saved
from hasrun._errors import Error
from hasrun._options import Options
from hasrun.marin._canonical import canonical_json, differences
from hasrun.marin._disk_cache import CachedOverBuckets
from hasrun.marin._storage import client

C = TypeVar("C")
T = TypeVar("T")

_CONFIG = "config.json"
_MOST_LINES = 20


class FingerprintMismatchError(Exception):
    """A name and version stand for something else. Marin's class of this name catches it too."""


def _mismatch(name: str, what: str, lines: Iterator[str]) -> Exception:
    shown = list(itertools.islice(lines, _MOST_LINES))
    shown += [f"and {more} more"] if (more := sum(1 for _ in lines)) else []
    message = "\n  ".join([f"{name} was made {what}; give it a new version", *shown])
    if marin := sys.modules.get("marin.execution.artifact"):
        bases = (FingerprintMismatchError, marin.FingerprintMismatchError)
        return type(FingerprintMismatchError.__name__, bases, {})(message)  # type: ignore[no-any-return]
    return FingerprintMismatchError(message)


def _is_mutable(name: str) -> bool:
    if "@" not in name:
        raise ValueError(f"{name!r} needs a version, as in {name}@2027.01.02")
    return name.endswith(("@dev", "-dev"))


def _bound_entry(name: str) -> Entry | None:
    (ref,) = client.get_refs([name])
    return client.lookup(ref.fingerprint) if ref and ref.fingerprint else None


def _check_config(name: str, entry: Entry, payload: str) -> None:
    if _CONFIG not in entry.outputs:
        raise _mismatch(name, "by something that has no config", iter(()))
    recorded = client.read(entry.outputs[_CONFIG]).decode()
    if recorded != payload:
        lines = differences(json.loads(recorded), json.loads(payload))
        raise _mismatch(name, "from another config", lines)


def pin_config(name: str, payload: str) -> None:
    """Binds a name to a config, or raises if anyone has bound it to another."""
    if _is_mutable(name):
        return
    if not (entry := _bound_entry(name)):
        recipe = [("config", "", hashlib.sha256(payload.encode()).hexdigest())]
        stored = client.store(recipe, values={_CONFIG: payload.encode()}, label=name)
        client.set_refs([Ref(name, stored.fingerprint)])
        entry = _bound_entry(name) or stored
    _check_config(name, entry, payload)


class _WithConfig(Codec):
    needs_entry = True

    def __init__(self, payload: str) -> None:
        self._payload = payload

    def identity(self) -> object:
        return self._payload.encode()

    @contextlib.contextmanager
    def save(self, result: Any) -> Iterator[Saved]:
        with super().save(result) as saved, tempfile.TemporaryDirectory() as directory:
            saved.files[_CONFIG] = os.path.join(directory, _CONFIG)
            with open(saved.files[_CONFIG], "w") as file:
                file.write(self._payload)
            yield saved


def artifact(name: str, build: Callable[[C], T], config: C, **options: Any) -> T:
    """`build(config)`, from the cache if it is there, and kept for good as NAME@VERSION.

    Raises FingerprintMismatchError, and builds nothing, if that name was made from another
    config, or by other code or inputs. A `dev` version follows whatever was built last.
    """
    mutable, payload = _is_mutable(name), canonical_json(config)
    settings = Options(**{"network": True, "label": name, **options})
    cached = CachedOverBuckets(build, settings, _WithConfig(payload))
    outer = _hooks.enclosing()
    with _hooks.unobserved():
        if bound := None if mutable else _bound_entry(name):
            _check_config(name, bound, payload)
            why = cached.explain(config)
            if not (why.hit and why.entry and why.entry.fingerprint == bound.fingerprint):
                raise _mismatch(name, "by other code or from other inputs", iter(why.differences))
        step = cached.step(_agent.current(), (config,), {}, outer)
        result = step.look()
    if result is _step.MISS:
        result = cached.compute(step, (config,), {})
    if step.entry and not bound:
        with _hooks.unobserved():
            (ref,) = client.set_refs([Ref(name, step.entry["fingerprint"])], replace=mutable)
            if ref.fingerprint != step.entry["fingerprint"]:
                if winner := _bound_entry(name):
                    _check_config(name, winner, payload)
                raise _mismatch(name, f"in another way by {ref.user}", iter(()))
    return result  # type: ignore[no-any-return]


def load_artifact(name: str) -> Any:
    """What `artifact` made under NAME@VERSION, whatever code is here now."""
    entry = _bound_entry(name)
    if not entry or entry.stdout.endswith("/0"):
        raise Error(f"no artifact is stored as {name}", "not_found")
    with _hooks.unobserved():
        agent = _agent.current()
        return Codec().load(_codecs.read_large(agent, entry.stdout), {}, agent)
