"""Paths count relative to the workspace, wherever that is."""

import os
import tempfile

import pytest

from tests.support.files import displaced


def mark(user, directory, marker):
    if marker == ".git directory":
        user.mkdir(directory / ".git")
    else:
        user.write(directory / marker, "")


def workspace_seen_from(user, cwd):
    """Found by where a personal file is displaced to."""
    user.write(cwd / "out", "personal")
    assert user.sh("echo made > out", "-o", "out", cwd=cwd).status == 0
    (found,) = (
        path for path in (cwd, *cwd.parents) if path.is_relative_to(user.root) and displaced(path)
    )
    return found


@pytest.mark.parametrize("marker", ["hasrun.toml", ".git", ".git directory"])
def test_the_nearest_marker_above_is_the_workspace(user, marker):
    user.write("hasrun.toml", "")
    mark(user, user / "inner", marker)
    assert workspace_seen_from(user, user / "inner/a/b") == user / "inner"


def test_without_a_marker_the_current_directory_is_the_workspace(user):
    assert workspace_seen_from(user, user / "a/b") == user / "a/b"


@pytest.mark.parametrize("marker", ["hasrun.toml", ".git directory"])
def test_a_marker_in_the_home_directory_is_passed_over(user, marker):
    mark(user, user.home, marker)
    assert workspace_seen_from(user, user / "a") == user / "a"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_another_users_marker_is_passed_over(user):
    os.chown(user.write("hasrun.toml", "not even = = TOML"), 60002, 60002)
    assert workspace_seen_from(user, user / "a") == user / "a"


def test_paths_above_the_current_directory_count_relative_to_the_workspace(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("hasrun.toml", "")
        who.write("data/in", "text")
        flags = ["-i", who / "data/in", "-o", "../results/out"]
        result = who.sh("cp ../data/in ../results/out", *flags, cwd=who.mkdir("steps"))
        assert result.outcome == outcome
        assert who.read("results/out") == "text"


def test_the_current_directory_counts(user):
    user.write("hasrun.toml", "")
    for name in ("a", "b"):
        assert user.sh('basename "$(pwd)"', cwd=user.mkdir(name)).out == f"{name}\n"


def test_a_workspace_entered_through_a_link_hits(user, teammate):
    for who in (user, teammate):
        who.write("hasrun.toml", "")
        who.write("in", "text")
    line = '$RUN -i "$PWD/in" -o "$PWD/out" -- cp in out'
    assert user.bash(line).outcome == "stored"
    assert teammate.bash(f'ln -s "$PWD" ../alias; cd ../alias; {line}').outcome == "hit"


@pytest.mark.parametrize("output", ["results/out", "results/", "results"])
def test_a_linked_directory_is_part_of_the_workspace(team, user, teammate, output):
    step = ("cp data/in results/out", "-i", "data", "-o", output)
    if output == "results":
        step = (f"mkdir -p results; {step[0]}", *step[1:])
    for who in (user, teammate):
        for name in ("data", "results"):
            (who / name).symlink_to(who.mkdir(who.root / "scratch" / name))
    plain = team.user()
    for who, outcome in ((user, "stored"), (teammate, "hit"), (plain, "hit")):
        who.write("data/in", "text")
        assert who.sh(*step).outcome == outcome
        assert who.read("results/out") == "text"
    for who in (user, teammate):
        assert (who / "results").is_symlink()
        assert who.read(who.root / "scratch/results/out") == "text"


def test_a_step_run_inside_a_linked_directory_belongs_to_the_workspace(user, teammate):
    (user / "results").symlink_to(user.mkdir(user.root / "scratch"))
    teammate.mkdir("results")
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("hasrun.toml", "")
        assert who.bash("cd results; $RUN -o out -- sh -c 'echo made > out'").outcome == outcome
        assert who.read("results/out") == "made\n"


def test_a_personal_file_on_another_file_system_is_displaced_within_that(user):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        (user / "results").symlink_to(scratch)
        for outcome in ("stored", "hit"):
            user.write("results/out/mine", outcome)
            result = user.sh("echo made > results/out/made", "-o", "results/out/")
            assert result.outcome == outcome
            assert f"{scratch}/.hasrun/displaced" in result.err
            assert os.listdir(user / "results/out") == ["made"]
        assert displaced(user / "results") == [b"hit", b"stored"]


def test_the_whole_workspace_can_be_an_input(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("in", "text")
        assert who.sh("cat in", "-i", ".").outcome == outcome


@pytest.mark.parametrize("output", [".git", ".hasrun", "hasrun.toml"])
def test_a_workspaces_own_files_cannot_be_outputs(user, output):
    user.write(".git/HEAD", "mine")
    user.write("hasrun.toml", "")
    assert user.sh("echo ran", "-o", output).status == 125
    assert user.read(".git/HEAD") == "mine"
