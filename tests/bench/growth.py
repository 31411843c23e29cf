"""Lookups, start-up and memory with ten times the entries."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.race import rate_of
from tests.bench.harness.servers import Mode, Server, servers
from tests.bench.harness.table import Row, at_least, mebibytes, per_second, within

PROGRAMS = ["load_generator", "fill_bench"]


def measure(bench: Bench) -> Iterator[Row]:
    few = bench.scale(1_000_000, quick=10_000)
    with ExitStack() as stack:
        stores = {}
        for entries in (10 * few, few):
            directory = bench.store(f"steps-{entries}")
            (stores[entries],) = stack.enter_context(servers(bench, directory, {}))
            if not (filled := directory / "filled").exists():
                fill = [str(BIN / "fill_bench"), str(stores[entries].directory), str(entries)]
                subprocess.run(fill, check=True)
                filled.touch()
        starts = bench.medians(5, *(partial(restart, server) for server in stores.values()))
        rates = [rate_of(stores[entries], "steps", "--entries", str(entries)) for entries in stores]
        memory = [server.peak_memory_bytes() for server in stores.values()]
    among, reference = f"among {10 * few:,} entries", f"among {few:,}"
    ours, theirs = (rate.per_second for rate in rates)
    yield Row(f"Lookups {among}", ours, reference, theirs, at_least(0.5), per_second)
    yield Row(f"Start-up {among}", starts[0], reference, starts[1], within(1.5))
    yield Row(f"Peak memory {among}", memory[0], reference, memory[1], within(1.5), mebibytes)


def restart(server: Server) -> float:
    server.kill()
    start = time.perf_counter()
    server.launch(Mode())
    server.await_port()
    return time.perf_counter() - start
