import subprocess

import pytest

from scripts.project import ROOT
from tests.support.nextflow import PLUGINS


@pytest.fixture(scope="session", autouse=True)
def plugin() -> None:
    subprocess.run([ROOT / "client/nextflow/install.sh", PLUGINS], check=True)
