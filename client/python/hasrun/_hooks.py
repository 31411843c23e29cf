"""Sees what running functions do, through audit events and a few wrapped functions.

The wrappers are in place only while some function is being observed.
"""

import concurrent.futures
import contextlib
import functools
import importlib
import os
import pathlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

from hasrun import _generators, _origins
from hasrun._agent import Json
from hasrun._observer import Observer

# False while hasrun itself is at work.
_current: ContextVar[Observer | bool | None] = ContextVar("hasrun_observer", default=None)
_running: list[Observer] = []
_lock = threading.Lock()
_undo = contextlib.ExitStack()
_SUPPORTS = (
    os.supports_dir_fd,
    os.supports_fd,
    os.supports_follow_symlinks,
    os.supports_effective_ids,
)
# Below their frames, the stack is no part of the function.
_CALLERS = ("hasrun._cache", "hasrun.marin._cached_step")
# They read code, or look for it, and code has a key of its own.
_CODE_READERS = (
    "importlib._bootstrap",
    "_frozen_importlib",
    "importlib.metadata",
    "linecache",
    "zipimport",
)
# They go through all variables only to pass them on, or to find a proxy.
_PASSERS_ON = ("subprocess", "urllib.request")


def enclosing() -> Observer | None:
    """The observer of the function that this code is a part of."""
    if not _running:
        return None
    observer = _current.get()
    if observer is None:
        observer = getattr(threading.current_thread(), "_hasrun_observer", None)
    return observer if isinstance(observer, Observer) and observer.running else None


def _concerned() -> list[Observer]:
    if observer := enclosing():
        return [observer]
    thread = threading.current_thread()
    if _current.get() is not None or thread is threading.main_thread():
        return []
    # A worker that was started earlier may be at work for any of them.
    return [] if hasattr(thread, "_hasrun_caller") else [o for o in _running if not o.cares]


class unobserved:
    """A context for hasrun's own work. It is a class since every hit passes through one."""

    def __enter__(self) -> None:
        self._token = _current.set(False)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)


@contextlib.contextmanager
def observing(observer: Observer) -> Iterator[None]:
    vars(threading.current_thread())["_hasrun_caller"] = True
    with _lock:
        if not _running:
            _install()
        _running.append(observer)
    token = _current.set(observer)
    try:
        yield
    finally:
        _current.reset(token)
        with _lock:
            if observer in _running:
                _running.remove(observer)
            if not _running:
                _undo.close()


class _Deed:
    """Who is doing something, as the stack tells."""

    def __init__(self, frame: FrameType | None) -> None:
        self.stack: list[CodeType] = []
        self.modules: list[str] = []
        # Whether the project's code asked, through no library but Python's own.
        self.own: bool | None = None
        # Whether a library is being imported, which may as well have happened earlier.
        self.incidental = False
        while frame and frame.f_globals.get("__name__") not in _CALLERS:
            name = str(frame.f_globals.get("__name__"))
            library = _origins.library_of(frame.f_globals)
            if not name.startswith("hasrun."):
                self.stack.append(frame.f_code)
                self.modules.append(name)
            if self.own is None and (not library or library.site):
                self.own = not library
            self.incidental |= bool(library) and frame.f_code.co_name == "<module>"
            frame = frame.f_back

    def reads_code(self, path: str) -> bool:
        if (
            self.stack
            and self.stack[0].co_name == "get_data"
            and not path.endswith((".py", ".pyc"))
        ):
            return False
        for module in self.modules:
            if module.startswith(_CODE_READERS):
                return True
            if module.partition(".")[0] not in sys.stdlib_module_names:
                break
        return False


def _tell(handler: Callable[..., None], *arguments: Any) -> None:
    if observers := _concerned():
        with unobserved():
            deed = _Deed(sys._getframe(1))
            for observer in () if deed.incidental else observers:
                try:
                    handler(observer, deed, *arguments)
                except (OSError, TypeError, ValueError):
                    continue  # The call itself is about to fail for the same reason.


def _resolve(observer: Observer, path: Any, directory: int | None = None) -> str:
    if isinstance(path, int):
        return os.readlink(f"/proc/self/fd/{path}")
    text = os.fsdecode("." if path is None else path)
    if "\0" in text:
        raise ValueError(text)
    if directory is not None and directory >= 0:
        return os.path.join(_resolve(observer, directory), text)
    return text if os.getcwd() == observer.agent.directory else os.path.join(os.getcwd(), text)


def _on_path(
    observer: Observer, deed: _Deed, did: str, path: Any, directory: Any = None, **more: Any
) -> None:
    text = _resolve(observer, path, directory)
    if text and not _origins.is_installed(text) and not deed.reads_code(text):
        observer.report({"did": did, "path": text, **more}, deed.stack)


