"""A real PostgreSQL on loopback."""

import os
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tests.support.daemon import PATIENCE_SECONDS
from tests.support.service import eventually, spare_loopback_host


class Postgres:
    """It keeps its data and its address when it is stopped and started again."""

    def __init__(self, directory: Path, settings: Sequence[str]) -> None:
        self.directory = directory
        self.host = spare_loopback_host()
        self.password = secrets.token_hex(12)
        self.env = {"PGPASSWORD": self.password}
        self.settings = list(settings)

    def start(self) -> None:
        """Returns once it serves."""
        script = Path(__file__).with_suffix(".sh")
        flags = [f"--{setting}" for setting in self.settings]
        self.process = subprocess.Popen(
            [script, self.directory, self.host, *flags],
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
        )
        eventually(self._is_ready)

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, (self.directory / "log").read_text()
        return subprocess.call(["pg_isready", "--quiet", "--host", self.host]) == 0

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        self.process.send_signal(how)
        self.process.wait(PATIENCE_SECONDS)

    def crash(self) -> None:
        """Without a checkpoint, and losing commits that weren't waited for."""
        self.stop(signal.SIGQUIT)

    def url(self, database: str) -> str:
        return f"postgresql://hasrun@{self.host}/{database}"

    def make_database(self) -> str:
        """The URL of a new one."""
        name = f"test{secrets.token_hex(6)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def run(self, *command: str | Path) -> str:
        """The output of one of PostgreSQL's client programs."""
        return subprocess.check_output(command, env=os.environ | self.env, text=True).strip()

    def administer(self, *statements: str) -> None:
        for statement in statements:
            self.sql(f"postgresql://admin@{self.host}/postgres", statement)

    def follow(self, primary: "Postgres") -> None:
        """Makes this a standby, before its first start."""
        self.password, self.env = primary.password, primary.env
        data = self.directory / "data"
        source = ["--host", primary.host, "--username", "admin"]
        self.run("pg_basebackup", *source, "--checkpoint=fast", "--write-recovery-conf", "-D", data)
        if os.geteuid() == 0:
            self.run("chown", "-R", "nobody", data)

    def sql(self, url: str, statement: str) -> str:
        return self.run("psql", "-XAtq", "--dbname", url, "--command", statement)


@contextmanager
def running_postgres(*settings: str, standby_of: Postgres | None = None) -> Iterator[Postgres]:
    """Each setting is NAME=VALUE."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        postgres = Postgres(Path(directory), settings)
        if standby_of:
            postgres.follow(standby_of)
        try:
            postgres.start()
            yield postgres
        finally:
            postgres.crash()
