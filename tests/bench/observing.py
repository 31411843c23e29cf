"""What observing costs a run, and what a hit saves an observed one."""

import os
import sys
from collections.abc import Iterator

from scripts.needs import Needs
from tests.bench.harness.bench import Bench, timed, timed_run
from tests.bench.harness.table import Row, faster, within
from tests.support import pipeline

NEEDS = Needs(apt=pipeline.PACKAGES, pip=["pandas==3.1.2"])


def measure_pipeline(bench: Bench) -> Row:
    user = bench.user()

    def run(*prefix: str) -> float:
        timed(user, "sh", "-c", "rm -rf ./*")
        pipeline.give_inputs(user)
        return sum(timed(user, *prefix, *step.command) for step in pipeline.STEPS)

    def observed() -> float:
        return run("hasrun", "run", "--refresh", "--require-cache", "--")

    observed()  # Hashes the tools, once for all.
    ours, direct = bench.medians(bench.scale(9, quick=1), observed, run)
    if len(user.entries()) != len(pipeline.STEPS):
        raise RuntimeError("the pipeline wasn't stored")
    return Row("The pipeline, observed and stored", ours, "run directly", direct, within(1.05))


def measure_pandas(bench: Bench) -> Iterator[Row]:
    user = bench.user()
    user.env["PATH"] = f"{os.path.dirname(sys.executable)}:{user.env['PATH']}"
    user.write("step.py", "import pandas\nprint(pandas.__version__)\n")
    command = ["python", "step.py"]
    timed_run(user, "stored", ["--", *command])
    observed, hit, direct = bench.medians(
        bench.scale(15, quick=2),
        lambda: timed_run(user, "stored", ["--refresh", "--", *command]),
        lambda: timed_run(user, "hit", ["--", *command]),
        lambda: timed(user, *command),
    )
    yield Row(
        "Importing pandas, observed and stored", observed, "run directly", direct, within(1.4)
    )
    yield Row("A hit on that step", hit, "run directly", direct, faster(20))


def measure(bench: Bench) -> Iterator[Row]:
    yield measure_pipeline(bench)
    yield from measure_pandas(bench)
