"""What a command leaves behind comes back; what can't be replayed safely isn't stored."""

import os

import pytest

from tests.support.files import displaced, snapshot
from tests.support.user import LATCH, NONCE

SETUP = "echo in > in; echo old > old; mkdir d; echo kept > d/kept"


@pytest.mark.parametrize(
    "step",
    [
        "cp in new",
        "cp in d/new",
        "mkdir -p a/b/empty; cp in a/f",
        "cp in new; chmod +x new",
        "ln -s in link; ln -s nowhere dangling",
        "cp in a; ln a b",
        "cp in tmp; mv tmp new",
        "mkdir tmp; cp in tmp/f; mv tmp new",
        "mkdir tmp; cp in tmp/f; mv tmp new; cat new/f; cp in new/g",
        't=$(mktemp -d); cp in "$t/f"; chmod 755 "$t"; mv "$t" new',
        "cp in tmp; cat tmp; rm tmp",
        "echo a >> new; echo b >> new",
        "touch new",
        "truncate -s 5 new",
        "echo new > old",
        "cp in tmp; mv tmp old",
        "exec 5> a; mv a b; echo late >&5",
        "ln -s target link; echo through > link",
        "cd d; cp ../in ../new",
        "cp -r d copy",
        "tar c d | tar x --one-top-level=unpacked",
        "(sleep 0.1; echo late > new) & wait",
    ],
)
def test_what_a_step_leaves_comes_back(team, user, teammate, step):
    direct = team.user()
    for who in (user, teammate, direct):
        who.bash(SETUP)
    expected = direct.call("sh", "-c", step)
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        result = who.sh(step)
        assert (result.outcome, result.out) == (outcome, expected.out)
        assert snapshot(who.workspace) == snapshot(direct.workspace)


@pytest.mark.parametrize(
    ("step", "culprit"),
    [
        ("echo more >> old", "old"),
        ("printf x 1<> old", "old"),
        ("sed -i s/o/0/ old", "old"),
        ("sort -r -o old old", "old"),
        ("truncate -s 1 old", "old"),
        ("chmod +x old", "old"),
        ("rm old", "old"),
        ("mv old new", "old"),
        ("mv d e", "d"),
        ("rm -r d", "d"),
        ("gzip -n old", "old"),
        ("ln old link; echo more >> link; rm link", "old"),
        ("ln -s old link; echo more >> link; rm link", "old"),
        ("echo key > new; chmod 600 new", "new"),
        ("mkfifo queue", "queue"),
        ("echo x > ~/outside", "outside"),
        ("mkdir ~/outside", "outside"),
        ("mkdir -p ~/.cache/mine; echo x > ~/.cache/mine/outside", "mine"),
        ("git init -q sub", ".git"),
        ("mkdir -p .git/hooks; echo x > .git/hooks/pre-commit", ".git"),
        ("echo > d/hasrun.toml", "hasrun.toml"),
    ],
)
def test_what_cannot_be_replayed_runs_as_it_would_and_says_why(team, user, step, culprit):
    direct = team.user()
    for who in (user, direct):
        who.bash(SETUP)
    direct.call("sh", "-c", step)
    result = user.sh(step)
    assert snapshot(user.workspace) == snapshot(direct.workspace)
    assert result.outcome == "unstored"
    assert culprit in result.reason
    assert result.err.count("hasrun:") == 1


def test_a_result_left_in_the_temporary_directory_is_right_each_time(team, user):
    scratch = user.mkdir(team.root / "tmp")
    for text in "121":
        user.write("in", text)
        user.sh('cp in "$TMPDIR/result"', env={"TMPDIR": str(scratch)})
        assert (scratch / "result").read_text() == text
        (scratch / "result").unlink()


def test_a_private_umask_or_a_declaration_lets_a_private_file_be_stored(user):
    assert user.sh("echo x > a", umask=0o077).outcome == "stored"
    assert user.sh("echo x > b; chmod 600 b", "-o", "b").outcome == "stored"


def test_a_file_that_the_step_did_not_write_is_never_published(user, teammate):
    job = user.start(f"mkdir out; echo made > out/made; {LATCH}").reach_latch()
    user.write("out/mine", "personal")
    user.write("beside", "personal")
    assert job.release().outcome == "stored"
    assert teammate.sh(f"mkdir out; echo made > out/made; {LATCH}").outcome == "hit"
    assert set(snapshot(teammate.workspace)) == {"out", "out/made"}


def test_a_hit_displaces_a_personal_file_and_leaves_its_neighbours(user, teammate):
    step = "mkdir -p out; echo made > out/result"
    user.mkdir("out")
    user.sh(step)
    teammate.write("out/result", "personal")
    teammate.write("out/neighbour", "stays")
    assert teammate.sh(step).outcome == "hit"
    assert (teammate.read("out/result"), teammate.read("out/neighbour")) == ("made\n", "stays")
    assert displaced(teammate.workspace) == [b"personal"]


@pytest.mark.parametrize(
    "obstacle",
    [
        "mkdir out; echo mine > out/f",
        "echo mine > real; ln -s real out",
        "rmdir d; touch d",
        "rmdir d",
    ],
)
def test_a_hit_does_what_the_step_would_when_something_is_in_the_way(
    team, user, teammate, obstacle
):
    step = "echo made > out; echo made > d/out"
    direct = team.user()
    user.mkdir("d")
    user.sh(step)
    for who in (teammate, direct):
        who.bash(f"mkdir d; {obstacle}")
    assert teammate.sh(step).status == direct.call("sh", "-c", step).status
    assert snapshot(teammate.workspace) == snapshot(direct.workspace)


