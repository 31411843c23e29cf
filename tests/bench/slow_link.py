"""Commands and Python across a link with a round trip of 50 ms, beside the trips that they need."""

import os
import sys
from collections.abc import Iterator

from tests.bench.harness.bench import MIB, Bench, timed, timed_run, write_random
from tests.bench.harness.table import Row, within
from tests.support.link import Link
from tests.support.python import PACKAGE
from tests.support.user import User

ROUND_TRIP_SECONDS = 0.05
MAP = """
import glob, time, hasrun
@hasrun.cache
def size(path): return len(open(path).read())
paths = sorted(glob.glob("sample*"))
start = time.perf_counter()
size.map(paths)
print(time.perf_counter() - start)
"""


def row(work: str, ours: float, trips: int) -> Row:
    """One of the `trips` opens the connection."""
    return Row(work, ours, f"{trips} round trips", trips * ROUND_TRIP_SECONDS, within(1.5))


def steps(maker: User, taker: User) -> Iterator[Row]:
    for kind, flags in (("A declared", ["--no-observe"]), ("An observed", [])):
        step = [*flags, "-i", "in", "-o", "out", "--", "sh", "-c", "cat in > out"]
        for version in range(4):
            maker.write("in", str(version))
            missed = timed_run(maker, "stored", step)
        # Connect, look up, take the lease, look again, publish, give the lease back.
        yield row(f"{kind} miss, explained and stored", missed, 6)
        taker.write("in", maker.read("in"))
        yield row(f"{kind} hit, new here", timed_run(taker, "hit", step), 2 if flags else 3)
        yield row(f"{kind} hit, again", timed_run(taker, "hit", step), 2)


def directories(maker: User, taker: User, count: int) -> Iterator[Row]:
    script = f"for d in $(seq {count}); do seq $d 400 | split -l 10 - d$d/; done"
    outputs = [f"--output=d{number + 1}/" for number in range(count)]
    step = ["--no-observe", *outputs, "--", "sh", "-c", script]
    timed_run(maker, "stored", step)
    yield row(f"A hit with {count} output directories", timed_run(taker, "hit", step), 4)
    fingerprint = maker.entries("-n", "1")[0]["fingerprint"]
    yield row("`get` of them", timed(taker, "hasrun", "get", "--to=got", fingerprint), 5)
    yield row(f"`has` of {count} results", timed(taker, "hasrun", "has", *[fingerprint] * count), 2)
    yield row("`admin ls`", timed(taker, "hasrun", "admin", "ls"), 2)


def large_file(maker: User, taker: User, size: int) -> Iterator[Row]:
    write_random(maker / "large", size)
    # A window that doubles each time, from 64 KiB.
    trips = 4 + (size >> 16).bit_length()
    yield row(f"`put` of {size // MIB} MiB", timed(maker, "hasrun", "put", "large"), trips)
    fingerprint = maker.entries("-n", "1")[0]["fingerprint"]
    yield row("`get` of it", timed(taker, "hasrun", "get", fingerprint), trips)


def python_map(near: User, taker: User, count: int) -> Iterator[Row]:
    for user in (near, taker):
        user.env["PYTHONPATH"] = os.fspath(PACKAGE)
        for number in range(count):
            user.write(f"sample{number}", str(number))
        elapsed = float(user.call(sys.executable, "-c", MAP).out)
    yield row(f"Python's `map` over {count} files, all hits, new here", elapsed, 5)


def measure(bench: Bench) -> Iterator[Row]:
    team = bench.team
    with Link(team.daemon, ROUND_TRIP_SECONDS) as link:
        maker, taker = team.user(server=link.address), team.user(server=link.address)
        yield from steps(maker, taker)
        yield from directories(maker, taker, bench.scale(50, quick=20))
        yield from large_file(maker, taker, bench.scale(64, quick=8) * MIB)
        yield from python_map(team.user(), taker, bench.scale(100, quick=20))
