"""Small calls among a million entries, beside bazel-remote and NativeLink."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.race import Rate, compare, rate_of
from tests.bench.harness.servers import Hasrund, Mode, Server, installed_peers, servers
from tests.bench.harness.table import Row, Target, faster, mebibytes, seconds, times, within

PROGRAMS = ["load_generator", "fill_bench"]
WORKLOADS = {
    "actions": ("`GetActionResult`, 3 outputs", 1),
    "trees": ("`GetActionResult`, a tree of 1,000 files", 5),
    "missing-hot": ("`FindMissingBlobs`, a hot set", 2),
    "missing-random": ("`FindMissingBlobs`, random keys", 0.5),
    "read": ("4 KiB reads", 3),
    "write": ("Durable 4 KiB writes", 5),
}


@dataclass
class Figures:
    rates: dict[tuple[str, bool], Rate] = field(default_factory=dict)  # By workload and TLS.
    memory_bytes: float = 0
    recovery_seconds: float = 0


def measure(bench: Bench) -> Iterator[Row]:
    if not (peers := installed_peers(bench)):
        print("  Not measured: --peers has neither bazel-remote nor nativelink", file=sys.stderr)
        return
    entries = bench.scale(1_000_000, quick=10_000)
    flags = ["--entries", str(entries), "--seconds", "0.3" if bench.quick else "1"]
    # One after another: together their files wouldn't fit in the page cache, and one's work in
    # the background would slow the next.
    with servers(bench, bench.store(f"servers-{entries}"), peers) as everyone:
        found = {server.name: examine(server, entries, flags) for server in everyone}
    for tls in (False, True):
        suffix = ", TLS" if tls else ""
        rates = {name: figures.rates["actions", tls] for name, figures in found.items()}
        rates[Hasrund.name] = found[Hasrund.name].rates["steps", tls]
        yield compare(f"Lookups through the library{suffix}", rates, times(10))
        for workload, (work, factor) in WORKLOADS.items():
            rates = {name: figures.rates[workload, tls] for name, figures in found.items()}
            yield compare(work + suffix, rates, times(factor))
    memory = {name: figures.memory_bytes for name, figures in found.items()}
    yield against_least("Peak resident memory", memory, within(0.25), mebibytes)
    recovery = {name: figures.recovery_seconds for name, figures in found.items()}
    yield against_least("From `kill -9` under writes to a hit", recovery, faster(10), seconds)


def examine(server: Server, entries: int, flags: Sequence[str]) -> Figures:
    fill(server, entries)
    figures = Figures()
    server.launch(Mode())
    server.await_port()
    for tls in (False, True):
        if not tls or server.turn_on_tls():
            server.read_files()
            server.load("warm", *flags)
        for workload in ["steps", *WORKLOADS] if isinstance(server, Hasrund) else WORKLOADS:
            figures.rates[workload, tls] = rate = rate_of(server, workload, *flags)
            print(f"  {server.name}, {workload}{', TLS' * tls}: {rate}", file=sys.stderr)
        figures.memory_bytes = max(figures.memory_bytes, server.peak_memory_bytes())
    figures.recovery_seconds = seconds_to_recover(server, flags)
    server.kill()
    return figures


def fill(server: Server, entries: int) -> None:
    filled = server.directory.with_suffix(".filled")
    if filled.exists():
        return
    if isinstance(server, Hasrund):
        subprocess.run([BIN / "fill_bench", server.directory, str(entries)], check=True)
    server.launch(Mode())
    server.await_port()
    for workload in ("fill", "fill-pages"):
        server.load(workload, "--entries", str(entries))
    server.kill()
    filled.touch()


def against_least(
    work: str, figures: dict[str, float], target: Target, unit: Callable[[float], str]
) -> Row:
    (ours, _), *peers = ((figure, name) for name, figure in figures.items())
    (least, name), *rest = sorted(peers)
    note = "".join(f"; {peer}: {unit(figure)}" for figure, peer in rest)
    return Row(work, ours, name, least, target, unit, note=note)


def seconds_to_recover(server: Server, flags: Sequence[str]) -> float:
    writer = server.start_load("write", "--seconds", "60")
    time.sleep(3)
    start = time.perf_counter()
    server.kill()
    server.launch(server.mode)
    server.await_port()
    server.load("await-hit", *flags)
    took = time.perf_counter() - start
    writer.communicate()
    return took
