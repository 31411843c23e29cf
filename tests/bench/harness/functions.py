"""Run as a user by python_functions.py: prints the median seconds of each kind of hit."""

import hashlib
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

hasrun, joblib, numpy = map(importlib.import_module, ("hasrun", "joblib", "numpy"))
ROUNDS = 9


def square(x: int) -> int:
    return x * x


def first(array: Any) -> float:
    return float(array[0])


def noise(size: int) -> Any:
    return numpy.random.default_rng(0).random(size // 8)


def main(calls: int, size: int) -> None:
    memory = joblib.Memory("joblib", verbose=0)
    ours = {function: hasrun.cache(function) for function in (square, first, noise)}
    theirs = {function: memory.cache(function) for function in (square, first)}
    numbers, array = range(calls), noise(size)
    trials: dict[str, tuple[int, Callable[[], object]]] = {
        "hit": (calls, lambda: list(map(ours[square], numbers))),
        "joblib hit": (calls, lambda: list(map(theirs[square], numbers))),
        "map": (calls, lambda: ours[square].map(numbers)),
        "argument": (1, lambda: ours[first](array)),
        "joblib argument": (1, lambda: theirs[first](array)),
        # Touching each page counts, since the array is mapped.
        "result": (1, lambda: ours[noise](size)[::512].sum()),
        "hashing": (1, lambda: hashlib.sha256(array).digest()),
    }
    for _, trial in trials.values():
        trial()
    assert ours[square].has(calls - 1)
    assert ours[first].has(array)
    assert ours[noise].has(size)
    seconds: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(ROUNDS):
        for name, (count, trial) in trials.items():
            start = time.perf_counter()
            trial()
            seconds[name].append((time.perf_counter() - start) / count)
    print(json.dumps({name: statistics.median(each) for name, each in seconds.items()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
