"""1 GiB up and down, beside bazel-remote and NativeLink."""

import shutil
import sys
from collections.abc import Iterator

from tests.bench.harness.bench import GIB, MIB, Bench, size_text
from tests.bench.harness.race import Rate, compare, take_turns
from tests.bench.harness.servers import Mode, installed_peers, servers
from tests.bench.harness.table import Row, times

PROGRAMS = ["load_generator"]
DIRECTIONS = {"up": "up", "first_down": "down for the first time", "down": "down, cached"}


def megabytes_per_second(value: float) -> str:
    return f"{value / 1e6:,.0f} MB/s"


def measure(bench: Bench) -> Iterator[Row]:
    if not (peers := installed_peers(bench)):
        print("  Not measured: --peers has neither bazel-remote nor nativelink", file=sys.stderr)
        return
    size = bench.scale(GIB, quick=64 * MIB)
    directory = bench.team.root / "stores"
    for mode in (Mode(tls, zstd) for tls in (False, True) for zstd in (False, True)):
        with servers(bench, directory, peers) as everyone:
            for server in everyone:
                server.launch(mode)
                server.await_port()
            workload = "transfer-zstd" if mode.zstd else "transfer"
            runs = take_turns(everyone, workload, "--transfer-bytes", str(size))
        shutil.rmtree(directory)
        for direction, words in DIRECTIONS.items():
            what = f"{size_text(size)}{' of CSV with zstd' if mode.zstd else ''}"
            yield compare(
                f"{what} {words}{', TLS' if mode.tls else ''}",
                {
                    name: Rate.median([r[direction] for r in own], size)
                    for name, own in runs.items()
                },
                times(2 if mode.zstd or direction == "up" else 1.5),
                megabytes_per_second,
            )
