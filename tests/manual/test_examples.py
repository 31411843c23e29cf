"""Runs each page's commands in order, once what they speak of exists.

The pages on installing, operating and the clients are run by the suites of those.
"""

import re

import pytest

from scripts.project import ROOT
from tests.support import pipeline
from tests.support.manual import commands
from tests.support.service import Service


def follow(user, page, stand_ins=None):
    """Returns all that the commands said."""
    said = ""
    for command in commands(ROOT / page):
        line = command
        for example, real in (stand_ins or {}).items():
            line = line.replace(example, str(real))
        result = user.bash(line)
        assert result.status == 0, f"{line}\n{result.err}"
        said += result.out + result.err
    return said


def outcomes(said):
    return re.findall(r"hasrun: (hit|stored|not stored)", said)


@pytest.fixture
def service(team):
    with Service(team) as service:
        yield service


@pytest.fixture
def admin(service):
    return service.member("root", "--role", "admin", "--all-namespaces")


def test_the_readmes_step_is_stored_and_then_restored(team):
    user = team.user(server="")
    pipeline.give_inputs(user)
    assert outcomes(follow(user, "README.md")) == ["stored", "hit"]


def test_names_and_lineage(user):
    user.write("words.txt", "b\na\nb\n")
    user.run("--", "sort", "-o", "sorted.txt", "words.txt")
    user.sh("uniq -c sorted.txt > counts.txt")
    index = user.sh("echo index > idx/lambda", "-o", "idx/").fingerprint
    said = follow(user, "docs/names.md", {"3f9a61c2": index[:8], "COMMAND": "true"})
    assert re.search(r"(?s)counts.txt  .*uniq.*sorted.txt  .*sort -o.*words.txt  ", said)


def test_lazy_outputs(user, teammate):
    steps = {
        "align": "echo reads > aligned.bam",
        "sort": "sort aligned.bam > sorted.bam",
        "call": "wc -l < sorted.bam > calls.vcf",
    }
    for name, script in steps.items():
        for who in (user, teammate):
            who.write(f"{name}.sh", f"#!/bin/sh\n{script}\n", 0o777)
        assert user.run("--", f"./{name}.sh").outcome == "stored"
    assert outcomes(follow(teammate, "docs/lazy.md")) == ["hit"] * 3
    made = {path.name for path in teammate.workspace.glob("[!.]*") if path.suffix != ".sh"}
    assert made == {"aligned.bam.hasrun", "sorted.bam", "calls.vcf"}


def test_explaining(user):
    user.write("train.py", "cat helper.py")
    user.write("helper.py", "one")
    user.run("--", "sh", "train.py", "--epochs", "3")
    user.write("helper.py", "two")
    assert "the file 'helper.py' changed" in follow(user, "docs/explain.md", {"python": "sh"})


def test_administration(admin, team):
    bad = admin.sh("echo bad > bad").fingerprint
    kept = admin.sh("echo figure > figure", "--label", "paper-2027").fingerprint
    places = {"/mnt/backups/": f"{team.root}/backup-", "/srv/hasrun": team.root / "restored"}
    follow(admin, "docs/admin.md", {"9f2c41d7": bad[:8], **places})
    assert [admin.hasrun("has", entry).status for entry in (bad, kept)] == [1, 0]
    assert (team.root / "restored").is_dir()


def test_access(admin, service):
    leaked = service.token("leaky")
    follow(admin, "docs/access.md", {" ID ": f" {leaked} ", "$HOME/hasrun-data": service.directory})
    users = service.admin("token", "list")
    assert all(name in users for name in ("alice", "guest", "carol", "pull-requests"))
    assert admin.hasrun("login", stdin=leaked.encode()).status != 0


def test_eviction(admin, team):
    follow(admin, "docs/eviction.md", {"/srv/hasrun": f"{team.root}/other --idle-exit 1s"})
    assert re.search(r"pull-requests .*50", admin.hasrun("admin", "quota").out)
