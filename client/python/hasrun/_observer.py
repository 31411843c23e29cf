"""Tells the agent what one running function does."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from hasrun import _origins, _surroundings
from hasrun._agent import Agent, Json
from hasrun._errors import Error
from hasrun._generators import Draws
from hasrun._key import Key

_LOOKS = ("stat", "lstat", "list", "getenv", "environ", "connect")
_STARTED = time.time()


class _Remembered:
    """What a function under functools.cache read for the results that it holds.

    Later steps get those results without the reading, and depend on it all the same.
    """

    def __init__(self, function: Any, agent: Agent) -> None:
        function.cache_clear()
        self.agent = agent
        self.misses = 0
        self.looks: list[tuple[Json, object]] = []

    def holds(self, function: Any, agent: Agent) -> bool:
        return (
            self.agent is agent
            and self.misses == function.cache_info().misses
            and all(stamp == _stamp(report) for report, stamp in self.looks)
        )


def _stamp(report: Json) -> object:
    try:
        status = os.stat(report.get("path", ""))
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Observer:
    def __init__(self, agent: Agent, call: int, key: Key, *, may_start_programs: bool) -> None:
        self.agent = agent
        self.key = key
        self.running = True
        self.outer: Observer | None = None
        # Why the result can't be stored.
        self.unstorable = ""
        # Drops the reports for which it is false.
        self.cares: Callable[[Json], bool] | None = None
        self.draws: Draws | None = None
        self._call = call
        self._may_start_programs = may_start_programs
        self._seen: set[tuple[object, ...]] = set()
        self._modules: set[str] = set()
        self._memories: dict[CodeType, _Remembered] = {}
        for function in key.memoised:
            memory = vars(function).get("_hasrun_memory")
            if memory is None or not memory.holds(function, agent):
                memory = function._hasrun_memory = _Remembered(function, agent)
            for report, _ in list(memory.looks):
                self.report(report)
            if code := getattr(function.__wrapped__, "__code__", None):
                self._memories[code] = memory

    def refuse(self, reason: str) -> None:
        self.unstorable = self.unstorable or reason

    def draws_around(self) -> list[Draws]:
        """Its own, and those of the calls that it is a part of."""
        own = [self.draws] if self.draws else []
        return own + (self.outer.draws_around() if self.outer else [])

    def report(self, report: Json, stack: Iterable[CodeType] = ()) -> None:
        """Call before the deed, so that the agent sees what the function will."""
        if self.cares and not self.cares(report):
            return
        if report["did"] in _LOOKS or (report["did"] == "open" and not opens_to_write(report)):
            for memory in filter(None, map(self._memories.get, stack) if self._memories else ()):
                memory.looks.append((report, _stamp(report)))
            if (identity := tuple(report.values())) in self._seen:
                return
            self._seen.add(identity)
        else:
            self._seen.clear()
        try:
            self.agent.ask("note", {"call": self._call, "reports": [report]})
        except Error as error:
            self.refuse(str(error))
        if "path" in report and self.key.telling_names:
            self._see_to_file_facts(report)

    def _see_to_file_facts(self, report: Json) -> None:
        names = self.key.telling_names
        if (facts := names & _surroundings.FILE_FACTS) and "file times" not in self.key.ignored:
            self.refuse(
                f"it asks for a file's {min(facts)}, which differs between copies; pass that as an "
                "argument, or add ignore=['file times']"
            )
        if report["did"] == "list" and names >= _surroundings.ENTRY_SIZES:
            with contextlib.suppress(OSError):
                for name in os.listdir(report["path"]):
                    self.report({"did": "stat", "path": os.path.join(report["path"], name)})

    def starts(self, program: str, arguments: Iterable[object] = ()) -> None:
        if not self._may_start_programs:
            self.refuse(
                f"it starts {program}, whose reads and writes can't be seen; declare that with "
                "runs=[PROGRAM] or runs=True, and its files with inputs= and writes="
            )
            return
        for argument in arguments:
            if isinstance(argument, str | os.PathLike) and os.path.isfile(argument):
                self.report({"did": "open", "path": os.fsdecode(argument), "flags": os.O_RDONLY})

    def loads(self, module: str, name: str = "") -> None:
        """For a module that is chosen while the function runs, and so isn't in its key."""
        if not self.key.reaches(getattr(sys.modules.get(module), name, sys.modules.get(module))):
            self._modules.add(module)

    def conclude(self) -> None:
        self.running = False
        for function in self.key.memoised:
            function._hasrun_memory.misses = function.cache_info().misses
        libraries = {_origins.library_named(name) for name in self._modules if name in sys.modules}
        for library in libraries - self.key.libraries:
            for info in _origins.providers(library) if library and library.site else ():
                self.report({"did": "stat", "path": os.path.join(info, "METADATA")})
        if None in libraries:
            self._depend_on_sources()

    def _depend_on_sources(self) -> None:
        """Such a module may use any other of the project's, so all that are loaded count."""
        for name, module in list(sys.modules.items()):
            namespace = getattr(module, "__dict__", {})
            if _origins.library_of(namespace):
                continue
            path = namespace.get("__file__")
            if isinstance(path, str) and os.path.isfile(path):
                self.report({"did": "open", "path": path, "flags": os.O_RDONLY})
                if os.stat(path).st_ctime > _STARTED:
                    self.refuse(f"it loads code by name, and {path!r} changed since Python started")
            elif name in self._modules:
                self.refuse(f"it loads code by name from {name}, which has no file")


def opens_to_write(report: Json) -> bool:
    return bool(report["flags"] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
