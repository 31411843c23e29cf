"""100 steps restored into an empty workspace, beside DVC and Snakemake."""

from collections.abc import Iterator

from tests.bench.harness.bench import Bench
from tests.bench.harness.runners import Declared, Dvc, Observed, Snakemake
from tests.bench.harness.table import Row, faster


def measure(bench: Bench) -> Iterator[Row]:
    steps = bench.scale(100, quick=10)
    runners = [Declared(bench, steps), Observed(bench, steps), Snakemake(bench, steps)]
    trials = [runner.restore_elsewhere for runner in runners]
    declared, observed, snakemake = bench.medians(bench.scale(5, quick=1), *trials)
    dvc = Dvc(bench, steps)  # It takes long enough for one round to do.
    work = f"{steps} steps into an empty workspace"
    yield Row(f"{work}, declared", declared, runners[-1].name, snakemake, faster(3))
    yield Row(f"{work}, declared", declared, dvc.name, dvc.restore_elsewhere(), faster(25))
    yield Row(f"{work}, observed", observed, runners[-1].name, snakemake, faster(2))
