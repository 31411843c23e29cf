"""Turns a function, and all of the project that it reaches, into the fields of a recipe."""

import dataclasses
import enum
import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Collection, Sequence
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from hasrun import _origins, _surroundings
from hasrun._bytecode import Summary, summarize
from hasrun._errors import FingerprintError
from hasrun._values import Values, word

Field = tuple[str, str, str]

_SHOWN = frozenset({float, bool, type(None)})
_PLAIN = (str, int, float, tuple, type(None))
_METHODS = (FunctionType, staticmethod, classmethod, property, functools.cached_property)
_DATA = frozenset({list, tuple, dict, set, frozenset, bytes})
# What a class gets from its place in a file, or from having been pickled.
_INCIDENTAL = {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "__annotate_func__"}
_MODULE_MACHINERY = {
    f"__{name}__"
    for name in (
        "name",
        "doc",
        "package",
        "loader",
        "spec",
        "file",
        "cached",
        "builtins",
        "path",
        "annotations",
        "annotate",
        "conditional_annotations",
        "warningregistry",
    )
}
_MEMOISED = type(functools.cache(len))
_MISSING = object()


class Key(Values):
    """Each function, class and global has a field of its own, so that a miss can name it.

    Elsewhere it appears by that field's name, which also ends cycles. Nothing is remembered
    from one call to the next except bytecode, since a notebook may rebind any name.
    """

    def __init__(self, roots: Sequence[tuple[str, str]], ignored: Collection[str] = ()) -> None:
        super().__init__(roots)
        self.fields: list[Field] = []
        self.libraries: set[_origins.Library] = set()
        # The project's functions under functools.cache, which may hide what they read.
        self.memoised: list[Any] = []
        self.ignored = ignored
        # Those of `_surroundings.NAMES` that the project's code has.
        self.telling_names: set[str] = set()
        self._labels: dict[object, tuple[object, bytes]] = {}
        self._names: dict[tuple[str, str], int] = {}
        self._waiting: list[tuple[str, str, Any]] = []

    def branch(self) -> "Key":
        """For the fields that one call adds to these."""
        key = Key(self.roots, self.ignored)
        key.libraries = self.libraries.copy()
        key._labels = self._labels.copy()
        key._names = self._names.copy()
        return key

    def reaches(self, definition: object) -> bool:
        return id(definition) in self._labels

    def add(self, kind: str, name: str, value: object) -> None:
        """Numbers are shown as they are, for explanations. Text may be private."""
        if type(value) in _SHOWN or (type(value) is int and value.bit_length() < 128):
            self.fields.append((kind, name, repr(value)))
            return
        self._waiting.append((kind, name, value))
        self._drain()

    def add_root(self, function: object) -> None:
        """Adds the function that is called."""
        if type(function) is FunctionType and not _origins.library_of(function.__globals__):
            # Its field needs no other to point at it: no other function has that name.
            self._label(id(function), "code", function.__qualname__, function)
            self._drain()
        else:
            self.add("callable", "", function)

    def _drain(self) -> None:
        while self._waiting:
            kind, name, value = self._waiting.pop()
            paths = len(self.paths)
            try:
                self.fields.append((kind, name, self._describe(kind, value)))
            except (FingerprintError, RecursionError) as error:
                raise _explained(kind, name, error) from None
            if kind != "parameter":
                # A constant such as DATA = Path("/data") is seldom meant as a whole.
                self.strings += self.paths[paths:]
                del self.paths[paths:]

    def _describe(self, kind: str, value: Any) -> str:
        if kind == "code":
            return hashlib.sha256(self._function(value)).hexdigest()
        if kind == "class":
            return self.digest(self._class(value))
        if kind == "module":
            return hashlib.sha256(self._namespace(vars(value))).hexdigest()
        return repr(value) if type(value) in _SHOWN else self.digest(value)

    def _label(self, identity: object, kind: str, name: str, value: object) -> bytes:
        if known := self._labels.get(identity):
            return known[1]
        count = self._names[kind, name] = self._names.get((kind, name), 0) + 1
        unique = name if count == 1 else f"{name}#{count}"
        label = b"@" + word(kind) + word(unique)
        self._labels[identity] = (value, label)
        if kind != "sentinel":
            self._waiting.append((kind, unique, value))
        return label

    def _use(self, library: _origins.Library, name: str) -> bytes:
        if library.site and library not in self.libraries:
            self.libraries.add(library)
            self.fields += [("package", *pair) for pair in _origins.versions(library)]
        package = name.partition(".")[0]
        if (read := _surroundings.SETTINGS.get(package)) and (settings := read()):
            self.fields.append(("settings", package, hashlib.sha256(settings.encode()).hexdigest()))
        return b"=" + word(name)

    def encode_definition(self, value: Any) -> bytes | None:
        kind = type(value)
        if kind in _DATA:
            return None
        if kind is FunctionType:
            library = _origins.library_of(value.__globals__)
            if library and _is_exported(value):
                return self._use(library, f"{value.__module__}.{value.__qualname__}")
            return self._label(id(value), "code", value.__qualname__, value)
        if isinstance(value, type):
            library = _origins.library_named(value.__module__)
            if library and (
                value.__flags__ & _COMPILED != _MADE_AT_RUN_TIME or _is_exported(value)
            ):
                return self._use(library, f"{value.__module__}.{value.__qualname__}")
            return self._label(id(value), "class", value.__qualname__, value)
        if isinstance(value, ModuleType):
            if library := _origins.library_of(vars(value)):
                return self._use(library, value.__name__)
            return self._label(id(value), "module", value.__name__, value)
        if kind is object:
            return self._label(id(value), "sentinel", "", value)
        parts = self._callable_parts(value, kind)
        return None if parts is None else b"&" + self.encode(kind) + self.encode(parts)

    def _callable_parts(self, value: Any, kind: type) -> tuple[object, ...] | None:
        if kind is MethodType:
            return (value.__func__, value.__self__)
        if kind is BuiltinFunctionType:
            return (word(value.__qualname__), value.__self__)
        if kind is property:
            return (value.fget, value.fset, value.fdel)
        if kind is functools.cached_property:
            return (value.func,)
        if kind is staticmethod or kind is classmethod:
            return (value.__func__,)
        if not callable(value) or not _origins.library_named(kind.__module__):
            return None
        # A library's wrapper, such as a compiler's, keeps a cache beside its settings.
        attributes = getattr(value, "__dict__", {})
        if isinstance(value, functools.partial) or "__wrapped__" not in attributes:
            return None
        if kind is _MEMOISED and not _origins.library_named(attributes.get("__module__")):
            self.memoised.append(value)
        settings = [
            (word(name), setting)
            for name, setting in sorted(attributes.items())
            if not name.startswith("_") and isinstance(setting, _PLAIN)
        ]
        return (attributes["__wrapped__"], settings)

    def _function(self, function: FunctionType) -> bytes:
        summary, namespace = summarize(function.__code__), function.__globals__
        library = _origins.library_of(namespace)
        parts = [summary.digest.encode(), self.encode(function.__defaults__)]
        if function.__kwdefaults__:
            parts.append(b"keywords" + self.encode(function.__kwdefaults__))
        if library and namespace["__name__"] == "functools" and hasattr(function, "registry"):
            return self.encode(function.registry)  # Of singledispatch.
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            try:
                value = None if name in self.ignored else cell.cell_contents
            except ValueError:
                parts.append(b"-")
            else:
                parts.append(self._label(id(cell), "variable in a closure", name, value))
        if library:
            return b"".join([*parts, self._use(library, namespace["__name__"])])
        parts += map(self.encode, summary.strings)
        parts += [self._chain(namespace, chain) for chain in summary.chains]
        parts += [self._import(namespace, *statement) for statement in summary.imports]
        if not summary.attributes.isdisjoint(_surroundings.NAMES):
            self.telling_names |= summary.attributes & _surroundings.NAMES
            if "clock" not in self.ignored and _surroundings.asks_the_date(summary, namespace):
                self.fields.append(("date", "", _surroundings.date()))
        if function.__dict__:
            parts.append(b"attributes" + self.encode(function.__dict__))
        return b"".join([*parts, self._by_reflection(function, summary)])

    def _by_reflection(self, function: FunctionType, summary: Summary) -> bytes:
        """What code can get at without naming it."""
        if summary.attributes.isdisjoint(_REFLECTIVE):
            return b""
        names = summary.attributes
        parts: list[object] = [function.__doc__ if "__doc__" in names else None]
        if names & {"argv", "parse_args", "parse_known_args"}:
            parts.append(sys.argv[1:])
        if {("globals",), ("eval",), ("exec",)} & set(summary.chains):
            parts.append(self._namespace(function.__globals__))
        if ("sys", "stdin") in (chain[:2] for chain in summary.chains):
            raise FingerprintError("it reads standard input")
        return self.encode(parts)

    def _chain(self, namespace: dict[str, Any], chain: Sequence[str]) -> bytes:
        """Of a module, only the attribute that is used counts."""
        name, rest = chain[0], chain[1:]
        value = namespace.get(name, _MISSING)
        if value is _MISSING or name in self.ignored:
            return b"-"
        if name == "__file__" and str(value).endswith(".py"):
            self.sources.add(value)
        if isinstance(value, ModuleType):
            own = vars(value)
            if rest and rest[0] in own and not _origins.library_of(own):
                return self._chain(own, rest)
            return self.encode(value)
        if type(value) is FunctionType or isinstance(value, type):
            return self.encode(value)
        return self._label((id(namespace), name), "global", name, value)

    def _namespace(self, namespace: dict[str, Any]) -> bytes:
        names = sorted(name for name in namespace if name not in _MODULE_MACHINERY)
        compiled = str(namespace.get("__file__")).endswith(".so")
        # A compiled module of the project's counts by its file.
        names = ["__file__"] if compiled else names
        return b"".join(word(name) + self._chain(namespace, [name]) for name in names)

    def _import(
        self, namespace: dict[str, Any], level: int, name: str, names: Sequence[str]
    ) -> bytes:
        """A module of the project's is imported now, as the function would. A library isn't."""
        if level == 0 and (library := _origins.library_named(name.partition(".")[0])):
            return self._use(library, name)
        try:
            package = namespace.get("__package__")
            full_name = importlib.util.resolve_name("." * level + name, package)
            top = importlib.__import__(full_name, fromlist=names)
        except Exception as error:
            return b"!" + word(type(error).__name__)
        if names:
            return b"".join(self._chain(vars(top), [name]) for name in names)
        return self.encode_all([top, sys.modules[full_name]])

    def _class(self, cls: Any) -> list[object]:
        # A stored instance names its class by module.
        parts: list[object] = [cls.__module__.replace("__mp_", "__").encode(), cls.__bases__]
        parts.append(type(cls))
        if issubclass(cls, enum.Enum):
            parts.append([(word(name), member.value) for name, member in cls.__members__.items()])
        if dataclasses.is_dataclass(cls):
            parts.append([(word(f.name), dict(f.metadata)) for f in dataclasses.fields(cls)])
        for name, value in list(vars(cls).items()):
            if name in _INCIDENTAL or name in self.ignored or _is_slot(value):
                continue
            machinery = name == "_abc_impl" or (name.startswith("_") and name.endswith("_"))
            declares_fields = name in ("__pydantic_fields__", "__annotations__") and value
            if not machinery or declares_fields or isinstance(value, (*_METHODS, *_PLAIN)):
                parts.append((word(name), value))
        return parts