@pytest.mark.parametrize(
    ("step", "change"),
    [
        ("rmdir d; true", "rm d/kept"),
        ("mkdir tmp; mv -T tmp d; rmdir tmp; true", "rm d/kept"),
        ("mkdir -p new/sub; echo a > new/sub/f", "touch new"),
        ("echo made > out", "echo twin > twin; ln twin out"),
        ("[ -w old ] && echo writable; true", "chmod a-w old"),
        ("echo made > d/out; true", "chmod a-w d"),
        ("cat d/kept; true", "chmod a-x d"),
        ("ls d; true", "chmod a-r d"),
        ("set -C; echo made > out; true", "echo mine > out"),
    ],
)
def test_what_makes_a_call_fail_or_reach_further_counts(team, unprivileged, step, change):
    cached, direct = (team.user(uid=unprivileged.uid) for _ in range(2))
    unprivileged.bash(SETUP)
    unprivileged.sh(step)
    for who in (cached, direct):
        who.bash(f"{SETUP}; {change}")
    result, expected = cached.sh(step), direct.call("sh", "-c", step)
    assert (result.status, result.out) == (expected.status, expected.out)
    for who in (cached, direct):
        who.bash("chmod -R u+rwX .")
    assert snapshot(cached.workspace) == snapshot(direct.workspace)


def test_a_step_that_is_already_done_hits(user):
    step = f"[ -e out ] && exit 1; ls; mkdir d; {NONCE} | tee out > d/out"
    assert [user.sh(step).outcome for _ in range(2)] == ["stored", "hit"]


def test_a_step_that_skips_over_another_version_of_its_output_does_not_hit(user):
    step = "[ -e out ] || echo made > out"
    user.sh(step)
    user.write("out", "mine")
    assert user.sh(step).status == 0
    assert user.read("out") == "mine"


def test_leftovers_that_a_step_skips_over_are_not_published_as_its_result(user, teammate):
    step = "[ -e out ] || echo whole > out"
    user.write("out", "half")
    user.sh(step)
    teammate.sh(step)
    assert teammate.read("out") == "whole\n"


def test_a_log_grows_with_every_run(user):
    for _ in range(3):
        user.sh("echo line >> log")
    assert user.read("log") == "line\n" * 3


def test_a_file_that_the_step_removes_if_present_is_removed(user):
    user.sh("rm -f stale; echo made > out")
    user.write("stale", "x")
    user.sh("rm -f stale; echo made > out")
    assert not (user / "stale").exists()


def test_outputs_in_a_linked_directory_come_back(team, user, teammate):
    for who in (user, teammate):
        (who / "results").symlink_to(who.mkdir(who.root / "scratch"))
    plain = team.user()
    plain.mkdir("results")
    for who, outcome in ((user, "stored"), (teammate, "hit"), (plain, "hit")):
        assert who.sh("mkdir -p results; echo made > results/out").outcome == outcome
        assert who.read("results/out") == "made\n"


def test_only_declared_outputs_are_restored_into_a_home_directory(user, teammate):
    step = "echo 'alias ls=false' > .bashrc"
    assert user.sh(step).outcome == "stored"
    assert teammate.sh(step, cwd=teammate.home).outcome == "unstored"
    assert teammate.sh("echo x > out", "-o", "out", cwd=teammate.home).outcome == "stored"


def test_a_link_restored_by_one_step_does_not_let_the_next_write_outside(team, user, teammate):
    target = teammate.mkdir(teammate.home / "precious")
    user.mkdir("link")
    assert user.sh("echo made > link/f").outcome == "stored"
    plant = f"ln -s {target} link"
    assert team.user().sh(plant).outcome == "unstored"
    declared = [who.sh(plant, "-o", "link").outcome for who in (team.user(), teammate)]
    assert declared == ["stored", "hit"]
    assert teammate.sh("echo made > link/f").outcome == "unstored"


def test_a_link_into_a_repository_does_not_let_a_hit_write_there(user, teammate):
    user.mkdir("hooks")
    assert user.sh("echo made > hooks/pre-commit").outcome == "stored"
    os.symlink(teammate.mkdir(".git/hooks"), teammate / "hooks")
    assert teammate.sh("echo made > hooks/pre-commit").outcome == "unstored"


def test_the_callers_own_log_and_report_in_the_workspace_do_not_prevent_hits(user):
    for outcome in ("stored", "hit"):
        assert (
            user.bash("$RUN -- sh -c 'echo a; echo b > /dev/stderr' >> log 2>&1").outcome == outcome
        )
    assert user.read("log").count("a\n") == 2


@pytest.mark.parametrize(
    ("step", "link"),
    [
        ("echo made > e/x; ls d", "rmdir e; ln -s d e"),
        ("echo made > d/x; ls e", "rmdir e; ln -s d e"),
        ("echo made > d/x; cat e/x; true", "rmdir e; ln -s d e"),
        ("echo made > x; cat l; true", "ln -s x l"),
    ],
)
def test_a_link_that_joins_an_output_to_an_input_misses(user, teammate, step, link):
    for who in (user, teammate):
        who.bash("mkdir d e")
    user.sh(step)
    teammate.bash(link)
    assert teammate.sh(step).out in ("x\n", "made\n")
