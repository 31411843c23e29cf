"""Restoring a targets pipeline costs about as much as finding it up to date."""

from collections.abc import Iterator

from scripts.needs import Needs
from tests.bench.harness.bench import Bench, timed
from tests.bench.harness.table import Row, within
from tests.support.targets import PACKAGE, Project, find_r, install_package

NEEDS = Needs(conda=["r-base=4.5", "r-targets=1.12.0", "r-crew=1.3.0", "r-jsonlite=2.0.0"])


def measure(bench: Bench) -> Iterator[Row]:
    count = bench.scale(1000, quick=50)
    r = find_r(bench.path)
    library = install_package(r, PACKAGE, bench.team.root / "library")
    targets = f"""
        tar_target(scenario, seq_len({count})),
        tar_target(balance, simulate(scenario), pattern = map(scenario))
    """
    helper = "simulate <- function(scenario) cumsum(rnorm(100, scenario))"
    plain, producer, consumer = (
        Project(bench.user(), r, library).define(targets, helper, shared=shared)
        for shared in (False, True, True)
    )

    def make(project: Project) -> float:
        return timed(project.user, "Rscript", "-e", 'targets::tar_make(reporter = "silent")')

    def skip_all(project: Project) -> float:
        elapsed = make(project)
        if project.built():
            raise RuntimeError(f"every target should be skipped, not {set(project.built())}")
        return elapsed

    def restore() -> float:
        consumer.destroy()
        return skip_all(consumer)

    make(plain)
    make(producer)
    restored, current, reference = bench.medians(
        bench.scale(5, quick=1), restore, lambda: skip_all(producer), lambda: skip_all(plain)
    )
    name = "targets alone, nothing to do"
    yield Row(f"{count:,} branches into an empty store", restored, name, reference, within(1.5))
    yield Row(f"{count:,} branches, nothing to do", current, name, reference, within(1.5))
