"""Results as bytes, and back."""

import contextlib
import ctypes
import io
import mmap
import os
import pickle
import struct
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from hasrun._agent import Agent, Bytes, Json

# A buffer of this size goes beside the pickle, where it needn't be copied in or out.
_LARGE_BUFFER_BYTES = 1 << 16
_ALIGNMENT = 64
_CLOSE_ON_EXEC = 1
_WITH_BUFFERS = b"hasrun buffers\0\0"


class Serializer(Protocol):
    """Such as the modules json and cloudpickle."""

    def dumps(self, value: Any, /) -> bytes | str: ...
    def loads(self, data: bytes, /) -> Any: ...


@dataclass
class Saved:
    # What the caller gets.
    result: Any
    pieces: Sequence[Bytes] = ()
    # More outputs by name, and the paths below them that are no part of them.
    files: dict[str, str] = field(default_factory=dict)
    left_out: Sequence[str] = ()


class Codec:
    """Pickles. A subclass that reads the entry sets `needs_entry`."""

    needs_entry = False

    def identity(self) -> object:
        """What a key must cover for `load` to understand `save`."""
        return None

    @contextlib.contextmanager
    def save(self, result: Any) -> Iterator[Saved]:
        yield Saved(result, _dump(result))

    def stored(self, entry: Json, agent: Agent) -> None:
        """Called once what was saved is in the cache."""

    def load(self, value: memoryview, entry: Json, agent: Agent) -> Any:
        buffers: list[memoryview] = []
        if value[: len(_WITH_BUFFERS)] == _WITH_BUFFERS:
            # Arrays will live in this memory, so it must be theirs, aligned and writable.
            own = value if isinstance(value.obj, mmap.mmap) else memoryview(bytearray(value))
            value, *buffers = _split(own)
        try:
            return pickle.loads(value, buffers=buffers)
        except ModuleNotFoundError as error:
            if error.name != "__mp_main__":
                raise
        # A spawned worker has this other name for the script.
        sys.modules["__mp_main__"] = sys.modules["__main__"]
        return pickle.loads(value, buffers=buffers)


@dataclass
class SerializerCodec(Codec):
    serializer: Serializer

    def identity(self) -> object:
        return self.serializer

    @contextlib.contextmanager
    def save(self, result: Any) -> Iterator[Saved]:
        data = self.serializer.dumps(result)
        data = data.encode() if isinstance(data, str) else data
        # JSON makes lists of tuples, and a miss must give what a hit will.
        yield Saved(self.serializer.loads(data), [data])

    def load(self, value: memoryview, entry: Json, agent: Agent) -> Any:
        return self.serializer.loads(bytes(value))


def _dump(result: object) -> list[Bytes]:
    buffers: list[Bytes] = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE_BUFFER_BYTES:
            return True
        buffers.append(buffer.raw())
        return False

    stream = io.BytesIO()
    pickle.dump(result, stream, protocol=5, buffer_callback=keep_inside)
    parts: list[Bytes] = [stream.getbuffer(), *buffers]
    if not buffers:
        return parts
    table = _WITH_BUFFERS + struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    return [piece for part in (table, *parts) for piece in (part, bytes(-len(part) % _ALIGNMENT))]


def _split(value: memoryview) -> Iterator[memoryview]:
    (count,) = struct.unpack_from("<Q", value, len(_WITH_BUFFERS))
    at = len(_WITH_BUFFERS) + 8
    sizes = struct.unpack_from(f"<{count}Q", value, at)
    at += 8 * count
    for size in sizes:
        at += -at % _ALIGNMENT
        yield value[at : at + size]
        at += size


def read_large(agent: Agent, digest: str) -> memoryview:
    """A blob that the agent writes straight into memory of ours."""
    if digest.endswith("/0"):
        return memoryview(b"")
    # conda's builds of Python lack os.memfd_create.
    memory = ctypes.CDLL(None, use_errno=True).memfd_create(b"hasrun-value", _CLOSE_ON_EXEC)
    if memory < 0:
        raise OSError(ctypes.get_errno(), "making room for a result")
    try:
        agent.ask("read", {"digests": [digest], "into": f"/proc/{os.getpid()}/fd/{memory}"})
        # Private, so that a forked worker's changes stay its own.
        return memoryview(mmap.mmap(memory, 0, access=mmap.ACCESS_COPY))
    finally:
        os.close(memory)
