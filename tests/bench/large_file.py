"""Storing and restoring one large file: time beside hashing and copying, and memory."""

import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from scripts.needs import Needs
from tests.bench.harness.bench import GIB, MIB, Bench, size_text, timed, write_random
from tests.bench.harness.table import Row, mebibytes, within
from tests.support.user import User

NEEDS = Needs(apt=["openssl", "time"])
Trial = Callable[[], float]


def prepare_to_write(size: int) -> None:
    """Leaves no dirty pages, and free memory that was in use a moment ago.

    A virtual machine may hand idle memory back to its host. Writing into such
    pages made `cp` eight times slower, and which trial meets them is chance.
    """
    os.sync()
    flags = mmap.MAP_PRIVATE | mmap.MAP_POPULATE
    mmap.mmap(-1, size + size // 2, flags=flags).close()


def transfer_trials(
    producer: User, consumer: User, size: int, write: Callable[[Path, int], object]
) -> tuple[Trial, Trial]:
    """Storing a new file from `write`, and restoring it."""

    def store() -> float:
        (producer / "big").unlink(missing_ok=True)
        write(producer / "big", size)
        prepare_to_write(size)
        return timed(producer, "hasrun", "put", "big")

    def restore() -> float:
        fingerprint = producer.entries("-n", "1")[0]["fingerprint"]
        prepare_to_write(size)
        elapsed = timed(consumer, "hasrun", "get", fingerprint)
        timed(consumer, "cmp", "big", producer / "big")
        (consumer / "big").unlink()
        return elapsed

    return store, restore


def measure_time(bench: Bench, size: int) -> Iterator[Row]:
    producer = bench.user()
    store, restore = transfer_trials(producer, bench.user(), size, write_random)

    def copy() -> float:
        prepare_to_write(size)
        elapsed = timed(producer, "sh", "-c", "cp --reflink=never big copy && sync copy")
        (producer / "copy").unlink()
        return elapsed

    store_cpu: list[float] = []
    restore_cpu: list[float] = []
    stored, restored, hashed, copied = bench.medians(
        bench.scale(3, quick=1),
        bench.with_server_cpu(store, store_cpu),
        bench.with_server_cpu(restore, restore_cpu),
        lambda: timed(producer, "openssl", "sha256", "big"),
        copy,
    )
    for verb, ours, cpu, name, reference, factor in (
        ("Restoring", restored, restore_cpu, "`openssl sha256`", hashed, 1.3),
        ("Storing", stored, store_cpu, "that, `cp` and `sync`", hashed + copied, 1.1),
    ):
        work = f"{verb} {size_text(size)}"
        yield Row(work, ours, name, reference, within(factor), server_cpu_seconds=median(cpu))


def peak_memory(bench: Bench, size: int) -> tuple[int, int]:
    """The client's and a new daemon's, over one store and one restore."""
    daemon = bench.team.start_daemon()
    user = bench.team.user(server=daemon.address)
    watched = ["time", "--format=%M", "--append", "--output=peaks", "hasrun"]
    big = write_random(user / "big", size)
    timed(user, *watched, "put", "big")
    big.unlink()
    timed(user, *watched, "get", user.entries()[0]["fingerprint"])
    big.unlink()
    return max(map(int, user.read("peaks").split())) * 1024, daemon.peak_memory_bytes()


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.scale(2 * GIB, quick=160 * MIB)
    yield from measure_time(bench, size)
    peaks = zip(peak_memory(bench, size), peak_memory(bench, size // 10), strict=True)
    for side, (large, small) in zip(("Client", "Daemon"), peaks, strict=True):
        work = f"{side}'s peak memory for {size_text(size)}"
        yield Row(work, large, "for a tenth", small, within(1.2), mebibytes)
