"""Storing and restoring a tree of small files, beside `cp -r`."""

import itertools
import os
from collections.abc import Iterator
from statistics import median

from tests.bench.harness.bench import Bench, timed
from tests.bench.harness.table import Row, within


def measure(bench: Bench) -> Iterator[Row]:
    count, rounds = bench.scale(10_000, quick=1_000), bench.scale(5, quick=1)
    producer, consumer = bench.user(), bench.user()
    # Nothing is deleted before the end, since that slows file creation for a while.
    for tree in range(rounds):
        for number in range(count):
            producer.write(f"tree{tree}/{number // 100}/{number}", os.urandom(4096))
    to_store, to_copy = itertools.count(), itertools.count()

    def store() -> float:
        os.sync()
        return timed(producer, "hasrun", "put", f"tree{next(to_store)}")

    def restore() -> float:
        fingerprint = producer.entries("-n", "1")[0]["fingerprint"]
        os.sync()
        return timed(consumer, "hasrun", "get", fingerprint)

    def copy() -> float:
        name = f"tree{next(to_copy)}"
        os.sync()
        return timed(consumer, "cp", "-r", producer / name, f"{name}.copy")

    store_cpu: list[float] = []
    restore_cpu: list[float] = []
    trials = bench.with_server_cpu(store, store_cpu), bench.with_server_cpu(restore, restore_cpu)
    stored, restored, copied = bench.medians(rounds, *trials, copy)
    timed(consumer, "diff", "-r", "tree0", "tree0.copy")
    for verb, ours, cpu, factor in (
        ("Restoring", restored, restore_cpu, 1.25),
        ("Storing", stored, store_cpu, 1.5),
    ):
        work = f"{verb} {count:,} files of 4 KiB"
        yield Row(work, ours, "`cp -r`", copied, within(factor), server_cpu_seconds=median(cpu))
