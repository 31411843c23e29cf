"""Connections that are cut or stall, through a relay on loopback."""

import contextlib
import socket
import threading
import time

import pytest

MIB = 1 << 20
STEP = ("cp in out; split -b 40000 -a 3 small parts/", "-i", "in", "-i", "small")
FLAGS = ("--no-observe", "-o", "out", "-o", "parts/")


class Relay:
    """Passes bytes on. Each of `faults` is a count of them, and then the seconds to
    stall for, or None to cut the connection."""

    def __init__(self, address):
        host, _, port = address.rpartition(":")
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.plan([])
        threading.Thread(target=self._accept, daemon=True).start()

    def plan(self, faults):
        self.faults = sorted(faults, key=lambda fault: fault[0])
        self.passed_bytes = 0

    def close(self):
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._target)
                turn = threading.Lock()
                for source, sink in (ends, ends[::-1]):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (source, sink, turn)
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _next_fault(self, size):
        """How much of `size` bytes passes first, and what follows."""
        with self._lock:
            if not self.faults or self.passed_bytes + size < self.faults[0][0]:
                self.passed_bytes += size
                return size, 0
            at, seconds = self.faults.pop(0)
            first = max(0, at - self.passed_bytes)
            self.passed_bytes += first if seconds is None else size
            return first, seconds

    def _pump(self, source, sink, turn):
        with source, contextlib.suppress(OSError):
            # To the client, a server that never greets it is down, and the step just runs.
            sink.sendall(source.recv(1 << 16))
            while data := source.recv(1 << 16):
                first, seconds = self._next_fault(len(data))
                sink.sendall(data[:first])
                if seconds is None:
                    break
                with turn:  # A stall holds up both directions.
                    self._closed.wait(seconds)
                sink.sendall(data[first:])
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(team):
    with contextlib.closing(Relay(team.daemon.listen)) as relay:
        yield relay


def share(team, relay, rng, size_bytes, faults, pattern_bytes=64):
    """Stores and restores, each through `faults()`. Returns the bytes that each took."""
    # Every other part repeats a pattern, and so may compress.
    parts = [
        rng.randbytes(length) * (MIB // 2 // length)
        for length in (MIB // 2, pattern_bytes) * (size_bytes // MIB)
    ]
    content, small = b"".join(parts), rng.randbytes(300_000)
    passed = []
    for outcome in ("stored", "hit"):
        user = team.user(server=relay.address)
        user.write("in", content)
        user.write("small", small)
        relay.plan(faults())
        print(relay.faults)
        assert user.sh(*STEP, *FLAGS).outcome == outcome
        assert not relay.faults, "some never came about"
        assert (user / "out").read_bytes() == content
        assert b"".join(p.read_bytes() for p in sorted((user / "parts").iterdir())) == small
        passed.append(relay.passed_bytes)
    return passed


def test_cuts_and_stalls_at_any_point_change_nothing(team, relay, rng, long_form):
    def faults():
        spans = [rng.choice([2000, 300_000, 3 * MIB]) for _ in range(4)]
        return [(rng.randrange(span), rng.choice([None, None, 0.05])) for span in spans]

    for _ in range(100 if long_form else 3):
        share(team, relay, rng, 6 * MIB, faults)


@pytest.mark.slow
def test_a_transfer_that_is_cut_resumes_where_it_was(team, relay, rng):
    size = 48 * MIB
    cuts = [(size * tenths // 10, None) for tenths in (7, 9)]
    # How much would be compressed depends on timing, so nothing can be.
    assert max(share(team, relay, rng, size, cuts.copy, pattern_bytes=MIB // 2)) < 1.6 * size


@pytest.mark.slow
def test_a_connection_that_stalls_for_good_is_replaced(team, relay, rng):
    plans = iter([[(2 * MIB, 3600)], []])
    start = time.monotonic()
    share(team, relay, rng, 6 * MIB, lambda: next(plans))
    assert time.monotonic() - start > 10, "the stall was never met"


@pytest.mark.slow
def test_the_harness_notices_a_result_that_never_gets_through(team, relay, rng):
    with pytest.raises(AssertionError, match="unstored"):
        share(team, relay, rng, MIB, lambda: [(0, None)] * 10_000)
