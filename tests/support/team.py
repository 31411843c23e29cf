"""Users and daemons in a scratch directory, all gone afterwards."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from scripts.project import BIN
from tests.support.daemon import Daemon
from tests.support.user import User


class Team:
    def __init__(self, run_flags: Sequence[str] = ()) -> None:
        # Not /tmp, which may be a tmpfs, where hasrun remembers no digests.
        self.root = Path(tempfile.mkdtemp(prefix="hasrun-", dir="/var/tmp"))
        self.root.chmod(0o755)
        self._run_flags = run_flags
        self._users: list[User] = []
        self._daemons: list[Daemon] = []

    def start_daemon(
        self, listen: str = "", flags: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> Daemon:
        self._daemons.append(Daemon(self.root / f"store{len(self._daemons)}", listen, flags, env))
        return self._daemons[-1]

    @cached_property
    def daemon(self) -> Daemon:
        """The one that users share. It is on TCP, since a Unix socket serves one uid."""
        return self.start_daemon("127.0.0.1:0", ["--insecure"])

    def user(self, *, server: str | None = None, uid: int | None = None) -> User:
        """Someone new. With an empty `server`, they have none configured."""
        server = self.daemon.address if server is None else server
        programs = BIN if uid is None else self._public_programs
        env = {"PATH": f"{programs}:/usr/bin:/bin"} | ({"HASRUN_SERVER": server} if server else {})
        self._users.append(user := User(self.root / f"user{len(self._users)}", env, uid))
        user.run_flags += self._run_flags
        return user

    @cached_property
    def _public_programs(self) -> Path:
        """The checkout may be closed to other uids."""
        directory = self.root / "bin"
        directory.mkdir(0o755)
        for program in BIN.glob("hasrun*"):
            shutil.copy(program, directory)
        return directory

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for user in self._users:
            user.log_out()
        for daemon in self._daemons:
            daemon.kill()
        if os.geteuid() != 0:
            subprocess.run(["chmod", "-R", "u+rwX", self.root], check=False)
        subprocess.run(["rm", "-rf", self.root], check=True)
