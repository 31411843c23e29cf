"""Random scripts and edits: `hasrun run` leaves what running the script would."""

import itertools
import os
import random
import shutil

import pytest

from tests.support.files import snapshot

FIRST_SEED = int(os.environ.get("HASRUN_TEST_SEED", "1"))
SEEDS = 400 if "HASRUN_TEST_LONG" in os.environ else 60
PATHS = ["a", "b", "l", "x", "y", "d", "d/a", "d/x", "e", "e/x", "l/a"]
READS = [
    "cat {p}",
    "cat {p} | wc -c",
    "[ -e {p} ] && echo exists",
    "[ -d {p} ] && echo directory",
    "[ -L {p} ] && echo link",
    "[ -s {p} ] && [ -f {p} ] && echo filled",
    "[ -f {p} ] && [ -x {p} ] && echo executable",
    "readlink {p}",
    "ls {p}",
    "echo *",
    "echo d/*",
    "find d -type f | sort",
    "cmp -s {p} {q} && echo same",
    'echo "$SETTING"',
    "(cd {p} && cat a)",
    "cat $(cat {p} || echo a) < /dev/null",
    "[ -e {p} ] || exit 3",
]
WRITES = [
    "echo {text} > {out}",
    "cat {p} > t; mv t {out}",
    "cp {p} {out}",
    "echo {text} >> {out}",
    "[ -e {out} ] || echo {text} > {out}",
    "touch {out}",
    "mkdir -p e",
    "mkdir {out}",
    "mkdir t; echo {text} > t/x; mv t e",
    "ln -s {p} {out}",
    "rm -f {out}",
    "rm -rf {out}; echo {text} > {out}",
    "rmdir {p}",
    "mv {p} {out}",
    "[ -f {out} ] && chmod +x {out}",
]
EDITS = [
    "echo {text} > {p}",
    "echo {text} > {p}",
    ": > {p}",
    "rm -rf {p}",
    "rm -rf {p}; mkdir {p}",
    "rm -rf {p}; ln -s {q} {p}",
    "[ -f {p} ] && chmod +x {p}",
    "rm -rf x y e t d/x",
    "true",
]


def draw(rng, templates):
    return rng.choice(templates).format(
        p=rng.choice(PATHS),
        q=rng.choice(PATHS),
        out=rng.choice(["x", "y", "d/x", "e/x"]),
        text=rng.choice("ab"),
    )


def copy_workspace(source, target):
    shutil.rmtree(target.workspace)
    ignore = shutil.ignore_patterns(".hasrun")
    shutil.copytree(source.workspace, target.workspace, symlinks=True, ignore=ignore)


def outcome_of(user, result):
    return result.status, result.out, snapshot(user.workspace)


def direct_outcomes(start, oracle, script, made):
    """Of running directly; then, for the "already done" rule, with earlier outputs removed."""
    present = sorted(made & set(snapshot(start.workspace)))
    for size in range(len(present) + 1):
        for removed in itertools.combinations(present, size):
            copy_workspace(start, oracle)
            oracle.call("rm", "-rf", *removed)
            yield outcome_of(oracle, oracle.call("sh", "-c", script))


def check_script(rng, user, teammate, start, oracle):
    """Returns the number of hits."""
    lines = [draw(rng, rng.choice([READS, READS, WRITES])) for _ in range(rng.randint(2, 5))]
    script = "\n".join([*lines, "true"])
    user.bash("rm -rf ./*; mkdir d; echo a > a; echo b > b; echo a > d/a; ln -s d l")
    made, hits = set(), 0
    for _ in range(8):
        copy_workspace(user, start)
        before = snapshot(user.workspace)
        result = user.sh(script)
        ours = outcome_of(user, result)
        allowed = direct_outcomes(start, oracle, script, made if result.outcome == "hit" else set())
        direct = next(allowed)
        if ours != direct and ours not in allowed:
            assert ours == direct, f"{result.outcome} for\n{script}\nin {before}"
        if result.outcome == "stored":
            copy_workspace(start, teammate)
            again = teammate.sh(script)
            assert again.outcome == "hit", f"a needless miss for\n{script}\nin {before}"
            assert outcome_of(teammate, again) == ours, (
                f"a teammate's hit for\n{script}\nin {before}"
            )
        hits += result.outcome == "hit"
        made |= ours[2].keys() - before.keys()
        user.bash(draw(rng, EDITS))
        if rng.random() < 0.2:
            setting = rng.choice("12")
            for who in (user, teammate, oracle):
                who.env["SETTING"] = setting
    return hits


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(FIRST_SEED + number, marks=[pytest.mark.slow] * (number >= 8))
        for number in range(SEEDS)
    ],
)
def test_a_cached_run_leaves_what_a_direct_run_does(team, seed):
    rng = random.Random(seed)
    users = [team.user() for _ in range(4)]
    assert sum(check_script(rng, *users) for _ in range(8)) > 0
