"""A link between users and a daemon, which delays what passes and counts the calls."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Iterator
from typing import Self

from tests.support.daemon import Daemon

_PREFACE_BYTES = 24
_FRAME_HEADER_BYTES = 9
_HEADERS = 1


class Link:
    """A TCP proxy on loopback. Calls are counted only without TLS."""

    def __init__(self, daemon: Daemon, round_trip_seconds: float = 0) -> None:
        host, _, port = daemon.listen.rpartition(":")
        self._target = (host, int(port))
        self._delay = round_trip_seconds / 2
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.calls = 0
        self.bytes_down = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def take_calls(self) -> int:
        """How many calls were made since this was last asked."""
        calls, self.calls = self.calls, 0
        return calls

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        # Loopback has spared the client TCP's handshake.
        time.sleep(2 * self._delay)
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            up = self._count_calls(_chunks(client))
            upward = threading.Thread(target=self._relay, args=[up, server], daemon=True)
            upward.start()
            self._relay(self._count_bytes(_chunks(server)), client)
            upward.join()

    def _relay(self, chunks: Iterator[bytes], to: socket.socket) -> None:
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def deliver() -> None:
            with contextlib.suppress(OSError):
                while True:
                    due, chunk = under_way.get()
                    time.sleep(max(0, due - time.monotonic()))
                    if not chunk:
                        return to.shutdown(socket.SHUT_WR)
                    to.sendall(chunk)

        delivery = threading.Thread(target=deliver, daemon=True)
        delivery.start()
        for chunk in chunks:
            under_way.put((time.monotonic() + self._delay, chunk))
        under_way.put((time.monotonic() + self._delay, b""))
        delivery.join()

    def _count_calls(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """A gRPC client sends one of HTTP/2's HEADERS frames for each call."""
        at, rest = _PREFACE_BYTES, b""
        for chunk in chunks:
            data = rest + chunk
            while at + _FRAME_HEADER_BYTES <= len(data):
                self.calls += data[at + 3] == _HEADERS
                at += _FRAME_HEADER_BYTES + int.from_bytes(data[at : at + 3], "big")
            at, rest = max(0, at - len(data)), data[at:]
            yield chunk

    def _count_bytes(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.bytes_down += len(chunk)
            yield chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def _chunks(source: socket.socket) -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 20):
            yield chunk
