import subprocess

import pytest

from scripts.project import BUILD, ROOT
from tests.support.machines import Machine


def pytest_collection_modifyitems(items):
    # With nothing in ccache, the first to need a build waits for a whole one.
    for item in items:
        if "install" in item.path.parts[-2:]:
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(scope="session")
def package():
    """Finds one of the files that `./dev package` makes."""
    subprocess.run([ROOT / "dev", "package"], check=True)
    directory = BUILD / "packages"
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=directory, check=True)

    def find(pattern):
        (path,) = directory.glob(pattern)
        return path

    return find


@pytest.fixture
def newcomer(team):
    """Makes users with no server, and with nothing of the checkout on their PATH."""

    def make(server=""):
        user = team.user(server=server)
        user.env["PATH"] = f"{user.home}/.local/bin:/usr/bin:/bin"
        return user

    return make


@pytest.fixture
def machine(team):
    """Makes machines that have a given glibc, or none."""
    return lambda glibc: Machine(team.root, glibc)