def _on_open(observer: Observer, deed: _Deed, path: Any, _mode: object, flags: int) -> None:
    if path == 0:
        observer.refuse("it reads standard input")
    elif not isinstance(path, int) and flags & os.O_TMPFILE != os.O_TMPFILE:
        _on_path(observer, deed, "open", path, flags=flags)


def _on_rename(observer: Observer, deed: _Deed, old: Any, new: Any, *directories: int) -> None:
    to = _resolve(observer, new, directories[1])
    _on_path(observer, deed, "rename", old, directories[0], to=to)


def _on_link(observer: Observer, deed: _Deed, old: Any, new: Any, *directories: int) -> None:
    _on_path(observer, deed, "open", old, directories[0], flags=os.O_RDONLY)
    _on_path(observer, deed, "link", new, directories[1])


def _on_database(observer: Observer, deed: _Deed, name: Any) -> None:
    path = os.fsdecode(name).removeprefix("file:").partition("?")[0]
    if path and path != ":memory:":
        _on_path(observer, deed, "open", path, flags=os.O_RDWR | os.O_CREAT)


def _on_connect(observer: Observer, deed: _Deed, address: Any) -> None:
    name = ":".join(map(str, address[:2])) if isinstance(address, tuple) else f"unix:{address}"
    observer.report({"did": "connect", "name": name}, deed.stack)


def _on_variable(observer: Observer, deed: _Deed, name: Any = None) -> None:
    if not any(module in _PASSERS_ON for module in deed.modules[:4]):
        report: Json = {"did": "environ", "own": bool(deed.own)}
        if name is not None:
            report |= {"did": "getenv", "name": os.fsdecode(name)}
        if "\0" not in report.get("name", "") and report.get("name") != "":
            observer.report(report, deed.stack)


def _on_program(observer: Observer, _: _Deed, program: Any, arguments: Any = ()) -> None:
    listed = arguments if isinstance(arguments, list | tuple) else ()
    observer.starts(repr(os.fsdecode(program)), listed[1:])


def _on_worker(observer: Observer, _: _Deed) -> None:
    observer.starts("or uses other processes")


def _on_import(observer: Observer, deed: _Deed, module: str, name: str = "") -> None:
    if deed.own or name or not _origins.library_named(module.partition(".")[0]):
        observer.loads(module, name)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.listdir": lambda o, d, path: _on_path(o, d, "list", path),
    "os.scandir": lambda o, d, path: _on_path(o, d, "list", path),
    "os.mkdir": lambda o, d, path, _, at: _on_path(o, d, "mkdir", path, at),
    "os.remove": lambda o, d, path, at: _on_path(o, d, "remove", path, at),
    "os.rmdir": lambda o, d, path, at: _on_path(o, d, "remove", path, at),
    "os.rename": _on_rename,
    "os.link": _on_link,
    "os.symlink": lambda o, d, _, path, at: _on_path(o, d, "link", path, at),
    "os.truncate": lambda o, d, path, _: _on_path(o, d, "change", path),
    "os.chmod": lambda o, d, path, *rest: _on_path(o, d, "change", path, rest[-1]),
    "os.chown": lambda o, d, path, *rest: _on_path(o, d, "change", path, rest[-1]),
    "os.utime": lambda o, d, path, *rest: _on_path(o, d, "change", path, rest[-1]),
    "sqlite3.connect": _on_database,
    "ctypes.dlopen": lambda o, d, path: _on_open(o, d, path if "/" in path else "", "", 0),
    "socket.connect": lambda o, d, _, address: _on_connect(o, d, address),
    "socket.sendto": lambda o, d, _, address: _on_connect(o, d, address),
    # A connection may have been opened earlier.
    "http.client.send": lambda o, d, link, _: _on_connect(o, d, (link.host, link.port)),
    "subprocess.Popen": lambda o, d, program, arguments, *_: _on_program(o, d, program, arguments),
    "os.posix_spawn": lambda o, d, program, arguments, _: _on_program(o, d, program, arguments),
    "os.system": _on_program,
    "os.fork": _on_worker,
    "os.forkpty": _on_worker,
    "builtins.input": lambda o, d, _: _on_open(o, d, 0, "", 0),
    "pickle.find_class": _on_import,
    "import": lambda o, d, module, *_: _on_import(o, d, module),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _running and event in _EVENTS:
        _tell(_EVENTS[event], *arguments)


def _replace(owner: Any, name: str, make: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)
    wrapper = functools.wraps(original)(make(original))
    # Code asks these sets what a function can do.
    for able in _SUPPORTS:
        if original in able:
            able.add(wrapper)
            _undo.callback(able.discard, wrapper)
    setattr(owner, name, wrapper)
    _undo.callback(setattr, owner, name, original)


