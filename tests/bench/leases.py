"""How soon a waiter has its result, and what leases cost."""

import itertools
import json
import os
import select
import signal
import time
from collections.abc import Iterator

from tests.bench.harness.bench import Bench, timed_run
from tests.bench.harness.table import Row, within
from tests.support.user import LATCH

PROGRAMS = ["lease_bench"]
SCRIPT = f"{LATCH}; echo made > out"


def measure(bench: Bench) -> Iterator[Row]:
    holder, waiter = bench.user(), bench.user()
    numbers = itertools.count()
    flags: list[str] = []

    def wait() -> float:
        """From the end of the holder's command, so with its publish, to the waiter's exit."""
        flags[:] = ["--no-observe", "-o", "out", "-p", f"round={next(numbers)}"]
        (waiter / "out").unlink(missing_ok=True)
        running = holder.start(SCRIPT, *flags)
        sleeper = int(running.read_line().split()[1])
        waiting = waiter.start(SCRIPT, *flags)
        assert waiting.process.stderr
        waiting.process.stderr.readline()
        exit_event = os.pidfd_open(waiting.process.pid)
        start = time.perf_counter()
        os.kill(sleeper, signal.SIGKILL)
        select.select([exit_event], [], [])
        elapsed = time.perf_counter() - start
        os.close(exit_event)
        if (running.finish().outcome, waiting.finish().outcome) != ("stored", "hit"):
            raise RuntimeError("the waiter didn't get the holder's result")
        return elapsed

    def hit() -> float:
        (waiter / "out").unlink()
        return timed_run(waiter, "hit", [*flags, "--", "sh", "-c", SCRIPT])

    waited, plain = bench.medians(bench.scale(100, quick=3), wait, hit)
    yield Row("A waiter's result, after the holder's command", waited, "a hit", plain, within(3))

    count = bench.scale(1000, quick=50)
    cost = json.loads(holder.call("lease_bench", str(bench.daemon.process.pid), str(count)).out)
    yield Row(
        "Taking and ending a lease",
        cost["lease_seconds"],
        "a lookup",
        cost["lookup_seconds"],
        within(4),
    )
    yield Row(
        f"The daemon's threads with {count:,} waiters",
        cost["threads_crowded"],
        "with none",
        cost["threads_alone"],
        within(1.5),
        unit="{:.0f}".format,
    )
