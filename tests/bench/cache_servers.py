"""Small calls among a million entries, beside bazel-remote and NativeLink."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.race import compare, race
from tests.bench.harness.servers import Mode, Server, installed_peers, servers
from tests.bench.harness.table import Row, faster, mebibytes, times, within

PROGRAMS = ["load_generator", "fill_bench"]
WORKLOADS = {
    "actions": ("`GetActionResult`, 3 outputs", 1),
    "trees": ("`GetActionResult`, a tree of 1,000 files", 5),
    "missing-hot": ("`FindMissingBlobs`, a hot set", 2),
    "missing-random": ("`FindMissingBlobs`, random keys", 0.5),
    "read": ("4 KiB reads", 3),
    "write": ("Durable 4 KiB writes", 5),
}


def measure(bench: Bench) -> Iterator[Row]:
    if not (peers := installed_peers(bench)):
        print("  Not measured: --peers has neither bazel-remote nor nativelink", file=sys.stderr)
        return
    entries = bench.scale(1_000_000, quick=10_000)
    flags = ["--entries", str(entries), "--seconds", str(bench.scale(15, quick=3) / 10)]
    with servers(bench, bench.store(f"servers-{entries}"), peers) as everyone:
        for server in everyone:
            fill(server, entries)
        for mode in (Mode(), Mode(tls=True)):
            suffix = ", TLS" if mode.tls else ""
            for server in everyone:
                server.launch(mode)
                server.await_port()
                server.load("warm", *flags)
            for workload, (work, factor) in WORKLOADS.items():
                rates = race(everyone, workload, *flags)
                yield compare(work + suffix, rates, times(factor))
                if workload == "actions":
                    rates |= race(everyone[:1], "steps", *flags)
                    yield compare(f"Lookups through the library{suffix}", rates, times(10))
            if not mode.tls:
                yield memory(everyone)
                yield recovery(everyone, flags)
            for server in everyone:
                server.kill()


def fill(server: Server, entries: int) -> None:
    filled = server.directory.with_suffix(".filled")
    if filled.exists():
        return
    if server.name == "hasrund":
        subprocess.run([BIN / "fill_bench", server.directory, str(entries)], check=True)
    server.launch(Mode())
    server.await_port()
    server.load("fill", "--entries", str(entries))
    server.kill()
    filled.touch()


def memory(everyone: Sequence[Server]) -> Row:
    ours, *peers = ((server.peak_memory_bytes(), server.name) for server in everyone)
    (least, name), *rest = sorted(peers)
    note = "".join(f"; {peer}: {mebibytes(size)}" for size, peer in rest)
    return Row("Peak resident memory", ours[0], name, least, within(0.25), mebibytes, note=note)


def recovery(everyone: Sequence[Server], flags: Sequence[str]) -> Row:
    ours, *peers = ((seconds_to_recover(server, flags), server.name) for server in everyone)
    (least, name), *rest = sorted(peers)
    note = "".join(f"; {peer}: {took:.3g} s" for took, peer in rest)
    return Row("From `kill -9` under writes to a hit", ours[0], name, least, faster(10), note=note)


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
