"""The global generators of `random` and NumPy, which a function uses without being given them.

A function that seeds one before it draws gives the same result to everyone, and a hit leaves the
generator as the run did. The result of any other draw depends on a state that no key covers.
"""

import importlib
import json
import struct
import sys
from collections.abc import Mapping
from typing import Any

# Each module's functions that seed its generator and set its state.
MODULES = {"random": ("seed", "setstate"), "numpy.random": ("seed", "set_state")}
_MARK = b"hasrun generator"
_SIZE = struct.Struct("<Q")
# Arrays in the value that follows stay aligned.
_ALIGNMENT = 64


def loaded() -> list[str]:
    return [name for name, (_, last) in MODULES.items() if hasattr(sys.modules.get(name), last)]


def _state(name: str) -> str:
    module = sys.modules[name]
    state = module.getstate() if name == "random" else module.get_state(legacy=False)
    return json.dumps(state, default=lambda array: array.tolist())


class Draws:
    """What one call does to the generators. Each method comes before the deed."""

    def __init__(self) -> None:
        importlib.import_module("random")
        self._before = {name: _state(name) for name in loaded()}
        self._seeded: set[str] = set()
        self._unseeded: set[str] = set()

    def meet(self, name: str) -> None:
        """For a module that the call itself has imported."""
        self._before.setdefault(name, _state(name))

    def seed(self, name: str, seed: object) -> None:
        self.set_state(name)
        if seed is not None:
            self._seeded.add(name)

    def set_state(self, name: str) -> None:
        """Harmless if that puts back the state that the call began with."""
        if name not in self._seeded and _state(name) != self._before.get(name):
            self._unseeded.add(name)
        self._seeded.discard(name)

    def conclude(self) -> tuple[str, bytes]:
        """Why the result can't be stored, or else what goes before its value."""
        left = {name: _state(name) for name in self._seeded}
        for name in loaded():
            self.set_state(name)
        if self._unseeded:
            name = min(self._unseeded)
            return (
                f"it draws from the global generator of {name} without seeding it; pass it a seed, "
                "or add ignore=['random'] if any draw will do"
            ), b""
        return "", _encode(left) if left else b""


def _encode(states: Mapping[str, str]) -> bytes:
    text = json.dumps(states, sort_keys=True).encode()
    text += b" " * (-(len(_MARK) + _SIZE.size + len(text)) % _ALIGNMENT)
    return _MARK + _SIZE.pack(len(text)) + text


def split(value: memoryview) -> tuple[dict[str, str], memoryview]:
    """The states that a run left, and its result."""
    if value[: len(_MARK)] != _MARK:
        return {}, value
    start = len(_MARK) + _SIZE.size
    end = start + _SIZE.unpack_from(value, len(_MARK))[0]
    states = json.loads(bytes(value[start:end]))
    return {name: states[name] for name in MODULES if name in states}, value[end:]


def restore(name: str, text: str) -> None:
    state: Any = json.loads(text)
    if name == "random":
        state = (state[0], tuple(state[1]), state[2])
    getattr(sys.modules[name], MODULES[name][1])(state)
