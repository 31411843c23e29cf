"""A real Nextflow, offline, with the plug-in."""

import csv
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from scripts.project import BUILD
from tests.support.user import User

JARS = BUILD / "nextflow/lib"
PLUGINS = BUILD / "nextflow/plugins"
SET_UP = "plugins { id 'nf-hasrun@0.1.0' }\n"

# What Nextflow's own launcher, which isn't among its jars, opens.
_OPENED = (
    "java.lang java.io java.nio java.net java.util java.util.regex java.util.concurrent.locks "
    "java.util.concurrent.atomic java.nio.file.spi sun.nio.ch sun.nio.fs jdk.internal.misc "
    "sun.net.www.protocol.http sun.net.www.protocol.https sun.net.www.protocol.ftp "
    "sun.net.www.protocol.file"
)
_COMMAND = [
    *("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED.split()),
    *("-cp", f"{JARS}/*", "nextflow.cli.Launcher"),
]
_PATIENCE_SECONDS = 300
_numbers = itertools.count()


@dataclass(frozen=True)
class Launch:
    out: str
    log: str
    statuses: dict[str, list[str]]  # By task.

    def having(self, status: str) -> set[str]:
        return {name for name, statuses in self.statuses.items() if status in statuses}

    @property
    def ran(self) -> set[str]:
        return self.having("COMPLETED") | self.having("FAILED")

    @property
    def cached(self) -> set[str]:
        return self.having("CACHED")

    @property
    def warnings(self) -> list[str]:
        return [line for line in self.out.splitlines() if line.startswith("WARN")]

    @property
    def bytes_hashed(self) -> int:
        return int(re.findall(r"bytes_hashed:(\d+)", self.log)[0])


def nextflow(user: User, *arguments: str, env: Mapping[str, str] = {}) -> str:
    settings = {
        "NXF_HOME": str(user.home / ".nextflow"),
        "NXF_PLUGINS_DIR": str(PLUGINS),
        "NXF_PLUGINS_DEFAULT": "false",
        "NXF_OFFLINE": "true",
        "NXF_DISABLE_CHECK_LATEST": "true",
        "NXF_ANSI_LOG": "false",
    }
    job = user.spawn(*_COMMAND, *arguments, env={**settings, **env})
    job.process.communicate(timeout=_PATIENCE_SECONDS)
    result = job.finish()
    print(result.out)
    assert result.status == 0
    return result.out + result.err


def launch(
    user: User, script: str, *arguments: str, config: str = "", env: Mapping[str, str] = {}
) -> Launch:
    trace = user.root / f"trace-{next(_numbers)}.tsv"
    user.write("main.nf", script)
    user.write("nextflow.config", f"{SET_UP}executor.cpus = 4\n{config}")
    out = nextflow(user, "run", "main.nf", "-with-trace", str(trace), *arguments, env=env)
    statuses: dict[str, list[str]] = {}
    for row in csv.DictReader(trace.read_text().splitlines(), delimiter="\t"):
        statuses.setdefault(row["name"], []).append(row["status"])
    return Launch(out, user.read(".nextflow.log"), statuses)
