"""Cached Python functions beside joblib, which keeps its results on the local disk."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from scripts.needs import Needs
from tests.bench.harness.bench import Bench
from tests.bench.harness.table import Row, faster, within
from tests.support.python import PACKAGE

NEEDS = Needs(pip=["numpy==2.4.6", "joblib==1.6.0"])


def measure(bench: Bench) -> Iterator[Row]:
    user = bench.user()
    program = Path(__file__).with_name("harness") / "functions.py"
    user.write("main.py", program.read_bytes())
    calls, size = bench.scale(1000, quick=50), bench.scale(100_000_000, quick=1_000_000)
    env = {"PYTHONPATH": str(PACKAGE), "OPENBLAS_NUM_THREADS": "1"}
    result = user.call(sys.executable, "main.py", str(calls), str(size), env=env)
    if result.status != 0 or result.err:
        raise RuntimeError(result.err)
    took = json.loads(result.out)
    array = f"{size // 1_000_000} MB array"
    yield Row("Python: a small hit", took["hit"], "joblib", took["joblib hit"], within(2))
    yield Row("Python: f.map, per hit", took["map"], "joblib", took["joblib hit"], faster(3))
    work = f"Python: a hit with a {array} as argument"
    yield Row(work, took["argument"], "joblib", took["joblib argument"], faster(1.8))
    work = f"Python: a hit with a {array} as result"
    yield Row(work, took["result"], "SHA-256 of it", took["hashing"], within(2))
