"""Marin's disk_cache, with hasrun's keys."""

import atexit
import contextlib
import functools
import importlib
import importlib.util
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hasrun._agent import Agent, Json
from hasrun._cache import Cached
from hasrun._codecs import Codec, Saved
from hasrun._key import Key
from hasrun._options import Options
from hasrun.marin._storage import Directory, url_fields

_OUTPUT = "result"
# Beside a copy of a result, once that is whole.
_COMPLETE = ".complete"


def _save_pickle(result: object, directory: str) -> None:
    module: Any = pickle
    if importlib.util.find_spec("cloudpickle"):
        module = importlib.import_module("cloudpickle")
    with open(os.path.join(directory, "data.pkl"), "wb") as file:
        module.dump(result, file)


def _load_pickle(directory: str) -> Any:
    return pickle.loads(Directory(directory).read("data.pkl") or b"")


@functools.cache
def _scratch(process: int) -> str:
    """It lasts as long as the process, since what load_fn returns may go on reading there."""
    path = tempfile.mkdtemp(prefix="hasrun-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(path, ignore_errors=True)

    return path


@dataclass
class DirectoryCodec(Codec):
    output_path: str | None
    save_fn: Callable[[Any, str], object]
    load_fn: Callable[[str], Any]
    needs_entry = True

    def identity(self) -> object:
        return (self.save_fn, self.load_fn)

    @contextlib.contextmanager
    def save(self, result: Any) -> Iterator[Saved]:
        with tempfile.TemporaryDirectory(prefix="hasrun-") as directory:
            self.save_fn(result, directory)
            yield Saved(result, files={_OUTPUT: directory})

    def stored(self, entry: Json, agent: Agent) -> None:
        if self.output_path:
            self._copy(entry, agent)

    def load(self, value: memoryview, entry: Json, agent: Agent) -> Any:
        return self.load_fn(self._copy(entry, agent))

    def _copy(self, entry: Json, agent: Agent) -> str:
        """Each result has a directory of its own, so that other arguments never overwrite it."""
        (output,) = entry["outputs"]
        parent, name = Directory(self.output_path or _scratch(os.getpid())), output["digest"][:32]
        copy = Directory(f"{parent.path}/{name}")
        if copy.local_path:
            agent.ask("restore", {"items": [{"output": output, "path": copy.local_path}]})
        elif parent.read(name + _COMPLETE) is None:
            with tempfile.TemporaryDirectory(prefix="hasrun-") as scratch:
                agent.ask("restore", {"items": [{"output": output, "path": f"{scratch}/copy"}]})
                copy.take(f"{scratch}/copy")
            parent.write(name + _COMPLETE, b"")
        return copy.local_path or copy.path


class CachedOverBuckets(Cached):
    """Marin's functions read from buckets. Those that they are told of count as inputs."""

    def add_arguments(self, key: Key, arguments: Mapping[str, Any]) -> Key:
        constants = len(key.strings)
        super().add_arguments(key, arguments)
        key.fields += url_fields(key.strings[constants:])
        return key

    def code_key(self, agent: Agent) -> Key:
        key = super().code_key(agent)
        key.fields += url_fields(key.strings)
        return key


def disk_cache(
    fn: Callable[..., Any] | None = None,
    *,
    output_path: str | None = None,
    save_fn: Callable[[Any, str], object] | None = None,
    load_fn: Callable[[str], Any] | None = None,
    **options: Any,
) -> Any:
    """Like hasrun.cache, whose options it also takes, with network=True by default.

    `save_fn(result, directory)` and `load_fn(directory)` replace pickling. With `output_path`,
    each result is also kept in a directory below that.
    """
    codec = DirectoryCodec(
        output_path and os.fspath(output_path), save_fn or _save_pickle, load_fn or _load_pickle
    )
    settings = Options(**{"network": True, **options})

    def decorate(function: Callable[..., Any]) -> Any:
        return CachedOverBuckets(function, settings, codec).as_function()

    return decorate if fn is None else decorate(fn)
