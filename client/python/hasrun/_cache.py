"""The decorator."""

import functools
import inspect
import locale
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from hasrun import _agent, _hooks, _step
from hasrun._agent import Agent, Json
from hasrun._client import Entry
from hasrun._codecs import Codec, Serializer, SerializerCodec
from hasrun._errors import Error
from hasrun._key import Field, Key
from hasrun._options import Options, Paths
from hasrun._step import MISS, Step
from hasrun._values import register

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")

# `open` decodes by the locale.
_PYTHON = " ".join(
    [
        sys.implementation.name,
        sys.version.split()[0],
        os.uname().machine,
        locale.getpreferredencoding(False).lower(),
    ]
)
_BATCH = 5000


@dataclass(frozen=True)
class Explanation:
    """Why a call would hit or miss. `entry` is the hit, or else the nearest earlier run."""

    hit: bool
    reason: str
    differences: Sequence[str] = ()
    entry: Entry | None = None

    def __str__(self) -> str:
        if self.hit:
            return "hit"
        return "\n  ".join([f"miss: {self.reason}", *self.differences])


class CachedFunction(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def has(self, *args: P.args, **kwargs: P.kwargs) -> bool:
        """Whether this call would hit. Runs and downloads nothing."""

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """How this call differs from the nearest one that is stored."""

    def refresh(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the function, and replaces the stored result for everyone."""

    def map(self, *iterables: Iterable[Any], **kwargs: Any) -> Any:
        """Like list(map(f, ...)) with `kwargs` for every call, in one lookup for the hits."""

    def __get__(self, instance: object, owner: type | None = None) -> "CachedFunction[..., R]": ...


def new_key(
    agent: Agent, name: str, options: Options, roots: Sequence[tuple[str, str]] = ()
) -> Key:
    key = Key([*roots, *((root, ".") for root in agent.workspace)], options.ignore)
    key.fields += [("function", "", name), ("python", "", _PYTHON)]
    if options.ignore or options.runs:
        key.fields.append(("promise", "", options.promises()))
    return key


def request_for(key: Key, declared: Json) -> Json:
    request = declared | {"recipe": key.fields}
    if mentions := key.mentions():
        request["mentions"] = mentions
    if key.paths:
        request["paths"] = [path for path in key.paths if "\0" not in path]
    return request


class Cached:
    """All that the decorated function does."""

    def __init__(self, function: Callable[..., Any], options: Options, codec: Codec) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} is a generator, so it has no result to store")
        self.function = function
        self.options = options
        self.codec = codec
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self.may_change_arguments = False
        self._common = options.request(self.name)
        self._read_signature()

    def _read_signature(self) -> None:
        self._source = self._signature_source()
        self._signature = inspect.signature(self.function)
        parameters = self._signature.parameters.values()
        plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        # An ignored argument says nothing of a global that has the same name.
        self._ignored_globals = set(self.options.ignore) - self._signature.parameters.keys()
        self._wrapped = hasattr(self.function, "__wrapped__")
        self._positional = (
            tuple(self._signature.parameters) if plain and not self._wrapped else None
        )

    def _signature_source(self) -> tuple[int, int]:
        """A notebook's autoreload swaps these under us."""
        function = self.function
        return id(getattr(function, "__code__", None)), id(getattr(function, "__defaults__", None))

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        names = self._positional
        if names is not None and not kwargs and len(args) == len(names):
            return dict(zip(names, args, strict=False))
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            if self._wrapped:
                return {"*": args, "**": kwargs}
            raise TypeError(f"{self.name}() {error}") from None
        # Another decorator may fill in what isn't given with something of its own.
        given = {"given": " ".join(bound.arguments).encode()} if self._wrapped else {}
        bound.apply_defaults()
        return bound.arguments | {f"({name})": value for name, value in given.items()}

    def code_key(self, agent: Agent) -> Key:
        if self._source != self._signature_source():
            self._read_signature()
        key = new_key(agent, self.name, self.options)
        key.ignored = self._ignored_globals
        key.add_root(self.function)
        if (serializer := self.codec.identity()) is not None:
            key.add("serializer", "", serializer)
        return key

    def add_arguments(self, key: Key, arguments: Mapping[str, Any]) -> Key:
        for name, value in arguments.items():
            if name not in self.options.ignore:
                key.add("parameter", name, value)
        return key

    def step(self, agent: Agent, args: Any, kwargs: Any, outer: Any = None) -> Step:
        key = self.code_key(agent)
        arguments = self.bind(args, kwargs)
        self.add_arguments(key, arguments)
        request = request_for(key, self._common | self.options.files(arguments))
        step = Step(agent, request, key, self.codec, outer)
        step.may_start_programs = bool(self.options.runs)
        step.watches_generators = "random" not in self._ignored_globals
        step.fields_now = lambda: self.add_arguments(self.code_key(agent), arguments).fields
        if self.may_change_arguments:
            step.may_change = _is_parameter
        return step

    def _prepare(self, args: Any, kwargs: Any, outer: Any) -> Step | None:
        agent = _step.usable_agent()
        if agent is None:
            return None
        step = self.step(agent, args, kwargs, outer)
        while outer:
            # With an argument ignored, a function may call itself and wait for its own lease.
            if outer.key.fields == step.key.fields:
                return None
            outer = outer.outer
        return step

    def call(self, args: Any, kwargs: Any, **how: bool) -> Any:
        outer = _hooks.enclosing()
        with _hooks.unobserved():
            step = self._prepare(args, kwargs, outer)
            result = step.look(**how) if step else MISS
        if step is None:
            return self.function(*args, **kwargs)
        return self.compute(step, args, kwargs) if result is MISS else result

    def compute(self, step: Step, args: Any, kwargs: Any) -> Any:
        with step.observed():
            result = self.function(*args, **kwargs)
        with _hooks.unobserved():
            return step.store(result)

    async def call_async(self, args: Any, kwargs: Any, **how: bool) -> Any:
        outer = _hooks.enclosing()
        with _hooks.unobserved():
            step = self._prepare(args, kwargs, outer)
        if step is None:
            return await self.function(*args, **kwargs)
        result = await _in_thread(lambda: step.look(**how), if_cancelled=step.abandon)
        if result is not MISS:
            return result
        with step.observed():
            result = await self.function(*args, **kwargs)
        return await _in_thread(lambda: step.store(result))

    def has(self, /, *args: Any, **kwargs: Any) -> bool:
        with _hooks.unobserved():
            agent = _agent.current()
            request = {"step": self.step(agent, args, kwargs).request, "each": [{}], "peek": True}
            return agent.ask("find", request)[0]["results"][0] is not None

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        with _hooks.unobserved():
            agent = _agent.current()
            reply, data = agent.ask("explain", {"step": self.step(agent, args, kwargs).request})
        entry = reply.get("entry") or reply.get("nearest")
        return Explanation(
            "entry" in reply,
            _step.reworded(reply.get("reason", "")),
            tuple(reply.get("differences", ())),
            entry and Entry.from_json(entry, data),
        )

    def find_all(self, calls: Sequence[tuple[Any, ...]], kwargs: Any) -> list[Any]:
        """Each call's stored result, or MISS."""
        results: list[Any] = []
        # Those take the long way, which restores files and tells the function around them.
        is_quick = not self.options.writes and not _hooks.enclosing()
        try:
            with _hooks.unobserved():
                agent = _step.usable_agent() if is_quick else None
                while agent and (done := len(results)) < len(calls):
                    results += self._find_batch(agent, calls[done : done + _BATCH], kwargs)
        except Error as error:
            _step.note_failure(error)
        return results + [MISS] * (len(calls) - len(results))

    def _find_batch(self, agent: Agent, calls: Sequence[Any], kwargs: Any) -> list[Any]:
        code = self.code_key(agent)
        each = []
        for args in calls:
            arguments = self.bind(args, kwargs)
            key = self.add_arguments(code.branch(), arguments)
            each.append(request_for(key, self.options.files(arguments)))
        request = {"step": request_for(code, self._common), "each": each}
        reply, data = agent.ask("find", request | {"entries": self.codec.needs_entry})
        _step.pass_on_notices(reply)
        return [
            _step.load(self.codec, agent, hit, data) if hit else MISS for hit in reply["results"]
        ]

    def map(self, /, *iterables: Iterable[Any], **kwargs: Any) -> list[Any]:
        calls = list(zip(*iterables, strict=True))
        found = self.find_all(calls, kwargs)
        return [
            self.call(args, kwargs, found_nothing=True) if result is MISS else result
            for args, result in zip(calls, found, strict=True)
        ]

    async def map_async(self, /, *iterables: Iterable[Any], **kwargs: Any) -> list[Any]:
        calls = list(zip(*iterables, strict=True))
        found = [MISS] * len(calls)
        if not _hooks.enclosing():
            found = await _in_thread(lambda: self.find_all(calls, kwargs))
        return [
            await self.call_async(args, kwargs, found_nothing=True) if result is MISS else result
            for args, result in zip(calls, found, strict=True)
        ]

    def as_function(self) -> Any:
        """A real function, so that it pickles, binds as a method and passes inspection."""
        cached = self
        wrapper: Any

        def call(*args: Any, **kwargs: Any) -> Any:
            return cached.call(args, kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await cached.call_async(args, kwargs)

        is_async = inspect.iscoroutinefunction(self.function)
        run = self.call_async if is_async else self.call
        wrapper = functools.wraps(self.function)(call_async if is_async else call)
        wrapper.has = self.has
        wrapper.explain = self.explain
        wrapper.refresh = lambda *args, **kwargs: run(args, kwargs, refresh=True)
        wrapper.map = self.map_async if is_async else self.map
        return wrapper


register(Cached, lambda cached: (cached.function, cached.options, cached.codec.identity()))


def _is_parameter(field: Field) -> bool:
    return field[0] == "parameter"


async def _in_thread(work: Callable[[], T], if_cancelled: Callable[[], None] | None = None) -> T:
    """Not in a pool, where those that wait for a lease could keep out the one that holds it."""
    import asyncio  # Slow to import, and loaded by now.

    future: Future[T] = Future()

    def run() -> None:
        future.set_running_or_notify_cancel()
        with _hooks.unobserved():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.shield(asyncio.wrap_future(future))
    except asyncio.CancelledError:
        if if_cancelled:
            future.add_done_callback(lambda _: if_cancelled())
        raise


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, T], /) -> CachedFunction[P, T]: ...


@overload
def cache(function: Callable[P, T], /) -> CachedFunction[P, T]: ...
@overload
def cache(
    function: None = None,
    /,
    *,
    ignore: Sequence[str] = (),
    inputs: Paths = (),
    writes: Paths = (),
    runs: Sequence[str] | bool = False,
    network: bool = False,
    env: Sequence[str] = (),
    ignore_env: Sequence[str] = (),
    ignore_paths: Sequence[str] = (),
    serializer: Serializer | None = None,
    label: str = "",
) -> _Decorator: ...
@overload
def cache(function: Callable[P, T], /, **options: Any) -> CachedFunction[P, T]: ...
def cache(function: Any = None, /, *, serializer: Serializer | None = None, **options: Any) -> Any:
    """Gives a function's result from the team's cache if anyone has computed it.

    Args:
        ignore: Arguments and globals that the result doesn't depend on; or "random", "clock"
            or "file times".
        inputs: Files and directories that it reads unseen. "{name}" stands for an argument.
        writes: Files and directories that it makes, named likewise. A hit restores them.
        runs: The programs that it starts, which count by content; or True for any.
        network: The result doesn't depend on what the network says.
        env: Variables that compiled code reads.
        ignore_env: Patterns of variables that the result doesn't depend on.
        ignore_paths: Patterns of paths that are neither inputs nor outputs.
        serializer: Has `dumps` and `loads`, to use in place of pickle.
        label: Shown in listings.
    """
    settings = Options(**options)
    codec = SerializerCodec(serializer) if serializer else Codec()

    def decorate(function: Any) -> Any:
        if not callable(function):
            raise TypeError(f"hasrun.cache takes a function, and options by name; not {function!r}")
        return Cached(function, settings, codec).as_function()

    return decorate if function is None else decorate(function)
