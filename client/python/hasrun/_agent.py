"""Speaks to `hasrun agent`. docs/agent.md has the protocol."""

import contextlib
import itertools
import json
import os
import select
import shutil
import socket
import struct
import threading
import time
import weakref
from typing import Any

from hasrun._errors import Error

Json = dict[str, Any]
Bytes = bytes | bytearray | memoryview

PROTOCOL = 1
# A hit on this host takes less time than putting a core to sleep and waking it adds. So the caller
# stays awake this long for one, as long as the last came about as quickly.
_SPIN_SECONDS = 0.0005
_SIZES = struct.Struct(">II")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode
# What os.environ holds, which can be compared without decoding it.
_environment: dict[bytes, bytes] = os.environ._data  # type: ignore[attr-defined]


def find_program() -> str:
    """The wheel's own, whether or not its environment is active; else the one on PATH."""
    # An installer puts programs in PREFIX/bin, and packages in PREFIX/lib/pythonX.Y/site-packages,
    # or both under one directory with --target.
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    own = [os.path.join(packages, up, "bin") for up in ("../../..", ".")]
    search = os.pathsep.join([*map(os.path.normpath, own), *os.get_exec_path()])
    program = shutil.which("hasrun", path=search)
    if not program:
        raise Error(
            "the hasrun program is neither installed with this package nor on PATH", "not_found"
        )
    return program


class Agent:
    """A child process, for the directory and environment that this one had at its start."""

    def __init__(self, settings: dict[bytes, bytes] | None = None) -> None:
        self.directory = os.getcwd()
        self.environment = dict(_environment)
        self.broken = False
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        self._lock = threading.Lock()
        self._turn = threading.Condition(self._lock)
        self._someone_reads = False
        self._waiting = 0
        self._replies: dict[int, tuple[Json, memoryview]] = {}
        self._received = b""
        self._socket = self._spawn(self.environment | (settings or {}))
        weakref.finalize(self, self._socket.close)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._has_spare_core = len(os.sched_getaffinity(0)) > 1
        self._last_wait_seconds = 0.0
        _agents.add(self)

        hello, data = self.ask("hello", {})
        if hello["protocol"] != PROTOCOL:
            raise Error(f"{find_program()} is of another version than this package", "not_found")
        self.inside_step: bool = hello["inside_step"]
        self.workspace = tuple(text_of(root, data) for root in hello.get("workspace", ()))
        names = [text_of(name, data) for name in hello.get("credentials", ())]
        self.credentials = {
            os.fsdecode(self.environment.get(os.fsencode(name), b"\0")): name for name in names
        }

    @staticmethod
    def _spawn(environment: dict[bytes, bytes]) -> socket.socket:
        for child in list(_children):
            with contextlib.suppress(ChildProcessError):
                if os.waitpid(child, os.WNOHANG)[0] == 0:
                    continue
            _children.discard(child)
        program = find_program()
        ours, theirs = socket.socketpair()
        with theirs:
            for end in (ours, theirs):
                end.settimeout(None)
            streams = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), number) for number in (0, 1)]
            try:
                child = os.posix_spawn(
                    program, [program, "agent"], environment, file_actions=streams
                )
            except OSError as error:
                ours.close()
                raise Error(f"starting {program}: {error}") from error
        _children.add(child)
        return ours

    def is_current(self) -> bool:
        return (
            not self.broken and self.environment == _environment and self.directory == os.getcwd()
        )

    def ask(self, op: str, request: Json, data: Bytes = b"") -> tuple[Json, memoryview]:
        """Returns the reply's header and data. Any thread may call, and their requests overlap."""
        number = next(self._numbers)
        request = {"id": number, "op": op, **request}
        text = _encode(request)
        if "\\udc" in text:
            data = bytearray(data)
            text = _encode(_with_slices(request, data))
        header = _SIZES.pack(len(text), len(data)) + text.encode()
        try:
            with self._sending:
                self._socket.sendall(header, socket.MSG_NOSIGNAL)
                if data:
                    self._socket.sendall(data, socket.MSG_NOSIGNAL)
            reply = self._await(number, spin=op == "find" and self._has_spare_core)
        except BaseException as error:
            # An interrupt may have cut a frame short, or left a lease with nobody to use it.
            self.close()
            if isinstance(error, ConnectionError):
                raise Error("the agent has ended", "disconnected") from error
            raise
        if failure := reply[0].get("error"):
            raise Error(failure["message"], failure["code"])
        return reply

    def close(self) -> None:
        self.broken = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _await(self, number: int, *, spin: bool) -> tuple[Json, memoryview]:
        """One waiting thread at a time reads for all, so a lone one needs no other's help."""
        with self._lock:
            while self._someone_reads and number not in self._replies:
                self._waiting += 1
                self._turn.wait()
                self._waiting -= 1
            if number in self._replies:
                return self._replies.pop(number)
            self._someone_reads = True
        start = time.perf_counter()
        try:
            if spin and self._last_wait_seconds < 3 * _SPIN_SECONDS:
                while not (self._received or self._waiting or self._poll.poll(0)):
                    if time.perf_counter() - start > _SPIN_SECONDS:
                        break
            while (reply := self._read_frame())[0]["id"] != number:
                if reply[0]["id"] is None:
                    raise Error(reply[0]["error"]["message"], "invalid_argument")
                with self._lock:
                    self._replies[reply[0]["id"]] = reply
                    self._turn.notify_all()
            return reply
        finally:
            if spin:
                self._last_wait_seconds = time.perf_counter() - start
            with self._lock:
                self._someone_reads = False
                if self._waiting:
                    self._turn.notify_all()

    def _read_frame(self) -> tuple[Json, memoryview]:
        received: bytes | bytearray = self._received
        while len(received) < _SIZES.size:
            if not (more := self._socket.recv(1 << 16)):
                raise ConnectionError
            received += more
        header_size, data_size = _SIZES.unpack_from(received)
        middle = _SIZES.size + header_size
        end, have = middle + data_size, len(received)
        self._received = bytes(received[end:])
        if have < end:
            start, received = received, bytearray(end)
            received[:have] = start
            while have < end:
                if not (count := self._socket.recv_into(memoryview(received)[have:])):
                    raise ConnectionError
                have += count
        header = _decode(received[_SIZES.size : middle].decode())[0]
        return header, memoryview(received)[middle:end]


def bytes_of(piece: Json, data: memoryview) -> memoryview:
    return data[piece["at"] : piece["at"] + piece["size"]]


def text_of(value: str | Json, data: memoryview) -> str:
    return value if isinstance(value, str) else os.fsdecode(bytes(bytes_of(value, data)))


def attach(value: Bytes, data: bytearray) -> Json:
    data += value
    return {"at": len(data) - len(value), "size": len(value)}


def _with_slices(value: Any, data: bytearray) -> Any:
    """JSON can't hold a file name that isn't UTF-8."""
    if isinstance(value, dict):
        return {key: _with_slices(item, data) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_slices(item, data) for item in value]
    if isinstance(value, str) and not value.isascii():
        return attach(os.fsencode(value), data)
    return value


_agents: "weakref.WeakSet[Agent]" = weakref.WeakSet()
_children: set[int] = set()
_starting = threading.Lock()
_current: Agent | None = None


def current() -> Agent:
    """The agent that cached functions share."""
    global _current
    if (agent := _current) and agent.is_current():
        return agent
    with _starting:
        if not _current or not _current.is_current():
            _current = Agent()
        return _current


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    _children.clear()
    for agent in _agents:
        agent.broken = True
        agent._socket.close()


os.register_at_fork(after_in_child=_after_fork)
