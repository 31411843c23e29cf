"""Several daemons on one database and one bucket."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tests.support.daemon import Daemon
from tests.support.minio import Minio
from tests.support.postgres import Postgres
from tests.support.service import spare_loopback_host
from tests.support.team import Team
from tests.support.user import User


class Cluster:
    """A new store, with no daemon until `start`."""

    def __init__(self, team: Team, postgres: Postgres, minio: Minio) -> None:
        self.team = team
        self.postgres = postgres
        self.minio = minio
        self.url = postgres.make_database()
        self.bucket = minio.make_bucket()
        self.daemons: list[Daemon] = []

    @property
    def flags(self) -> list[str]:
        return ["--postgres", self.url, "--bucket", self.bucket]

    @property
    def env(self) -> Mapping[str, str]:
        return self.postgres.env | self.minio.env

    def start(self, count: int = 3, flags: Sequence[str] = ()) -> "Cluster":
        for _ in range(count):
            # A port that the kernel chose could be taken while its daemon is down.
            address = f"{spare_loopback_host()}:7433"
            all_flags = ["--insecure", *self.flags, *flags]
            self.daemons.append(self.team.start_daemon(address, all_flags, self.env))
        return self

    def user(self, *numbers: int) -> User:
        """Someone who knows those daemons, or all of them."""
        daemons = [self.daemons[number] for number in numbers] or self.daemons
        return self.team.user(server=",".join(daemon.address for daemon in daemons))

    def admin(self, *arguments: str) -> Any:
        result = self.user().hasrun("admin", *arguments, "--json")
        assert result.status == 0, result.out + result.err
        return json.loads(result.out)

    def sql(self, statement: str) -> str:
        return self.postgres.sql(self.url, f"SET search_path = hasrun; {statement}")
