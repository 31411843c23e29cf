"""A team's daemon as `hasrund init` sets it up: with TLS, tokens and metrics."""

import json
import random
import re
import time
import urllib.request
from collections.abc import Callable
from typing import Any, Self

from tests.support.daemon import PATIENCE_SECONDS, Daemon
from tests.support.team import Team
from tests.support.user import Argument, User


def spare_loopback_host() -> str:
    """Tests that run side by side can all use the usual ports, each on its own."""
    return "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def http_get(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE_SECONDS) as response:
        return str(response.read().decode())


def read_metrics(address: str) -> dict[str, float]:
    text = http_get(f"http://{address}/metrics")
    return {name: float(value) for name, value in re.findall(r"(?m)^(hasrun_.*) (\S+)$", text)}


def secret_of(join_string: str) -> str:
    return join_string.partition("@")[0].rpartition(":")[2]


class Service:
    """`operator` is on the Unix socket, and `admin_join` is what init printed."""

    def __init__(self, team: Team, *init_flags: Argument, host: str = "") -> None:
        self.team = team
        self.host = host or spare_loopback_host()
        self.address = f"{self.host}:7433"
        self.metrics_address = f"{self.host}:9433"
        self.directory = team.root / f"service-{self.host}"
        socket = f"unix:{self.directory}/socket"
        self.operator = team.user(server=socket)
        init = self.operator.call(
            *("hasrund", "init", "--dir", self.directory, "--address", self.address),
            *("--metrics", self.metrics_address, *init_flags),
        )
        assert init.status == 0, init.err
        self.admin_join = init.out.strip()
        self.daemon = Daemon(self.directory, self.address, ["--listen", socket])

    def admin(self, *arguments: Argument) -> str:
        result = self.operator.hasrun("admin", *arguments)
        assert result.status == 0, result.err
        return result.out

    def token(self, name: str, *flags: str) -> str:
        """A new join string."""
        return self.admin("token", "create", name, *flags).strip()

    def member(self, name: str, *flags: str) -> User:
        """Someone new who has logged in."""
        user = self.team.user(server="")
        login = user.hasrun("login", stdin=self.token(name, *flags).encode())
        assert login.status == 0, login.err
        return user

    def metrics(self) -> dict[str, float]:
        return read_metrics(self.metrics_address)

    def audit(self) -> list[Any]:
        lines = (self.directory / "hasrund.audit").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.daemon.kill()
