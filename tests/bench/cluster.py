"""A daemon on PostgreSQL, beside the same statement sent straight to the database."""

import json
import os
import subprocess
from collections.abc import Iterator

from scripts.needs import Needs
from scripts.project import BIN
from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, at_least, per_second, within
from tests.support.minio import PACKAGE, running_minio
from tests.support.postgres import running_postgres

NEEDS = Needs(apt=["curl", "postgresql"], conda=[PACKAGE])
PROGRAMS = ["cluster_bench"]


def measure(bench: Bench) -> Iterator[Row]:
    entries = bench.scale(500_000, quick=20_000)
    with (
        running_postgres("shared_buffers=1GB", "max_wal_size=4GB") as postgres,
        running_minio(bench.peer("minio"), logged=False) as minio,
    ):
        command = [str(BIN / "cluster_bench"), postgres.make_database(), minio.make_bucket()]
        env = os.environ | postgres.env | minio.env
        figures = json.loads(subprocess.check_output([*command, str(entries)], env=env))
    yield Row(
        f"Batched lookups among {entries:,} entries in PostgreSQL",
        figures["keys_per_second"],
        "the same statement through libpq",
        figures["direct_keys_per_second"],
        at_least(0.7),
        per_second,
        note=f" (ours, decoding every entry too: {per_second(figures['parsed_keys_per_second'])})",
    )
    tables = figures["tables_per_result"]
    parts = ", ".join(f"`{name}` {size}" for name, size in sorted(tables.items()) if size > 50)
    yield Row(
        f"A result's rows, published at {figures['publishes_per_second']:,.0f}/s",
        sum(tables.values()),
        "what counts towards `max_size`",
        figures["estimate_per_result"],
        within(1.25),
        "{:,.0f} B".format,
        note=f" (the rows: {parts})",
    )
