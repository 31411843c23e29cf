"""The R package, from its tarball, with the programs from theirs."""

import re
import subprocess
import tomllib

from scripts.needs import Needs
from scripts.project import ROOT
from tests.support.targets import Project


def test_the_manuals_pipeline_builds_only_what_no_variant_has(team, newcomer, package):
    (r,) = Needs(**tomllib.loads((ROOT / "tests/targets/suite.toml").read_text())).install()
    library = team.root / "library"
    library.mkdir()
    subprocess.run(
        [r / "R", "CMD", "INSTALL", "-l", library, package("hasrun_*.tar.gz")], check=True
    )
    example = re.search(r"```r\n(.*?)```", (ROOT / "docs/targets.md").read_text(), re.DOTALL)[1]
    everything = ["balance", "births", "rules"]
    variants = [("low", "E", everything), ("high", "D", everything), ("low", "D", ["balance"])]
    for fertility, reform, built in variants:
        user = newcomer(team.daemon.address)
        unpack = ["tar", "-xf", package("hasrun-*-linux-*.tar.gz"), "--strip-components=1"]
        subprocess.run([*unpack, "-C", user.mkdir(user.home / ".local")], check=True)
        project = Project(user, r, library)
        user.write(
            "_targets.R", example.replace('low"', f'{fertility}"').replace('D"', f'{reform}"')
        )
        assert project.make() == built
        assert project.read("balance") == f"{fertility.upper()} {reform.lower()}"
