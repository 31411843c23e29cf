"""The client is killed, or its disk fails, at every call that it makes to the disk."""

import itertools
import shutil

import pytest

from scripts.project import CMAKE_BUILD
from tests.support.files import snapshot

SCRIPT = """
mkdir -p tree/sub; cat in > tree/same; cat in in > tree/sub/new; ln -sf same tree/link
yes "$(cat in)" | head -c 2200000 > big; cat in
"""
DECLARED = ["--no-observe", "-i", "in", "-o", "tree", "-o", "big"]
# The user's own, where the step's outputs belong.
MINE = {"big": "my notes", "tree/sub/new": "my edit", "tree/extra": "my extra file"}
OUTPUTS = ["big", "tree"]
CAUSES = ["Input/output error", "No space left on device"]


def part(nodes, output):
    return {name: node for name, node in nodes.items() if name.partition("/")[0] == output}


def all_contents(workspace):
    """Of the files in it, displaced ones too."""
    nodes = [*snapshot(workspace).values(), *snapshot(workspace / ".hasrun").values()]
    return {content for _, content in nodes}


def lost_files(workspace, mine):
    contents = all_contents(workspace)
    return [name for name, text in mine.items() if text.encode() not in contents]


def half_outputs(before, now, wanted):
    return [o for o in OUTPUTS if part(now, o) not in ({}, part(before, o), part(wanted, o))]


class Trial:
    """One way to use hasrun, again and again from the same start."""

    def __init__(self, team, scenario):
        self.user, self.teammate = team.user(), team.user()
        self.restores = not scenario.endswith("run")
        self.declared = not scenario.startswith("observed")
        self.flags = DECLARED if self.declared else []
        self.lazy = ["--lazy"] if scenario == "lazy" else []
        self.mine = MINE if self.declared else {"tree/extra": "my extra file"}
        self.log = team.root / "fault.log"
        self.text = ""

    def reset(self, user):
        shutil.rmtree(user.workspace)
        user.write("in", self.text)
        if self.restores and self.declared:
            user.write("tree/same", self.text)
        for name, text in self.mine.items():
            user.write(name, text)

    def prepare(self, number):
        if not self.restores or not self.text:
            self.text = f"input {number}"
            self.reset(self.teammate)
            if self.restores:
                assert self.teammate.sh(SCRIPT, *self.flags).outcome == "stored"
        self.reset(self.user)
        self.log.unlink(missing_ok=True)

    def wanted(self):
        text = self.text.encode()
        big = (text + b"\n") * (2_200_000 // len(text))
        kept = {} if self.declared else {"tree/extra": ("file", b"my extra file")}
        return kept | {
            "in": ("file", text),
            "big": ("file", big[:2_200_000]),
            "tree": ("directory", b""),
            "tree/same": ("file", text),
            "tree/link": ("symlink", b"same"),
            "tree/sub": ("directory", b""),
            "tree/sub/new": ("file", 2 * text),
        }

    def run_with_fault(self, action, number):
        fault = {
            "LD_PRELOAD": str(CMAKE_BUILD / "tests/failing_calls.so"),
            "HASRUN_FAULT": f"{action} {number} {self.user.home} {self.log}",
        }
        return self.user.sh(SCRIPT, *self.flags, *self.lazy, env=fault)

    def check(self, action, number):
        """Returns whether there was a call with that number."""
        self.prepare(number)
        before, wanted = snapshot(self.user.workspace), self.wanted()
        result = self.run_with_fault(action, number)
        victim = self.log.read_text() if self.log.exists() else ""
        print(f"{action} {number}: {victim}")
        now = snapshot(self.user.workspace)
        assert lost_files(self.user.workspace, self.mine) == []
        if self.declared:
            assert half_outputs(before, now, wanted) == []
        elif self.restores:
            files = {name: now[name] for name in wanted.keys() & now.keys()}
            assert [name for name in files if files[name] != wanted[name]] == []
        if result.status == 0 and not self.lazy:
            assert result.out == self.text
            assert [o for o in OUTPUTS if part(now, o) != part(wanted, o)] == []
        elif result.status != 0:
            assert result.status == (-9 if action == "kill" else 125)
            assert action == "kill" or any(cause in result.err for cause in CAUSES)

        # Whatever is left, here or in the cache, misleads nobody.
        for who in [self.user] if self.restores else [self.teammate, self.user]:
            again = who.sh(SCRIPT, *self.flags)
            assert (again.status, again.out) == (0, self.text)
            after = snapshot(who.workspace)
            assert [o for o in OUTPUTS if part(after, o) != part(wanted, o)] == []
            assert lost_files(who.workspace, self.mine) == []
        return bool(victim)


@pytest.mark.parametrize(
    "scenario",
    ["run", "restore"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in ("lazy", "observed-run", "observed-restore")
    ],
)
@pytest.mark.parametrize("action", ["kill", "eio", "full"])
def test_no_half_output_looks_whole_and_no_file_is_lost(team, rng, long_form, action, scenario):
    trial = Trial(team, scenario)
    stride = 1 if long_form else 17
    numbers = itertools.count(rng.randrange(min(stride, 8)), stride)
    faults = sum(1 for _ in itertools.takewhile(lambda n: trial.check(action, n), numbers))
    print(f"{faults} faults")
    assert faults > 0


def test_the_checks_notice_a_lost_file_and_a_half_output(team):
    trial = Trial(team, "restore")
    trial.prepare(0)
    before = snapshot(trial.user.workspace)
    trial.user.bash(f"{SCRIPT} truncate -s 1000000 big")
    assert "big" in lost_files(trial.user.workspace, MINE)
    assert half_outputs(before, snapshot(trial.user.workspace), trial.wanted()) == OUTPUTS
