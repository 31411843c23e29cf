"""Data that arrives through a descriptor never gives an empty or borrowed result."""

import os
import pty

import pytest


def test_declared_standard_input_counts_by_content(user):
    for text, outcome in ((b"b\na\n", "stored"), (b"d\nc\n", "stored"), (b"b\na\n", "hit")):
        result = user.run("--stdin", "--", "sort", stdin=text)
        assert (result.outcome, result.stdout.split()) == (outcome, sorted(text.split()))
    user.write("in", "b\na\n")
    assert user.bash("$RUN --stdin -- sort < in").outcome == "hit"


def test_large_standard_input_arrives_whole(user):
    data = os.urandom(5_000_000)
    for outcome in ("stored", "hit"):
        result = user.run("--stdin", "--", "cat", stdin=data)
        assert (result.outcome, result.stdout) == (outcome, data)


def test_standard_input_counts_from_where_the_caller_left_it(user):
    user.write("in", "header\nbody\n")
    assert user.bash("$RUN --stdin -- cat < in").out == "header\nbody\n"
    assert user.bash("{ read -r; $RUN --stdin -- cat; } < in").out == "body\n"


@pytest.mark.parametrize("feed", ["cat in | {}", "{} < in", "{} <<< text"])
@pytest.mark.parametrize("reader", ["wc -l", "sh -c 'read -r x; true'", "cat /dev/stdin"])
def test_reading_undeclared_standard_input_is_an_error(user, feed, reader):
    user.write("in", "a\nb\n")
    result = user.bash(feed.format(f"$RUN -- {reader}"))
    assert result.status == 125
    assert "--stdin" in result.err
    assert user.entries() == []


def test_a_result_made_from_no_input_is_not_lent_to_a_caller_with_a_pipe(user):
    assert user.run("--", "wc", "-l").out == "0\n"
    result = user.run("--", "wc", "-l", stdin=b"a\nb\n")
    assert result.status == 125
    assert "--stdin" in result.err


def test_a_step_seen_to_ignore_standard_input_hits_whatever_that_is(user):
    assert user.sh("echo same", stdin=b"ignored").outcome == "stored"
    assert user.sh("echo same", stdin=b"other").outcome == "hit"
    assert user.sh("echo same").outcome == "hit"


def test_a_loop_that_feeds_itself_from_a_file_keeps_its_input(user):
    user.write("samples", "a\nb\nc\n")
    for feed in ("{} < samples", "cat samples | {}"):
        loop = 'while read -r name; do $RUN -- echo "$name"; done'
        assert user.bash(feed.format(loop)).out == "a\nb\nc\n"


def test_what_is_typed_at_a_terminal_is_never_replayed(user):
    for answer in (b"yes\n", b"no\n"):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        result = user.sh('read -r x; echo "got $x"', stdin=terminal)
        os.close(keyboard)
        os.close(terminal)
        assert result.status == 125 or result.out in ("got \n", f"got {answer.decode()}")


@pytest.mark.parametrize(
    "line",
    [
        "$RUN -- sort <(cat in)",
        "$RUN -- sh -c 'sort <&7' 7< in",
        "mkfifo queue; cat in > queue & $RUN -- sort queue; rm queue",
        "mkfifo queue; cat in > queue & $RUN -i queue -- sort queue; rm queue",
    ],
)
def test_a_step_fed_through_a_descriptor_or_fifo_always_runs(user, line):
    for text in ("a\n", "b\n"):
        user.write("in", text)
        result = user.bash(line)
        assert (result.outcome, result.out) == ("unstored", text)


def test_a_step_that_writes_to_an_inherited_descriptor_always_runs(user):
    for _ in range(2):
        assert user.bash("$RUN -- sh -c 'echo text >&7' 7> log").outcome == "unstored"
        assert user.read("log") == "text\n"


def test_makes_jobserver_does_not_prevent_hits(user, teammate):
    for who, jobs, outcome in ((user, 2, "stored"), (teammate, 3, "hit")):
        who.write("Makefile", "out:\n\t+$(CACHED) -o out -- sh -c 'echo made > out'\n")
        assert who.bash(f'make -j{jobs} CACHED="$RUN"').outcome == outcome
        assert who.read("out") == "made\n"
