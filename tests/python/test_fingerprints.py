"""Values have one fingerprint exactly if no function could tell them apart."""

import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import importlib
import itertools
import os
import pickle
import random
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.python import PACKAGE, script

sys.path.insert(0, str(PACKAGE))
Key = importlib.import_module("hasrun._key").Key
SEED = int(os.environ.get("HASRUN_TEST_SEED", "1"))


def fingerprint(value):
    key = Key([])
    key.add("parameter", "x", value)
    return frozenset(key.fields)


@dataclasses.dataclass(frozen=True)
class Pair:
    a: object
    b: object


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 0


# Few leaves, and alike, so that generated values often nearly meet.
LEAVES = [None, 0, 1, -1, 1 << 70, 0.0, -0.0, 1.0, True, False, 1j, "", "a", "ab", "1", "None"]
LEAVES += [b"", b"a", Colour.RED, Colour.BLUE, Path("a"), np.int64(1), np.float32(1), "\udce9"]


def generate(chance, depth, hashable=False):
    """A value, and text that is the same exactly for the values that are alike."""
    kind = chance.choice(["leaf", "tuple", "frozenset", "pair", "list", "set", "dict", "array"])
    if depth == 0 or kind == "leaf" or (hashable and kind in ("list", "set", "dict", "array")):
        number = chance.randrange(len(LEAVES))
        return LEAVES[number], str(number)
    if kind == "array":
        dtype, shape = chance.choice(["i4", "f4", "u1"]), chance.choice([(0,), (2,), (1, 2), ()])
        fill = chance.randrange(2) if 0 not in shape else 0
        return np.full(shape, fill, dtype), f"array{dtype, shape, fill}"
    inner = hashable or kind in ("set", "frozenset", "dict")
    count = 2 if kind == "pair" else chance.randrange(3)
    items = [generate(chance, depth - 1, inner) for _ in range(count)]
    if kind in ("set", "frozenset", "dict"):
        items = [item for n, item in enumerate(items) if item[0] not in {v for v, _ in items[:n]}]
    values, texts = [value for value, _ in items], [text for _, text in items]
    make = {"pair": lambda v: Pair(*v), "dict": lambda v: {item: item for item in v}}.get(kind)
    make = make or {"tuple": tuple, "list": list, "set": set, "frozenset": frozenset}[kind]
    return make(values), f"{kind}{sorted(texts) if 'set' in kind else texts}"


def test_generated_values_share_a_fingerprint_exactly_if_they_are_alike():
    chance = random.Random(SEED)
    by_text, by_fingerprint = {}, {}
    for _ in range(3000):
        value, text = generate(chance, chance.randrange(4))
        found = fingerprint(value)
        assert fingerprint(copy.deepcopy(value)) == found, (SEED, value)
        assert by_text.setdefault(text, found) == found, (SEED, value)
        assert by_fingerprint.setdefault(found, text) == text, (SEED, value)
    assert 500 < len(by_text) < 2500


def cycle(*items):
    loop = list(items)
    loop.append(loop)
    return loop


def distinct():
    grid, frame = np.arange(6).reshape(2, 3), pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    times = pd.date_range("2027-01-01", periods=2)
    yield from (["a", "b"], ["ab"], ["a b"], "a", ["a"], [["a"]], [1] * 9, [1.0] * 9, [True] * 9)
    yield from ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2, "b": 1}, cycle(1), cycle(cycle(1)))
    yield from (collections.OrderedDict(a=1), collections.defaultdict(int, a=1), {"a": 1})
    yield from (decimal.Decimal("1.0"), decimal.Decimal("1.00"), range(2), range(3), 10**5000)
    yield from (datetime.datetime(2027, 1, 1), datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC))
    yield from (grid, grid.T, grid.reshape(3, 2), grid.view("f8"), grid.astype(">i8"), grid[:, ::2])
    yield from (np.ma.array(grid), np.ma.array(grid, mask=grid > 2), grid.astype(object))
    yield from (grid.astype("M8[s]"), grid.astype("M8[D]"), grid.astype("U1"), grid.astype("T"))
    yield from (np.zeros(1, [("a", "i4")]), np.zeros(1, [("b", "i4")]))
    yield from (np.random.default_rng(1), np.random.default_rng(2), np.sin, np.cos, np.mean, len)
    yield from (frame, frame[["b", "a"]], frame.set_index("b"), frame[::-1], frame.rename_axis("i"))
    yield from (frame.astype({"a": "Int64"}), frame.astype({"b": "category"}), frame["a"])
    yield from (
        frame.assign(b=["x", None]),
        frame.assign(b=[None, "x"]),
        frame.set_index(["a", "b"]),
    )
    yield from (times, times.tz_localize("UTC"), times.to_period(), pd.Series(times))
    yield from (
        pd.Series([1, "1"]),
        pd.Series(["1", 1]),
        lambda: 1,
        lambda: 2,
        "a".upper,
        "b".upper,
    )


def test_values_that_are_nearly_alike_differ_and_are_stable():
    values = list(distinct())
    found = list(map(fingerprint, values))
    for i, j in itertools.combinations(range(len(values)), 2):
        assert found[i] != found[j], (values[i], values[j])
    for value, again, expected in zip(values, distinct(), found, strict=True):
        assert fingerprint(again) == expected, value


def test_how_a_value_was_put_together_doesnt_matter():
    whole = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    pieced = whole[["a"]].assign(b=[3.0, 4.0])
    assert (
        fingerprint(whole) == fingerprint(pieced) == fingerprint(pickle.loads(pickle.dumps(whole)))
    )
    strided = np.arange(3_000_000)[::2]
    assert fingerprint(strided) == fingerprint(strided.copy())
    shared = [1]
    assert fingerprint([shared, shared]) == fingerprint([[1], [1]])


@pytest.mark.parametrize("order", "CF")
def test_a_large_array_isnt_copied_and_every_part_counts(order):
    array = np.zeros((2500, 2000), order=order)
    tracemalloc.start()
    found = {fingerprint(array)}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10
    for place in ((0, 0), (1234, 567), (-1, -1)):
        array[place] = 1
        found.add(fingerprint(array))
    assert len(found) == 4


def test_hash_seeds_dont_matter(user):
    source = """
        import dataclasses, enum
        @dataclasses.dataclass(frozen=True)
        class Config: names: frozenset
        Mode = enum.Enum("Mode", "A B C")
        @hasrun.cache
        def f(x): print("ran")
        f([set("abcdef"), {Config(frozenset("xyz")), Config(frozenset("uvw"))}, set(Mode)])
    """
    assert [len(script(user, source, env={"PYTHONHASHSEED": s}).ran) for s in "123"] == [1, 0, 0]
