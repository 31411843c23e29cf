"""Batched lookups through the daemon, beside bare RocksDB."""

import json
import subprocess
from collections.abc import Iterator

from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, at_least, per_second

PROGRAMS = ["lookup_bench"]


def measure(bench: Bench) -> Iterator[Row]:
    entries = bench.scale(1_000_000, quick=20_000)
    figures = json.loads(subprocess.check_output([BIN / "lookup_bench", str(entries)]))
    yield Row(
        f"Batched lookups among {entries:,} entries",
        figures["keys_per_second"],
        "bare RocksDB `MultiGet`",
        figures["bare_keys_per_second"],
        at_least(0.7),
        per_second,
    )
