"""A miss says why, and a verified step says what came out otherwise."""

import json

import pytest

from tests.support.files import snapshot
from tests.support.user import NONCE

STEP = ["-i", "in", "-o", "out/result", "-e", "MODE", "--", "./tool", "fast"]


def prepare(user):
    user.write("in", "1")
    user.write("tool", "#!/bin/sh\ncat in > out/result\n", 0o777)


def explain(user, run_flags, *arguments, **options):
    result = user.hasrun("explain", "--json", *run_flags, *arguments, **options)
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_a_hit_is_foretold_and_nothing_is_touched(user, teammate, run_flags):
    prepare(user)
    prepare(teammate)
    stored = user.run(*STEP)
    before = snapshot(teammate.workspace)
    answer = explain(teammate, run_flags, *STEP)
    assert (answer["outcome"], answer["entry"]["fingerprint"]) == ("hit", stored.fingerprint)
    assert "would save" in teammate.hasrun("explain", *run_flags, *STEP).out
    assert snapshot(teammate.workspace) == before


@pytest.mark.parametrize(
    ("change", "flags", "env", "named"),
    [
        ("", ["-p", "k=2"], {}, "k"),
        ("echo 2 > in", ["-p", "k=1"], {}, "in"),
        ("echo '# new' >> tool", ["-p", "k=1"], {}, "./tool"),
        ("", ["-p", "k=1"], {"MODE": "confidential"}, "MODE"),
    ],
)
def test_one_change_is_named_among_many_runs(user, run_flags, change, flags, env, named):
    prepare(user)
    for other in range(5):
        user.run("-p", f"k=other{other}", "-p", "more=1", *STEP)
    nearest = user.run("-p", "k=1", *STEP)
    user.bash(change)
    answer = explain(user, run_flags, *flags, *STEP, env=env)
    assert answer["nearest"]["fingerprint"] == nearest.fingerprint
    assert {d["name"].removeprefix("./") for d in answer["differences"]} == {
        named.removeprefix("./")
    }
    run = user.run(*flags, *STEP, env=env)
    assert named.removeprefix("./") in run.reason
    assert run.err.count("\n") == 1
    shown = user.hasrun("show", run.fingerprint).out
    assert "confidential" not in json.dumps(answer) + run.err + shown


def test_an_undeclared_helper_is_named(user):
    user.write("helper", "x=1")
    user.call("hasrun", "run", "--", "sh", "-c", ". ./helper; echo $x")
    user.write("helper", "x=2")
    told = user.hasrun("explain", "--", "sh", "-c", ". ./helper; echo $x").out
    assert "the file 'helper' changed" in told


def test_a_step_like_no_other_says_so(user, run_flags):
    assert explain(user, run_flags, "--", "true")["nearest"] is None


def test_verifying_runs_the_step_and_finds_it_reproducible(user):
    step = "echo same > out; echo same"
    first = user.sh(step, "-o", "out")
    again = user.sh(step, "-o", "out", "--verify")
    assert (again.outcome, again.report["differing"]) == ("stored", [])
    assert again.fingerprint == first.fingerprint


def test_verifying_names_what_differs_and_keeps_both_results(user, teammate):
    step = f"echo same > out/same; {NONCE} > out/random"
    user.sh(step, "-o", "out/")
    first = user.read("out/random")
    verified = user.sh(step, "-o", "out/", "--verify", "-q")
    assert (verified.outcome, verified.report["differing"]) == ("unstored", ["out/random"])
    assert "out/random" in verified.err
    assert user.read("out/random") != first
    assert teammate.sh(step, "-o", "out/").outcome == "hit"
    assert teammate.read("out/random") == first
    assert verified.fingerprint[:12] in user.hasrun("ls", "--conflicts").out


def test_verifying_clears_the_work_that_a_step_would_skip(user):
    command = ["--", "sh", "-c", f"[ -e out ] || {NONCE} > out"]
    user.hasrun("run", *command)
    assert "'out'" in user.hasrun("run", "--verify", *command).err


def test_refreshing_clears_it_too(user, teammate):
    command = ["--", "sh", "-c", f"[ -e out ] || {NONCE} > out"]
    user.hasrun("run", *command)
    first = user.read("out")
    user.hasrun("run", "--refresh", *command)
    assert teammate.hasrun("run", *command).err.startswith("hasrun: hit")
    assert teammate.read("out") == user.read("out") != first
