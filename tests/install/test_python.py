"""The wheel, and pip's build from a Git URL."""

import os
import shutil
import subprocess
import sys

import pytest

from scripts.lint import project_files
from scripts.needs import Needs
from scripts.project import ROOT
from tests.support.python import run, script, write

CACHED = "@hasrun.cache\ndef f(x): print('ran'); return x\nprint(f(1))"


def install(user, python, requirement):
    """Returns the Python of a new environment, which the user doesn't activate."""
    inside = user.home / "env/bin/python"
    subprocess.run([python, "-m", "venv", inside.parents[1]], check=True)
    pip = [inside, "-m", "pip", "install", "--quiet", "--no-index"]
    subprocess.run([*pip, requirement], check=True)
    return inside


def check_that_it_caches(user, python):
    options = {"interpreter": python, "env": {"PYTHONPATH": None}}
    assert script(user, CACHED, **options).seen == (1, "1")
    assert run(user, **options).seen == (0, "1")
    assert (python.parent / "hasrun-s3").exists()
    user.env["PATH"] = f"{python.parent}:{user.env['PATH']}"
    assert [user.sh("echo made > out").outcome for _ in range(2)] == ["stored", "hit"]


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_the_wheel_works_on_the_oldest_and_the_newest_python(newcomer, package, version):
    (programs,) = Needs(conda=[f"python={version}"]).install()
    user = newcomer()
    python = install(user, programs / "python", package("*.whl"))
    check_that_it_caches(user, python)

    # Bytecode and the standard library's insides differ from one version to the next.
    tests = [f"tests/python/test_{name}.py" for name in ("code", "observing")]
    env = os.environ | {"HASRUN_TEST_PYTHON": str(python)}
    env = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    pytest_command = [sys.executable, "-m", "pytest", "-q", "--numprocesses=2", *tests]
    subprocess.run(pytest_command, cwd=ROOT, env=env, check=True)


def test_pip_takes_the_wheel_and_it_works_where_glibc_is_old(newcomer, package, machine):
    (programs,) = Needs(conda=["python=3.10"]).install()
    user, old = newcomer(), machine("2.28")
    old.mounts.append(programs.parent)
    wheel = shutil.copy(package("*.whl"), user.workspace)
    python = programs / "python"
    assert old.call(user, python, "-m", "pip", "install", "--user", "--no-index", wheel).status == 0
    write(user, "main.py", f"import hasrun\n{CACHED}")
    assert [old.call(user, python, "main.py").out for _ in range(2)] == ["ran\n1\n", "1\n"]


def test_pip_builds_from_a_git_url(newcomer):
    user = newcomer()
    # A repository of the files as they are now, committed or not.
    for file in project_files([ROOT]):
        shutil.copy(ROOT / file, user.mkdir((user.home / "hasrun" / file).parent))
    commit = "git -c user.name=user -c user.email=user@example.invalid commit -qm All"
    assert user.bash(f"cd ~/hasrun && git init -q && git add . && {commit}").status == 0
    python = install(user, sys.executable, f"git+file://{user.home}/hasrun")
    shutil.rmtree(user.home / "hasrun")
    check_that_it_caches(user, python)