def _before(owner: Any, name: str, action: Callable[..., object]) -> None:
    def make(original: Any) -> Any:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            action(*arguments, **options)
            return original(*arguments, **options)

        return wrapper

    _replace(owner, name, make)


def _examining(did: str) -> Callable[..., None]:
    def action(path: Any, *_: Any, dir_fd: int | None = None, **options: Any) -> None:
        if not isinstance(path, int):
            _tell(_on_path, did if options.get("follow_symlinks", True) else "lstat", path, dir_fd)

    return action


def _handing_over(path: Any) -> None:
    """Libraries pass a name through os.fspath just before their compiled part opens it."""
    caller = sys._getframe(2).f_code
    is_standard = _origins.library_at(caller.co_filename) == _origins.Library()
    if not is_standard or caller.co_name in ("fsencode", "expanduser"):
        _tell(_on_handed_over, path)


def _on_handed_over(observer: Observer, deed: _Deed, path: Any) -> None:
    if os.path.isfile(path) and not os.fsdecode(path).endswith(".py"):
        _on_path(observer, deed, "open", path, flags=os.O_RDONLY)


def _open_by_whole_path(original: Any) -> Any:
    """The audit event leaves out the directory that a name starts from."""

    def wrapper(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
        if dir_fd is None:
            return original(path, flags, mode)
        _tell(functools.partial(_on_path, flags=flags), "open", path, dir_fd)
        with unobserved():
            return original(path, flags, mode, dir_fd=dir_fd)

    return wrapper


def _submit_as_part(original: Any) -> Any:
    def wrapper(pool: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        observer = enclosing() or _current.get()

        def task() -> Any:
            token = _current.set(observer or False)
            try:
                return function(*arguments, **options)
            finally:
                _current.reset(token)

        return original(pool, task)

    return wrapper


def _importing(original: Any) -> Any:
    def wrapper(name: str, how: Any) -> Any:
        _tell(_on_import, name)
        is_new_generator = name in _generators.MODULES and name not in sys.modules
        module = original(name, how)
        if is_new_generator:
            with _lock:
                if _running:
                    _watch_generator(name)
                for observer in _running:
                    if observer.draws:
                        observer.draws.meet(name)
        return module

    return wrapper


def _watch_generator(name: str) -> None:
    def around() -> list[_generators.Draws]:
        return observer.draws_around() if (observer := enclosing()) else []

    def seeding(*arguments: Any, **options: Any) -> None:
        for draws in around():
            draws.seed(name, arguments[0] if arguments else options.get("a", options.get("seed")))

    def setting(*_: Any, **__: Any) -> None:
        for draws in around():
            draws.set_state(name)

    for function, action in zip(_generators.MODULES[name], (seeding, setting), strict=True):
        _before(sys.modules[name], function, action)


def _using_workers(*_: Any, **__: Any) -> None:
    if enclosing():
        _tell(_on_worker)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _install() -> None:
    import multiprocessing.connection
    import multiprocessing.pool

    _listen()
    for name, did in (
        ("stat", "stat"),
        ("access", "stat"),
        ("lstat", "lstat"),
        ("readlink", "lstat"),
    ):
        _before(os, name, _examining(did))
    # Python 3.10's pathlib has its own reference.
    if accessor := getattr(pathlib, "_normal_accessor", None):
        _before(accessor, "stat", _examining("stat"))
    _before(os, "fspath", _handing_over)
    _replace(os, "open", _open_by_whole_path)
    _before(type(os.environ), "__getitem__", lambda _, name: _tell(_on_variable, name))
    _before(type(os.environ), "__iter__", lambda _: _tell(_on_variable))
    _replace(importlib._bootstrap, "_find_and_load", _importing)
    for name in _generators.loaded():
        _watch_generator(name)
    _before(threading.Thread, "start", lambda t: setattr(t, "_hasrun_observer", enclosing()))
    _replace(concurrent.futures.ThreadPoolExecutor, "submit", _submit_as_part)
    # A pool that was started earlier shows only in being given work.
    _before(multiprocessing.process.BaseProcess, "start", _using_workers)
    _before(multiprocessing.connection.Connection, "_send_bytes", _using_workers)
    _before(multiprocessing.pool.Pool, "_check_running", _using_threads_or_workers)


def _using_threads_or_workers(pool: object) -> None:
    if type(pool).__name__ != "ThreadPool":
        _using_workers()


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    for observer in _running:
        observer.running = False
    _running.clear()
    _undo.close()


os.register_at_fork(after_in_child=_after_fork)
