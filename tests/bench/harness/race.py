"""Gives servers the same load in turn, and compares ours with the fastest of the others."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tests.bench.harness.servers import Server
from tests.bench.harness.table import Row, Target, per_second, seconds

ROUNDS = 3


@dataclass(frozen=True)
class Rate:
    per_second: float
    cpu_seconds: float  # The server's, for each operation.

    @staticmethod
    def median(runs: Sequence[Any], unit: int = 1) -> "Rate":
        return Rate(
            statistics.median(run["operations"] / run["seconds"] for run in runs),
            statistics.median(run["server_cpu_seconds"] / run["operations"] * unit for run in runs),
        )


def take_turns(servers: Sequence[Server], workload: str, *flags: str) -> dict[str, list[Any]]:
    runs: dict[str, list[Any]] = {server.name: [] for server in servers}
    for _ in range(ROUNDS):
        for server in servers:
            runs[server.name].append(
                server.load(workload, *flags, "--directory", str(server.directory))
            )
    return runs


def rate_of(server: Server, workload: str, *flags: str) -> Rate:
    server.read_files()
    return Rate.median([server.load(workload, *flags) for _ in range(ROUNDS)])


def compare(
    work: str, rates: Mapping[str, Rate], target: Target, unit: Callable[[float], str] = per_second
) -> Row:
    """Ours comes first in `rates`."""
    (_, ours), *peers = rates.items()
    (name, best), *rest = sorted(peers, key=lambda peer: -peer[1].per_second)
    slower = (f"; {peer}: {unit(r.per_second)} at {seconds(r.cpu_seconds)}" for peer, r in rest)
    note = f" at {seconds(best.cpu_seconds)}{''.join(slower)}"
    return Row(work, ours.per_second, name, best.per_second, target, unit, ours.cpu_seconds, note)
