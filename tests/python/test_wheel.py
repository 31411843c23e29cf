"""The wheel, installed as a user would, on the oldest and the newest Python."""

import os
import re
import subprocess
import sys

import pytest

from scripts.needs import Needs
from scripts.project import BIN, ROOT
from tests.support.python import PACKAGE, run, script

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
VERSIONS = ["3.10", "3.14"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "-w", directory, PACKAGE]
    subprocess.run(command, env=os.environ | {"HASRUN_PROGRAMS": str(BIN)}, check=True)
    (path,) = directory.glob("*.whl")
    return path


@pytest.mark.parametrize("version", VERSIONS)
def test_the_wheel_works_with_nothing_else_installed(team, wheel, version):
    (programs,) = Needs(conda=[f"python={version}"]).install()
    alone = team.user(server="")
    prefix = alone.home / "env"
    subprocess.run([programs / "python", "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin/pip", "install", "--quiet", "--no-index", wheel], check=True)

    loaded = subprocess.check_output(
        ["ldd", prefix / "bin/hasrun", prefix / "bin/hasrund"], text=True
    )
    foreign = {
        name for name, path in re.findall(r"(\S+) => (\S+)", loaded) if str(prefix) not in path
    }
    assert foreign <= {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2"}

    options = {"interpreter": prefix / "bin/python", "env": {"PYTHONPATH": None, "PATH": "/bin"}}
    source = "@hasrun.cache\ndef f(x): print('ran'); return x\nprint(f(1))"
    assert script(alone, source, **options).seen == (1, "1")
    assert run(alone, **options).seen == (0, "1")

    # Bytecode and the standard library's insides differ from one version to the next.
    tests = [f"tests/python/test_{name}.py" for name in ("code", "observing")]
    env = os.environ | {"HASRUN_TEST_PYTHON": str(prefix / "bin/python")}
    env = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], cwd=ROOT, env=env, check=True)
