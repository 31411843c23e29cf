"""Installs what a test suite or a benchmark needs beyond the build."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.project import BUILD, ROOT, run_or_exit


@dataclass(frozen=True)
class Needs:
    apt: Sequence[str] = ()
    pip: Sequence[str] = ()  # Into the environment that runs the tests.
    conda: Sequence[str] = ()  # From conda-forge.

    def obstacle(self) -> str | None:
        """Why these can't be installed on this machine, if so."""
        if not self.conda or _conda_stamp(self.conda).exists() or shutil.which("micromamba"):
            return None
        return f"{', '.join(self.conda)} must come from conda-forge: install micromamba"

    def install(self) -> list[Path]:
        """Returns the directories to add to PATH."""
        if obstacle := self.obstacle():
            sys.exit(obstacle)
        if self.apt:
            run_or_exit(ROOT / "scripts/install-packages.sh", *self.apt)
        if self.pip:
            _pip_install(Path(sys.prefix), self.pip)
        return [_conda_environment(self.conda) / "bin"] if self.conda else []


def python_environment(requirements: Sequence[str]) -> Path:
    """A venv under build/ that holds these requirements and nothing else."""
    prefix = BUILD / "venvs" / _name(requirements)
    if not (prefix / "bin/pip").exists():
        run_or_exit(sys.executable, "-m", "venv", prefix)
    _pip_install(prefix, requirements)
    return prefix


def _name(packages: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(packages).encode()).hexdigest()[:12]


def _pip_install(prefix: Path, requirements: Sequence[str]) -> None:
    stamp = prefix / f"installed-{_name(requirements)}"
    if not stamp.exists():
        print("Installing", *requirements, file=sys.stderr)
        run_or_exit(prefix / "bin/python", "-m", "pip", "install", "--quiet", *requirements)
        stamp.touch()


def _conda_stamp(packages: Sequence[str]) -> Path:
    return BUILD / "conda" / _name(packages) / "installed"


def _conda_environment(packages: Sequence[str]) -> Path:
    stamp = _conda_stamp(packages)
    prefix = stamp.parent
    if not stamp.exists():
        print("Installing", *packages, file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        run_or_exit("micromamba", "create", *options, "--prefix", prefix, *packages)
        stamp.touch()
    return prefix
