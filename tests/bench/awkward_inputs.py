"""Deep trees, many tiny files, long recipes and much output, beside plain tools.

HASRUN_BENCH_FILES sets the number of tiny files.
"""

import itertools
import os
from collections.abc import Iterator, Sequence

from tests.bench.harness.bench import MIB, Bench, timed, timed_run
from tests.bench.harness.table import Row, within


def tree(bench: Bench, what: str, script: str) -> Iterator[Row]:
    """`script` makes the directory `tree`."""
    command = ["sh", "-c", script]
    plain = bench.user()
    alone = timed(plain, *command)
    copied = timed(plain, "cp", "-r", "tree", "copy")
    examined = timed(plain, "du", "-s", "tree")
    for kind, flags in (("declared", ["--no-observe", "-o", "tree"]), ("observed", [])):
        # Otherwise the second kind would find its files stored.
        daemon = bench.team.start_daemon()
        maker, taker = (bench.team.user(server=daemon.address) for _ in range(2))
        step = [*flags, "--", *command]
        stored = timed_run(maker, "stored", step)
        yield Row(f"Making {what}, {kind}", stored, "that and `cp -r`", alone + copied, within(2))
        yield Row("Restoring it", timed_run(taker, "hit", step), "`cp -r`", copied, within(1.5))
        in_place = timed_run(taker, "hit", step)
        yield Row("A hit with it in place", in_place, "`du -s`", examined, within(5))
    reader = ["grep", "-rc", "", "tree"]
    read = timed(plain, *reader)
    for kind, flags in (("declared", ["--no-observe", "-i", "tree"]), ("observed", [])):
        user = bench.user()
        step = [*flags, "--", *reader]
        stored = timed_run(user, "stored", step, cwd=plain.workspace)
        yield Row(f"Reading it, {kind}", stored, "`grep -r` alone", read, within(10))
        hit = timed_run(user, "hit", step, cwd=plain.workspace)
        yield Row("A hit on that", hit, "`du -s`", examined, within(5))


def long_recipe(bench: Bench, count: int) -> Iterator[Row]:
    user = bench.user()
    for number in range(count):
        user.write(f"in/{number}", str(number))

    def step(size: int) -> Sequence[str]:
        outputs = [f"out/{size}-{number}" for number in range(size // 5)]
        flags = ((f"-iin/{number}", f"-pp{number}=1") for number in range(size))
        declared = [*itertools.chain(*flags), *(f"-o{output}" for output in outputs)]
        return [*declared, "--", "touch", *outputs]

    work = f"{count:,} inputs, as many parameters and {count // 5:,} outputs"
    for outcome, name in (("stored", "Storing"), ("hit", "A hit with")):
        tenth, whole = (timed_run(user, outcome, step(size)) for size in (count // 10, count))
        yield Row(f"{name} {work}", whole, "a tenth of each", tenth, within(12))


def much_output(bench: Bench, size: int) -> Iterator[Row]:
    user = bench.user()
    script = f"seq {size} | head -c {size}"
    alone = timed(user, "sh", "-c", f"{script} | tee text | openssl sha256")
    step = ["--no-observe", "--", "sh", "-c", script]
    stored = timed_run(user, "stored", step)
    work = f"Storing {size // MIB} MiB of standard output"
    yield Row(work, stored, "`tee` and `openssl sha256`", alone, within(2))
    plain = timed(user, "sh", "-c", "openssl sha256 text; cat text")
    hit = timed_run(user, "hit", step)
    yield Row("Replaying it", hit, "`openssl sha256` and `cat`", plain, within(2))


def measure(bench: Bench) -> Iterator[Row]:
    depth = bench.scale(1000, quick=50)
    deep = (
        f"mkdir -p tree/{'d/' * depth}; p=tree; while echo $p > $p/f; [ -d $p/d ]; do p=$p/d; done"
    )
    yield from tree(bench, f"a tree {depth:,} deep", deep)
    count = int(os.environ.get("HASRUN_BENCH_FILES", bench.scale(50_000, quick=1000)))
    tiny = f"mkdir tree; cd tree; seq {count} | split -l 1 -a 5"
    yield from tree(bench, f"{count:,} tiny files", tiny)
    yield from long_recipe(bench, bench.scale(20_000, quick=500))
    yield from much_output(bench, bench.scale(512, quick=16) * MIB)
