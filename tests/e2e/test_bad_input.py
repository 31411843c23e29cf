"""Bad input gets a message that names it, and stores nothing."""

import os

import pytest

from tests.support.files import snapshot


def assert_refused(user, result, *names):
    assert (result.status, result.out) == (125, "")
    assert all(name in result.err for name in names), result.err
    assert user.entries() == []


def test_a_missing_input_is_refused(user):
    assert_refused(user, user.sh("echo ran", "-i", "data/absent.csv"), "data/absent.csv")


@pytest.mark.parametrize("target", ["nowhere", "link.csv"], ids=["dangling", "loop"])
def test_an_input_that_is_a_broken_link_is_refused(user, target):
    (user / "link.csv").symlink_to(target)
    assert_refused(user, user.sh("echo ran", "-i", "link.csv"), "link.csv")


@pytest.mark.parametrize("closed", ["data/sub/secret.csv", "data/sub"])
def test_an_unreadable_input_is_refused(unprivileged, closed):
    unprivileged.write("data/sub/secret.csv", "x")
    (unprivileged / closed).chmod(0)
    result = unprivileged.sh("echo ran", "-i", "data")
    assert_refused(unprivileged, result, closed, "Permission denied")


def test_a_fifo_in_an_input_directory_is_named_and_never_opened(user):
    os.mkfifo(user.mkdir("data") / "queue")
    result = user.sh("true", "-i", "data")
    assert result.outcome in ("unstored", "status 125")
    assert "data/queue" in result.err
    assert user.entries() == []


@pytest.mark.parametrize(
    ("script", "culprit"),
    [
        ("mkdir other", "results"),
        ("mkdir results; mkfifo results/queue", "results/queue"),
        ("mkdir results; echo x > results/closed; chmod 0 results/closed", "results/closed"),
    ],
    ids=["missing", "fifo", "unreadable"],
)
def test_an_output_that_cannot_be_stored_is_named(unprivileged, script, culprit):
    result = unprivileged.sh(script, "-o", "results")
    assert result.report["outcome"] == "unstored"
    assert culprit in result.reason
    assert culprit in result.err
    assert unprivileged.entries() == []


def test_what_a_step_made_stays_although_another_output_is_missing(user):
    user.sh("echo hours of work > made", "-o", "made", "-o", "misspelt")
    assert user.read("made") == "hours of work\n"


def test_an_output_below_a_file_is_refused(user):
    user.write("plain", "mine")
    assert_refused(user, user.sh("echo ran", "-o", "plain/out"), "plain")
    assert user.read("plain") == "mine"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--no-such-flag", "--", "echo"], "--no-such-flag"),
        (["-p", "novalue", "--", "echo"], "novalue"),
        (["-p", "seed=1", "-p", "seed=2", "--", "echo"], "seed"),
        (["-e", "NAME=value", "--", "echo"], "NAME"),
        (["-i", "", "--", "echo"], "empty"),
        (["-o", "", "--", "echo"], "empty"),
        (["-o", "n" * 300, "--", "echo"], "nnnn"),
        (["--"], "command"),
    ],
)
def test_a_malformed_command_line_is_refused(user, arguments, named):
    result = user.run(*arguments)
    assert named.lower() in result.err.lower()
    assert_refused(user, result)


def test_a_label_past_the_limit_is_refused_before_the_step_runs(user):
    assert_refused(user, user.sh("echo ran", "--label", "x" * 100_000), "label")


@pytest.mark.parametrize("fingerprint", ["xyz", "abc", "g" * 64, "a" * 65, ""])
@pytest.mark.parametrize("command", ["has", "show", "get"])
def test_a_malformed_fingerprint_is_refused(user, command, fingerprint):
    assert_refused(user, user.hasrun(command, fingerprint), "fingerprint")


def test_a_mistake_in_the_project_file_is_named_with_its_line(user):
    user.write("hasrun.toml", "# A comment.\nserver = = 1\n")
    result = user.sh("echo ran")
    assert (result.status, result.out) == (125, "")
    assert "hasrun.toml" in result.err
    assert "2" in result.err.partition("hasrun.toml")[2]


def test_a_project_file_saved_on_windows_works(user):
    user.write("hasrun.toml", "\ufeff# A comment.  \r\n\r\n")
    assert user.sh("true").outcome == "stored"


ODD_NAMES = ["a b", "line\nbreak", "\udcff\udcfe", "-dash", "a,b", "[x]", "*", "é'\"\\", "n" * 250]


@pytest.mark.parametrize("name", ODD_NAMES, ids=lambda name: ascii(name[:12]))
def test_any_file_name_works(user, teammate, name):
    script = 'cp -- "$1" "$1.o"; cp -- "$1" "tree/$1"; ln -s -- "$1" tree/link'
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write(name, "content")
        spelt = f"./{name}" if name.startswith("-") else name
        flags = ["-i", spelt, "-o", f"{spelt}.o", "-o", "tree/", "-p", f"k={name}"]
        result = who.run(*flags, "--label", spelt, "--", "sh", "-c", script, "sh", name)
        assert result.outcome == outcome
    assert snapshot(teammate.workspace) == snapshot(user.workspace)
    assert len(user.entries()) == 1


def test_a_name_in_a_message_cannot_drive_the_terminal(user):
    result = user.sh("true", "-i", "a\x1b[2J\nhasrun: hit")
    assert result.status == 125
    assert "\x1b" not in result.err
    assert "\nhasrun: hit" not in result.err


def test_arguments_reach_the_command_untouched(user):
    words = ["--help", "-o", "--", "", "[a,b]", "a,b", "++", "run", "--report=x", "\udcff"]
    result = user.run("--", "printf", "%s\\0", *words)
    assert result.out.split("\0")[:-1] == words


def test_a_very_long_command_line_works(user):
    words = [f"sample-{number}" for number in range(50_000)]
    for outcome in ("stored", "hit"):
        result = user.run("--", "echo", *words)
        assert (result.outcome, result.out.split()) == (outcome, words)
