"""A lazy hit costs the same whatever the size of the output."""

from collections.abc import Iterator

from tests.bench.harness.bench import MIB, Bench, size_text, timed_run
from tests.bench.harness.table import Row, within


def measure(bench: Bench) -> Iterator[Row]:
    large, small = bench.scale(10**10, quick=128 * MIB), 1000
    producer, consumer = bench.user(), bench.user()

    def step(size: int) -> list[str]:
        return ["--lazy", "--", "truncate", f"--size={size}", f"out{size}"]

    def hit(size: int) -> float:
        (consumer / f"out{size}.hasrun").unlink(missing_ok=True)
        return timed_run(consumer, "hit", step(size))

    for size in (large, small):
        timed_run(producer, "stored", step(size))
    ours, reference = bench.medians(
        bench.scale(200, quick=20), lambda: hit(large), lambda: hit(small)
    )
    yield Row(f"Lazy hit on {size_text(large)}", ours, "on 1 KB", reference, within(1.2))
