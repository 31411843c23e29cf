"""A TCP relay on loopback, for slowing a transfer or acting in the middle of one."""

import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress


class Tripwire:
    """Goes off once, when one connection has carried so many bytes one way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size: int | None = None
        self.tripped = False

    def set(self, size: int) -> None:
        self._size, self.tripped = size, False

    def trips(self, carried: int) -> bool:
        with self._lock:
            if self._size is None or carried < self._size:
                return False
            self._size, self.tripped = None, True
            return True


@contextmanager
def relay(url: str, tripwire: Tripwire, act: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Yields another URL for http://HOST:PORT. At the tripwire it acts, and cuts the connection."""

    def passes(_upward: bool, carried: int, _size: int) -> bool:
        if tripped := tripwire.trips(carried):
            act()
        return not tripped

    with _forwarding(url, passes) as other:
        yield other


class Throttle:
    """Holds each direction to a rate, and counts its bytes."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate = bytes_per_second
        self._free_at = {True: 0.0, False: 0.0}
        self.bytes_up = self.bytes_down = 0

    def passes(self, upward: bool, _carried: int, size: int) -> bool:
        if upward:
            self.bytes_up += size
        else:
            self.bytes_down += size
        now = time.monotonic()
        # A sleep that ran over is made up for.
        self._free_at[upward] = max(self._free_at[upward], now - 0.01) + size / self._rate
        time.sleep(max(0, self._free_at[upward] - now))
        return True

    def before(self, url: str) -> AbstractContextManager[str]:
        """Yields another URL for http://HOST:PORT."""
        return _forwarding(url, self.passes)


@contextmanager
def _forwarding(url: str, passes: Callable[[bool, int, int], bool]) -> Iterator[str]:
    """`passes` is told a chunk's direction, the bytes so far that way, and its size."""
    host, port = url.removeprefix("http://").rsplit(":", 1)

    def carry(source: socket.socket, sink: socket.socket, upward: bool = False) -> None:
        carried = 0
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                carried += len(data)
                if not passes(upward, carried, len(data)):
                    break
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection((host, int(port))) as upstream:
                back = threading.Thread(target=carry, args=[upstream, self.request], daemon=True)
                back.start()
                carry(self.request, upstream, upward=True)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