# Of a type's flags: it is on the heap, and it is immutable.
_MADE_AT_RUN_TIME = 1 << 9
_COMPILED = _MADE_AT_RUN_TIME | 1 << 8
_REFLECTIVE = frozenset(
    {"__doc__", "argv", "parse_args", "parse_known_args", "globals", "eval", "exec", "stdin"}
)


def _is_slot(value: object) -> bool:
    return type(value).__name__ in ("member_descriptor", "getset_descriptor")


def _is_exported(definition: Any) -> bool:
    """Whether its name says all: it isn't a closure, or a class made for the project."""
    if not isinstance(definition.__module__, str):
        return isinstance(definition, type)
    module = sys.modules.get(definition.__module__)
    if module is None or not _origins.library_of(vars(module)):
        return False
    # A class that is made by a call gets the module of its maker or of its metaclass.
    by_call = module.__name__.partition(".")[0] in ("types", "abc", "pydantic")
    if isinstance(definition, type) and "<locals>" not in definition.__qualname__ and not by_call:
        return True
    found: object = module
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found) is definition


def _explained(kind: str, name: str, error: Exception) -> FingerprintError:
    why = "it is nested too deeply" if isinstance(error, RecursionError) else error
    name = name.partition("#")[0]
    subject = {"parameter": "argument", "code": "function"}.get(kind, kind)
    remedy = "describe its type with hasrun.register"
    if kind not in ("code", "class", "module"):
        remedy += f", or add ignore=[{name!r}] if the result doesn't depend on it"
    return FingerprintError(f"can't fingerprint the {subject} {name!r}: {why}; {remedy}")
