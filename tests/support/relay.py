"""A TCP relay on loopback, for acting in the middle of a transfer."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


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
    host, port = url.removeprefix("http://").rsplit(":", 1)

    def carry(source: socket.socket, sink: socket.socket) -> None:
        carried = 0
        with suppress(OSError):
            while data := source.recv(1 << 18):
                carried += len(data)
                if tripwire.trips(carried):
                    act()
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
                carry(self.request, upstream)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
