"""A declared output is replaced whole, and nothing that stood there is destroyed."""

import os
import signal
import stat

import pytest

from tests.support.files import displaced, snapshot
from tests.support.user import LATCH

MAKE = ("echo made > out/result", "-o", "out/")
MADE = {"out": ("directory", b""), "out/result": ("file", b"made\n")}


def test_a_personal_file_is_neither_destroyed_nor_published(team, user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("out/notes/mine.txt", "personal")
        result = who.sh(*MAKE)
        assert result.outcome == outcome
        assert ".hasrun/displaced" in result.err
        assert snapshot(who.workspace) == MADE
        assert displaced(who.workspace) == [b"personal"]


def test_displaced_files_are_private_and_ignored_by_git(user):
    user.call("git", "init", "--quiet")
    user.write("out/mine", "personal")
    user.sh(*MAKE)
    modes = [(user / name).stat().st_mode for name in (".hasrun", ".hasrun/displaced")]
    assert any(stat.S_IMODE(mode) == 0o700 for mode in modes)
    assert user.call("git", "status", "--porcelain", "-uall").out == "?? out/result\n"


def test_displacing_is_announced_even_when_quiet(user):
    user.write("out/mine", "personal")
    assert ".hasrun/displaced" in user.sh(*MAKE, "-q").err


def test_every_displaced_version_is_kept(user):
    for text in "123":
        user.write("out/result", text)
        user.sh(*MAKE)
    assert displaced(user.workspace) == [b"1", b"2", b"3"]


def test_a_steps_own_unedited_files_are_deleted_when_replaced(user):
    for text in "1212":
        user.write("in", text)
        step = ("cp in out/$(cat in); cp in single", "-i", "in", "-o", "out/", "-o", "single")
        result = user.sh(*step)
        assert os.listdir(user / "out") == [text]
        assert user.read("single") == text
        assert "displaced" not in result.err
    assert displaced(user.workspace) == []
    assert set(snapshot(user.workspace)) == {"in", "single", "out", "out/2"}


def test_only_the_edited_file_of_an_output_is_displaced(user):
    step = ("echo a > out/a; echo b > out/b", "-o", "out/")
    user.sh(*step)
    user.bash("echo edit >> out/b")
    assert user.sh(*step).outcome == "hit"
    assert user.read("out/b") == "b\n"
    assert displaced(user.workspace) == [b"b\nedit\n"]


def test_another_steps_result_in_an_output_directory_is_displaced(user):
    user.sh("echo other > out/other", "-o", "out/other")
    user.sh(*MAKE)
    assert displaced(user.workspace) == [b"other\n"]


@pytest.mark.parametrize("before", ["echo mine > out", "mkdir out; echo mine > out/f"])
@pytest.mark.parametrize("script", ["echo made > out", "mkdir out; echo made > out/f"])
def test_files_and_directories_replace_each_other(user, teammate, before, script):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.bash(before)
        assert who.sh(script, "-o", "out").outcome == outcome
        assert displaced(who.workspace) == [b"mine\n"]
    assert snapshot(teammate.workspace) == snapshot(user.workspace)


def test_an_output_that_is_a_link_to_a_file_leaves_that_file_alone(user, teammate):
    for who in (user, teammate):
        (who / "out").symlink_to(who.write("precious", "mine"))
        assert who.sh("echo made > out", "-o", "out").status == 0
        assert (who.read("out"), who.read("precious")) == ("made\n", "mine")


def test_parents_are_created_and_the_output_itself_only_with_a_slash(user, teammate):
    step = ("[ ! -e a/b/file ] && [ -d c/d ] && touch a/b/file", "-o", "a/b/file", "-o", "c/d/")
    assert [who.sh(*step).outcome for who in (user, teammate)] == ["stored", "hit"]
    assert set(snapshot(teammate.workspace)) == {"a", "a/b", "a/b/file", "c", "c/d"}


@pytest.mark.parametrize("ending", ["exit 3", "kill -9 $$"])
def test_a_failed_run_puts_back_what_stood_there(user, ending):
    user.write("out/mine", "personal")
    user.write("file", "earlier")
    before = snapshot(user.workspace)
    result = user.sh(
        f"echo half > out/half; echo half > file; {ending}", "-o", "out/", "-o", "file"
    )
    assert result.status != 0
    assert snapshot(user.workspace) == before


def test_a_command_that_cannot_start_leaves_outputs_as_they_were(user):
    user.write("out/mine", "personal")
    user.write("broken", "#!/no/such/interpreter\n", 0o777)
    before = snapshot(user.workspace)
    assert user.run("-o", "out/", "--", "./broken").status in (126, 127)
    assert snapshot(user.workspace) == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_puts_back_what_stood_there(user, how):
    user.write("out", "personal")
    job = user.start(f"echo half > out; {LATCH}; exit 1", "-o", "out").reach_latch()
    os.killpg(job.process.pid, how)
    job.process.stdout.close()
    os.killpg(job.process.pid, signal.SIGTERM)  # A background sleep ignores SIGINT.
    assert job.process.wait() != 0
    assert user.read("out") == "personal"


def test_killing_hasrun_loses_nothing_that_it_had_set_aside(user):
    user.write("out/mine", "personal")
    user.start(f"echo half > out/result; {LATCH}", "-o", "out/").reach_latch().kill()
    assert user.sh(*MAKE).outcome == "stored"
    assert snapshot(user.workspace) == MADE
    assert b"personal" in displaced(user.workspace)


def test_a_file_saved_into_an_output_during_a_failing_run_is_kept(user):
    user.write("out/old", "old")
    job = user.start(f"{LATCH}; exit 1", "-o", "out/").reach_latch()
    user.write("out/saved", "personal")
    job.release()
    assert user.read("out/old") == "old"
    assert (user / "out/saved").exists() or b"personal" in displaced(user.workspace)


@pytest.mark.parametrize(
    ("flags", "cwd"),
    [
        ("-i data/in -o data", ""),
        ("-i data/in -o data/in", ""),
        ("-i data/in -o ./data/../data/", ""),
        ("-i link -o data", ""),
        ("-o .", ""),
        ("-o ..", "data"),
        ("-o ../data", "data"),
        ("-o /", ""),
    ],
)
def test_an_output_that_holds_an_input_or_the_current_directory_is_refused(
    unprivileged, flags, cwd
):
    unprivileged.write("data/in", "precious")
    (unprivileged / "link").symlink_to("data/in")
    before = snapshot(unprivileged.workspace)
    result = unprivileged.sh("echo ran", *flags.split(), cwd=cwd)
    assert (result.status, result.out) == (125, "")
    assert snapshot(unprivileged.workspace) == before


@pytest.mark.parametrize("output", ["out", "out/log"])
def test_an_output_that_holds_redirected_stdout_is_refused(user, output):
    result = user.bash(f"mkdir out; $RUN -o {output} -- echo ran > out/log")
    assert result.status == 125
    assert output in result.err
    assert user.read("out/log") == ""


def test_an_output_outside_the_workspace_comes_back(team, user, teammate):
    output = team.root / "elsewhere/out"
    step = (f"echo made > {output}", "-o", output)
    assert user.sh(*step).outcome == "stored"
    output.write_text("personal")
    assert teammate.sh(*step).outcome == "hit"
    assert output.read_text() == "made\n"
    assert displaced(teammate.workspace) == [b"personal"]
