"""A daemon with its blobs in a bucket of its own."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tests.support.minio import Minio
from tests.support.service import read_metrics, spare_loopback_host
from tests.support.team import Team
from tests.support.user import Result, User

MIB = 1 << 20


def put_random(user: User, size: int) -> tuple[str, bytes]:
    """Stores a new file named `data`. Returns its result's fingerprint and its bytes."""
    user.write("data", content := os.urandom(size))
    put = user.hasrun("put", "--json", "data")
    assert put.status == 0, put.err
    return json.loads(put.stdout)["fingerprint"], content


def gets_back(user: User, stored: tuple[str, bytes]) -> bool:
    (user / "data").unlink(missing_ok=True)
    return user.hasrun("get", stored[0]).status == 0 and (user / "data").read_bytes() == stored[1]


class BucketDaemon:
    def __init__(self, team: Team, minio: Minio, flags: Sequence[str] = ()) -> None:
        self.minio = minio
        self.bucket = minio.make_bucket()
        self._metrics = f"{spare_loopback_host()}:9433"
        flags = [
            "--insecure",
            "--bucket",
            f"{self.bucket}/team",
            "--metrics",
            self._metrics,
            *flags,
        ]
        self.daemon = team.start_daemon("127.0.0.1:0", flags, minio.env)
        self.user = team.user(server=self.daemon.address)

    def metrics(self) -> dict[str, float]:
        return read_metrics(self._metrics)

    def metric(self, name: str) -> float:
        return self.metrics()[f"hasrun_{name}"]

    def admin(self, *arguments: str | Path) -> Result:
        return self.user.hasrun("admin", *arguments)

    def pieces(self) -> list[Path]:
        return sorted(self.daemon.directory.glob("cache/??/*"))

    def objects(self) -> list[str]:
        """The keys of its blobs."""
        listing = self.minio.request("GET", f"{self.bucket}?list-type=2")
        return re.findall(r"<Key>(team/blobs/[^<]*)</Key>", listing)

    def count_uploads(self) -> int:
        return self.minio.request("GET", f"{self.bucket}?uploads=").count("<Upload>")
