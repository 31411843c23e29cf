"""explain and lineage among a million entries, beside the same among a thousand."""

import time
from collections.abc import Callable, Iterator

from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, within
from tests.support.user import User

PROGRAMS = ["fill_bench"]
STEPS = 5


def step(number: int) -> list[str]:
    script = f"cat f{number} f{number} > f{number + 1}"
    return ["-i", f"f{number}", "-o", f"f{number + 1}", "--", "sh", "-c", script]


def user_among(bench: Bench, entries: int) -> User:
    """Has run a chain of steps, and then edited its first input."""
    daemon = bench.team.start_daemon()
    user = bench.team.user(server=daemon.address)
    user.write("f0", "first\n")
    fingerprints = [user.run(*step(number)).fingerprint for number in range(STEPS)]
    user.write("f0", "edited\n")
    daemon.stop()
    fill = user.spawn("fill_bench", daemon.directory, str(entries), fingerprints[0])
    if fill.process.wait() != 0:
        raise RuntimeError(fill.finish().err)
    daemon.start()
    return user


def trial(user: User, arguments: list[str], expected: str) -> Callable[[], float]:
    def timed() -> float:
        start = time.perf_counter()
        result = user.hasrun(*arguments)
        elapsed = time.perf_counter() - start
        if expected not in result.out:
            raise RuntimeError(f"{arguments} printed {result.out}{result.err}")
        return elapsed

    return timed


def measure(bench: Bench) -> Iterator[Row]:
    entries = bench.scale(1_000_000, quick=10_000)
    users = [user_among(bench, count) for count in (entries, 1000)]
    for work, arguments, expected in (
        ("explain of a miss", ["explain", *step(0)], "f0' changed"),
        (f"lineage of {STEPS} steps", ["lineage", f"f{STEPS}"], "─ f0"),
    ):
        trials = (trial(user, arguments, expected) for user in users)
        many, few = bench.medians(bench.scale(100, quick=3), *trials)
        yield Row(f"{work} among {entries:,} entries", many, "among 1,000", few, within(2))
