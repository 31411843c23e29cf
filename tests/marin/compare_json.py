"""Generates configs from a seed, and prints how many Marin and hasrun agree on."""

import collections
import dataclasses
import datetime
import enum
import logging
import pathlib
import random
import sys
import warnings

import jax.numpy as jnp
import numpy as np
from hasrun import marin as ours
from marin.execution import fingerprint as theirs


@dataclasses.dataclass(frozen=True)
class Config:
    z: object
    a: object = None


class Mode(enum.Enum):
    TEXT = "text"
    PAIR = (1, 2.5)


class Level(enum.IntEnum):
    HIGH = 3


class Unknown:
    def __init__(self, inside):
        self.inside = inside


class Registered(Unknown):
    pass


Point = collections.namedtuple("Point", "x y")
HASHABLE = [None, True, 0, -7, 1 << 80, 0.1, -0.0, 1e300, float("inf"), "", 'é"\n😀', Mode.TEXT]
HASHABLE += [Mode.PAIR, Level.HIGH, pathlib.Path("/a/b"), datetime.timedelta(-1, 2, 3), (1, "a")]
HASHABLE += [
    np.float32(0.1),
    np.int8(3),
    np.dtype("f2"),
    np.float32,
    jnp.bfloat16,
    int,
    str,
    Config,
]
HASHABLE += [bool, float, dict, b"raw", 1j, frozenset([2, "2"]), pathlib.PurePosixPath("p")]
LEAVES = [
    *HASHABLE,
    float("nan"),
    np.arange(4).reshape(2, 2),
    jnp.ones(2, jnp.float16),
    np.array(1.5),
]


def generate(chance, depth):
    if depth == 0:
        return chance.choice(LEAVES)
    items = [generate(chance, chance.randrange(depth)) for _ in range(chance.randint(2, 4))]
    makers = [
        lambda: items,
        lambda: Point(*items[:2]),
        lambda: Config(*items[:2]),
        lambda: dict(zip(chance.sample("abcZé", 4), items, strict=False)),
        lambda: dict(zip(chance.sample(range(20), 4), items, strict=False)),
        lambda: set(chance.sample(HASHABLE[:16], 4)),
        lambda: Unknown(items[0]),
        lambda: Registered(items[0]),
    ]
    return chance.choice(makers)()


def outcome(module, config):
    try:
        text = module.canonical_json(config)
    except TypeError:
        return "refused"
    return text, module.fingerprint_hash(text)


warnings.simplefilter("ignore")
logging.disable()
chance = random.Random(int(sys.argv[1]))
counts = collections.Counter()
for strict in (False, True):
    for module in (ours, theirs):
        module.set_strict(strict)
        module.register_fingerprint(Registered, lambda value: {"registered": value.inside})
    for _ in range(2000):
        config = generate(chance, chance.randrange(5))
        expected = outcome(theirs, config)
        assert outcome(ours, config) == expected, (config, outcome(ours, config), expected)
        counts[expected == "refused"] += 1
print(counts[False], counts[True])
