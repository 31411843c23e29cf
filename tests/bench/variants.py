"""A hit among thousands of stored variants of one observed command line."""

import random
from collections.abc import Iterator

from tests.bench.harness.bench import Bench, timed_run
from tests.bench.harness.table import Row, within


def compare(bench: Bench, count: int, script: str) -> list[float]:
    """Seconds for a hit among `count` variants, and for one on the only variant."""
    producer, consumer = bench.user(), bench.user()
    many, single = (["--", "sh", "-c", f"{script} # {name}"] for name in ("many", "single"))
    for number in range(count):
        for user in (producer, consumer):
            user.write(f"data{number}", f"{number}\n")
        producer.write("config", f"data{number}\n")
        timed_run(producer, "stored", many)
    timed_run(producer, "stored", single)
    # The consumer meets each variant for the first time, so nothing remembered helps.
    unseen = random.Random(1).sample(range(count), min(count, 200))

    def hit(step: list[str], number: int) -> float:
        consumer.write("config", f"data{number}\n")
        return timed_run(consumer, "hit", step)

    return bench.medians(
        len(unseen), lambda: hit(many, unseen.pop()), lambda: hit(single, count - 1)
    )


def measure(bench: Bench) -> Iterator[Row]:
    count = bench.scale(2_000, quick=100)
    for kind, script, factor in (
        ("one file", "cat config", 1.2),
        ("a file each", 'read -r name < config; cat "$name"', 2),
    ):
        among_many, alone = compare(bench, count, script)
        work = f"A hit among {count:,} variants that read {kind}"
        yield Row(work, among_many, "the only variant", alone, within(factor))
