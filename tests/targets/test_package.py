import subprocess

import pytest

from tests.support.targets import PACKAGE


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_package_passes_r_cmd_check(ann, r):
    def r_cmd(*arguments):
        options = {"cwd": ann.user.workspace, "env": ann.user.env, "text": True}
        return subprocess.run(
            [r / "R", "CMD", *arguments], stdout=subprocess.PIPE, check=False, **options
        )

    # The check looks for dependency cycles in the repositories, so it gets an empty one.
    index = ann.user.write("repository/src/contrib/PACKAGES", "")
    profile = f"options(repos = c(CRAN = 'file://{index.parents[2]}'))\n"
    ann.user.write(ann.user.home / ".Rprofile", profile)
    assert r_cmd("build", PACKAGE).returncode == 0
    (archive,) = ann.user.workspace.glob("hasrun_*.tar.gz")
    report = r_cmd("check", "--no-manual", archive).stdout
    assert "Status: OK" in report, report
