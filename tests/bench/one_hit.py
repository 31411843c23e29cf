"""One hit, whole process, beside DVC and Snakemake."""

from collections.abc import Iterator

from tests.bench.harness.bench import Bench
from tests.bench.harness.runners import Declared, Dvc, Observed, Snakemake
from tests.bench.harness.table import Row, faster


def measure(bench: Bench) -> Iterator[Row]:
    peers = [Dvc(bench, 1), Snakemake(bench, 1)]
    theirs = bench.medians(bench.scale(7, quick=1), *(peer.restore_in_place for peer in peers))
    for runner in (Declared(bench, 1), Observed(bench, 1)):
        rounds = bench.scale(500, quick=50)
        before = bench.daemon.cpu_seconds()
        (ours,) = bench.medians(rounds, runner.restore_in_place)
        cpu = (bench.daemon.cpu_seconds() - before) / rounds
        for peer, reference in zip(peers, theirs, strict=True):
            work = f"One hit, {runner.name}"
            yield Row(work, ours, peer.name, reference, faster(50), server_cpu_seconds=cpu)
