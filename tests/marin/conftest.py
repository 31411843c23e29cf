"""An interpreter that has the real Marin."""

import fcntl
import functools
import shutil
import subprocess

import pytest

from scripts.project import BUILD
from tests.support import python

VERSION = "0.2.227.dev40316220070"
# Its own requirements come to gigabytes. These are the ones that marin.execution imports.
REQUIREMENTS = [f"marin-{part}=={VERSION}" for part in ("fray", "iris", "rigging")]
REQUIREMENTS += ["jax==0.12.2", "pydantic==2.14.4", "fsspec==2026.9.0"]


@pytest.fixture(scope="session")
def interpreter():
    prefix = BUILD / "venvs" / f"marin-{VERSION}"
    prefix.parent.mkdir(exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            subprocess.run([shutil.which("python3.12"), "-m", "venv", prefix], check=True)
            install = [prefix / "bin/python", "-m", "pip", "install", "--quiet"]
            subprocess.run([*install, *REQUIREMENTS], check=True)
            subprocess.run([*install, "--no-deps", f"marin-core=={VERSION}"], check=True)
            (prefix / "installed").touch()
    return prefix / "bin/python"


@pytest.fixture
def script(interpreter):
    return functools.partial(python.script, interpreter=interpreter)


def pytest_collection_modifyitems(items):
    """The first test waits for the installation."""
    for item in items:
        if "interpreter" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(900))
