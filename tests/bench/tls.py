"""What TLS and a token add to one hit, whole process."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from scripts.needs import Needs
from tests.bench.harness.bench import Bench, timed_run
from tests.bench.harness.table import Row, faster, within
from tests.support.service import Service
from tests.support.user import User

NEEDS = Needs(apt=["ca-certificates"])
STEP = ["--no-observe", "-o", "out", "--", "sh", "-c", "echo made > out"]


def restorer(user: User) -> Callable[[], float]:
    def restore() -> float:
        (user / "out").unlink(missing_ok=True)
        return timed_run(user, "hit", STEP)

    return restore


def measure(bench: Bench) -> Iterator[Row]:
    with Service(bench.team) as service:
        timed_run(service.operator, "stored", STEP)
        pinned = service.member("alice")
        # The system's authorities, and the daemon's certificate as one more.
        system = Path("/etc/ssl/certs/ca-certificates.crt").read_text()
        own = (service.directory / "hasrund.crt").read_text()
        unpinned = bench.team.user(server="")
        unpinned.env |= {
            "HASRUN_TOKEN": re.sub("//[^:]+", "//ca", service.token("bob")),
            "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(unpinned.write("roots.pem", system + own)),
        }
        trials = map(restorer, (service.operator, pinned, unpinned))
        on_socket, with_pin, with_bundle = bench.medians(bench.scale(200, quick=20), *trials)
    work = "One hit over TLS, with a pin"
    yield Row(work, with_pin, "on a Unix socket", on_socket, within(3))
    yield Row(work, with_pin, "with the system's authorities", with_bundle, faster(2))
