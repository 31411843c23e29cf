"""Mixed load on a cluster, with eviction, and what must hold afterwards."""

import hashlib
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from tests.support.service import eventually
from tests.support.user import NONCE

WORKERS = 4
STEPS = 60


def content(number):
    """A command that prints bytes which don't compress, for the index or for the bucket."""
    size = 2000 if number % 3 == 0 else 200_000 + number
    return f"head -c {size} /dev/zero | openssl enc -aes-128-ctr -K {number:032x} -iv {0:032x}"


@cache
def expected(number):
    return subprocess.check_output(content(number), shell=True)


def step(number):
    """Its files are shared with other steps, in both namespaces, and its stamp is its own."""
    script = f"{content(number)} > out/a; {content(number // 4)} > out/b; {NONCE} > out/stamp"
    return script, "-o", "out/", "--no-observe"


class Load:
    """Users run random steps. The namespace `churn` is too small for them, and `kept` isn't."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.results = []
        # The stamp of every result in `kept` that was acknowledged.
        self.acknowledged = {}
        self._stop = threading.Event()
        cluster.admin("quota", "churn", "--size", "3M")

    def __enter__(self):
        self._pool = ThreadPoolExecutor(WORKERS)
        self._workers = [
            self._pool.submit(self._work, self.cluster.user(), seed) for seed in range(WORKERS)
        ]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for worker in self._workers:
            worker.result()

    def _work(self, user, seed):
        chance = random.Random(seed)
        while not self._stop.is_set():
            namespace = chance.choice(["kept", "churn", "churn"])
            number = chance.randrange(STEPS * (5 if namespace == "kept" else 1))
            refresh = ["--refresh"] if namespace == "churn" and chance.random() < 0.1 else []
            result = self.run(user, namespace, number, *refresh)
            if namespace == "kept" and result.outcome == "stored":
                self.acknowledged.setdefault(number, []).append(user.read("out/stamp"))
            self.results.append(result)

    def run(self, user, namespace, number, *flags):
        result = user.sh(*step(number), *flags, env={"HASRUN_NAMESPACE": namespace})
        assert result.status == 0, result.err
        for name, source in (("out/a", number), ("out/b", number // 4)):
            made = (user / name).read_bytes()
            assert hashlib.sha256(made).digest() == hashlib.sha256(expected(source)).digest()
        return result

    def go_on(self, count=25):
        """Returns once that many more steps were served, with both hits and new results."""
        start = len(self.results)

        def has_served():
            for worker in self._workers:
                assert not worker.done(), worker.result()
            outcomes = [result.outcome for result in self.results[start:]]
            served = [outcome for outcome in outcomes if outcome != "unstored"]
            return len(served) >= count and set(served) == {"hit", "stored"}

        eventually(has_served)

    def expect_nothing_lost(self):
        user = self.cluster.user()
        assert self.acknowledged
        for number, stamps in self.acknowledged.items():
            assert self.run(user, "kept", number).outcome == "hit"
            assert user.read("out/stamp") in stamps
        check = self.cluster.admin("check", "--read", "all")
        assert (check["problems"], check["descriptions"]) == (0, [])
        assert not [
            line for daemon in self.cluster.daemons for line in daemon.log if "damaged" in line
        ]

    def expect_eviction(self):
        stored = sum(result.outcome == "stored" for result in self.results)
        assert int(self.cluster.sql("SELECT count(*) FROM entries")) < stored - 15
