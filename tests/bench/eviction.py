"""What the default eviction policy saves over LRU, and what evicting costs lookups."""

import json
import subprocess
from collections.abc import Iterator

from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, within

PROGRAMS = ["eviction_bench"]


def measure(_: Bench) -> Iterator[Row]:
    figures = json.loads(subprocess.check_output([BIN / "eviction_bench"]))
    for work, key, bound in [
        ("Recompute time", "recompute_over_lru", 0.1),
        ("The same, all costs and sizes equal", "recompute_over_lru_with_equal_costs_and_sizes", 1),
    ]:
        worst = max(figures[key].values())
        yield Row(f"{work}, worst trace", worst, "LRU", 1, within(bound), "{:.1%}".format)
    millis = figures["lookup_p99"]
    evicting, idle = millis["writing_and_evicting_ms"] / 1e3, millis["idle_ms"] / 1e3
    yield Row("Lookup p99 while writing and evicting", evicting, "idle", idle, within(2))
