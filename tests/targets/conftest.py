import os

import pytest

from tests.support.targets import PACKAGE, Project, find_r, install_package


@pytest.fixture(scope="session")
def r():
    return find_r(os.environ["PATH"])


@pytest.fixture(scope="session")
def library(r, tmp_path_factory):
    return install_package(r, PACKAGE, tmp_path_factory.mktemp("library"))


@pytest.fixture
def ann(user, r, library):
    return Project(user, r, library)


@pytest.fixture
def bob(teammate, r, library):
    return Project(teammate, r, library)
