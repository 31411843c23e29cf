"""Fingerprints of data. Equal bytes mean values that no function can tell apart."""

import abc
import copyreg
import enum
import glob
import hashlib
import marshal
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from types import MappingProxyType
from typing import Any, TypeVar

from hasrun import _arrays
from hasrun._errors import FingerprintError

T = TypeVar("T")

_NUMBERS = frozenset({int, float, bool, complex, type(None)})
_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
# After this version, marshal's output depends on reference counts.
_STABLE_MARSHAL = 2
_LONGEST_PATH = 4096
# Records come by the million, and lists of their keys and values would cost more than they save.
_SMALL_DICT = 32
# With this many strings, listing the directory is quicker than asking for each.
_MANY_STRINGS = 500
_QUOTED_NAME = re.compile(r"""['"]([^'"\s]+\.\w+)['"]""")
_GLOB = re.compile(r"[^\s*]*[^\s*/]/\S*\*\S*")

_registered: dict[type, Callable[[Any], object]] = {}


def register(kind: type[T], describe: Callable[[T], object]) -> None:
    """Fingerprints values of `kind` and its subclasses by what `describe` returns for them."""
    _registered[kind] = describe


class Values(abc.ABC):
    """Encodes values, and gathers the text in them that may name files."""

    def __init__(self, roots: Sequence[tuple[str, str]]) -> None:
        # Directories that differ from one user to the next, each with the name that all share.
        self.roots = roots
        self._root_paths = tuple(path for path, _ in roots)
        self.strings: list[str] = []
        self.paths: list[str] = []
        # Strings that name code, which has a key of its own.
        self.sources: set[str] = set()
        # Stand-ins for types, as with `register`, for this key alone.
        self.substitutes: dict[type, Callable[[Any], object]] = {}
        self._open: dict[int, int] = {}
        self._cycles = 0
        self._known: dict[int, tuple[object, bytes]] = {}

    @abc.abstractmethod
    def encode_definition(self, value: Any) -> bytes | None:
        """For functions, classes, modules and the like; None for data."""

    def digest(self, value: object) -> str:
        return hashlib.sha256(self.encode(value)).hexdigest()

    def encode(self, value: Any) -> bytes:
        """No encoding is the start of another, so they can be joined."""
        kind = type(value)
        if kind is str:
            self.strings.append(value)
            return self._text(value)
        if kind in _NUMBERS:
            return marshal.dumps(value, _STABLE_MARSHAL)
        if kind is tuple and not value:
            return b")"
        if known := self._known.get(id(value)):
            return known[1]
        if id(value) in self._open:
            self._cycles += 1
            return b"^%d;" % (len(self._open) - self._open[id(value)])
        if definition := self.encode_definition(value):
            return definition
        cycles = self._cycles
        self._open[id(value)] = len(self._open)
        try:
            encoded = b"#" + hashlib.sha256(self._compound(value, kind)).digest()
        finally:
            del self._open[id(value)]
        if cycles == self._cycles:
            self._known[id(value)] = (value, encoded)
        return encoded

    def encode_all(self, values: Iterable[object]) -> bytes:
        return b"".join(map(self.encode, values))

    def _text(self, text: str) -> bytes:
        if text.startswith(self._root_paths):
            for path, name in self.roots:
                if text.startswith(path) and text[len(path) : len(path) + 1] in ("", "/"):
                    return b"/" + word(name) + word(text[len(path) :])
        return word("__main__" if text == "__mp_main__" else text)

    def _compound(self, value: Any, kind: type) -> bytes:
        if kind is list or kind is tuple:
            if len(value) > 8 and _NUMBERS.issuperset(map(type, value)):
                return b"numbers" + marshal.dumps(value, _STABLE_MARSHAL)
            return kind.__name__.encode() + self.encode_all(value)
        if kind is dict:
            # The order counts: it becomes that of a table's columns, for one.
            if len(value) <= _SMALL_DICT:
                return b"record" + self.encode_all(value) + self.encode_all(value.values())
            return b"dict" + self.encode(list(value)) + self.encode(list(value.values()))
        if kind is bytes or kind is bytearray:
            return kind.__name__.encode() + _arrays.digest_of_buffer(memoryview(value))
        if kind is set or kind is frozenset:
            return kind.__name__.encode() + b"".join(sorted(map(self.encode, value)))
        return b"object" + self.encode(kind) + self.encode(self._parts(value, kind))

    def _parts(self, value: Any, kind: type) -> object:
        """Plainer values that, with its type, say all there is to say of an object."""
        for base in kind.__mro__:
            if describe := self.substitutes.get(base) or _registered.get(base):
                return describe(value)
        if isinstance(value, PurePath):
            self.paths.append(str(value))
            return self._text(str(value))
        if isinstance(value, enum.Enum):
            return (value._name_, value._value_)
        if isinstance(value, set | frozenset):
            return (set(value), getattr(value, "__dict__", None))
        if isinstance(value, memoryview):
            return (value.format, value.shape, value.tobytes())
        if kind is MappingProxyType:
            return dict(value)
        if kind in _DICT_VIEWS:
            return list(value)
        if _is_scenery(value, kind):
            return None
        if (parts := _arrays.parts_of(value)) is not None:
            return parts
        return _pickled_parts(value, kind)

    def mentions(self) -> list[str]:
        """The strings so far that name something on disk, or hold a name in quotes."""
        if not self.strings:
            return []
        texts = dict.fromkeys(self.strings)
        here = {"", ".", "..", "~", *os.listdir()} if len(texts) > _MANY_STRINGS else None
        found = []
        for text in texts.keys() - self.sources if self.sources else texts:
            names = _QUOTED_NAME.findall(text) if "'" in text or '"' in text else ()
            for name in (text.removeprefix("file://"), *names):
                if len(name) > _LONGEST_PATH or (here and name.partition("/")[0] not in here):
                    continue
                path = os.path.expanduser(name) if name.startswith("~/") else name
                try:
                    if os.access(path, os.F_OK):
                        found.append(path)
                    elif "*" in path and _GLOB.fullmatch(path):
                        found += sorted(glob.glob(path, recursive=True))
                except ValueError:
                    continue  # It has a NUL, or can't be a file's name in this locale.
        return found


def word(text: str) -> bytes:
    """Text that is taken as it is, and never for a path."""
    data = text.encode("utf-8", "surrogatepass")
    return b"'%d:%b" % (len(data), data)


def _is_scenery(value: object, kind: type) -> bool:
    """Whether this is a thing that functions use, but that no result depends on."""
    return (
        value is sys.stdout
        or value is sys.stderr
        # Reading a variable is observed.
        or value is os.environ
        # SciPy's distributions hold NumPy's global generator.
        or value is getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
        or (kind.__module__ == "_thread" and kind.__name__ in ("lock", "RLock"))
        or (kind.__module__ == "logging" and kind.__name__.endswith("Logger"))
    )


def _pickled_parts(value: Any, kind: type) -> object:
    """The state that pickle would rebuild the object from, which must be all of it."""
    try:
        reduce: Any = copyreg.dispatch_table.get(kind)
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception as error:
        raise FingerprintError(
            f"it holds a {kind.__module__}.{kind.__qualname__}, which can't be pickled ({error})"
        ) from None
    if isinstance(parts, str):
        return (word(getattr(value, "__module__", None) or ""), word(parts))
    make, arguments, state, items, pairs = (*parts, None, None, None)[:5]
    return (make, arguments, state, list(items or ()), list(pairs or ()))
