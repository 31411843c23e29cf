"""The examples of docs/workflows.md, in the real tools."""

import re
import shutil
from collections import Counter

import pytest

from scripts.needs import python_environment
from scripts.project import ROOT
from tests.bench.harness.bench import PEER_VERSIONS


@pytest.fixture(params=["make", "snakemake"])
def build(request):
    """Runs the example for a user, and counts hasrun's outcomes."""
    if request.param == "make":
        command = ["make", "-j2"]
    else:
        program = shutil.which("snakemake")
        program = program or python_environment([PEER_VERSIONS["snakemake"]]) / "bin/snakemake"
        command = [program, "--cores", "2"]

    def run(user):
        for file in (ROOT / "docs/examples" / request.param).iterdir():
            if not (user / file.name).exists():
                user.write(file.name, file.read_text())
        result = user.call(*command)
        assert result.status == 0
        return Counter(re.findall(r"hasrun: (hit|stored|not stored)", result.err))

    return run


def test_rules_are_shared_and_cut_off_early(build, user, teammate):
    for person in user, teammate:
        person.write("texts/a.txt", "to be or not to be\n")
        person.write("texts/b.txt", "so it goes\n")
    assert build(user) == {"stored": 4}
    assert build(teammate) == {"hit": 4}
    assert teammate.read("counts/a.txt") == user.read("counts/a.txt")
    assert "2 be" in teammate.read("counts/a.txt")
    assert build(teammate) == {}

    # Other text with the same words: the second rule hits, and ends up newer than its input.
    teammate.write("texts/a.txt", "to be, or not to be\n")
    assert build(teammate) == {"stored": 1, "hit": 1}
    assert build(teammate) == {}


@pytest.mark.parametrize("build", ["make"], indirect=True)
def test_a_hit_that_finds_its_output_in_place_satisfies_make(build, user):
    text = user.write("texts/a.txt", "so it goes\n")
    assert build(user) == {"stored": 2}
    text.touch()
    assert build(user) == {"hit": 2}
    assert build(user) == {}
