"""A hit is what running would have given."""

import os
import signal

import pytest

from tests.support.user import LATCH, NONCE

COPY = ("cat in > out", "-i", "in", "-o", "out")


def test_a_hit_runs_nothing(user, teammate):
    first, second = (who.sh(f"{NONCE} | tee out", "-o", "out") for who in (user, teammate))
    assert (first.outcome, second.outcome) == ("stored", "hit")
    assert first.fingerprint == second.fingerprint
    assert first.out == second.out == teammate.read("out")


@pytest.mark.parametrize("declared", ["data/in", "data"])
@pytest.mark.parametrize("change", ["edit", "edit and undo", "replace", "delete"])
def test_an_input_changed_during_the_run_stores_nothing(user, declared, change):
    path = user.write("data/in", "old")
    job = user.start(f"cat data/in > out; {LATCH}", "-i", declared, "-o", "out").reach_latch()
    if change == "delete":
        path.unlink()
    elif change == "replace":
        user.write("other", "new").rename(path)
    else:
        path.write_text("new")
        if change == "edit and undo":
            path.write_text("old")
    result = job.release()
    assert result.outcome == "unstored"
    assert declared in result.reason
    assert user.read("out") == "old"
    assert user.entries() == []


def test_a_file_added_to_an_input_directory_during_the_run_stores_nothing(user):
    user.write("data/a", "a")
    job = user.start(f"{LATCH}; cat data/* > out", "-i", "data", "-o", "out").reach_latch()
    user.write("data/b", "b")
    assert job.release().outcome == "unstored"


def test_a_step_that_edits_its_input_stores_nothing(user):
    user.write("notes.txt", "a")
    result = user.sh("echo b >> notes.txt", "-i", "notes.txt")
    assert result.outcome == "unstored"
    assert "notes.txt" in result.reason


def test_the_same_bytes_under_another_name_miss(user):
    for name in ("a.in", "b.in"):
        path = user.write(name, "same")
        result = user.sh("echo *.in", "-i", name)
        assert (result.outcome, result.out) == ("stored", f"{name}\n")
        path.unlink()


def test_two_inputs_with_contents_swapped_miss(user):
    for a, b in ("12", "21"):
        user.write("a", a)
        user.write("b", b)
        assert user.sh("cat a b", "-i", "a", "-i", "b").out == a + b


def test_recipes_that_read_alike_have_different_fingerprints(user):
    echo = ["--", "echo"]
    variants = [
        *([*echo, *words] for words in ([], [""], ["a", "b"], ["a b"], ["ab"], ["b", "a"])),
        [*echo, "a", "b", ""],
        [*echo, "a", "a", "b"],
        [*echo, *"abcdefghijk"],
        [*echo, *"abcdefghikj"],
        [*echo, "k=x"],
        *(["-p", value, *echo] for value in ("k=x", "k=[x]", "k=", "k=x ", "k=x,j=y", "k=x=y")),
        ["-p", "k=x", "-p", "j=y", *echo],
        ["-p", "k=y", "-p", "j=x", *echo],
    ]
    results = [user.run(*variant) for variant in variants]
    assert [result.outcome for result in results] == ["stored"] * len(variants)
    assert len({result.fingerprint for result in results}) == len(variants)


def test_line_ends_are_content(user, teammate):
    texts = ["a\r\nb\r\n", "a\nb\n", "\ufeffa\nb\n"]
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        for text in texts:
            who.write("in", text)
            assert who.sh(*COPY).outcome == outcome
            assert who.read("out") == text


@pytest.mark.parametrize("on_signal", ["", "trap 'exit 0' TERM;"], ids=["dies", "exits 0"])
def test_a_step_terminated_half_way_leaves_no_entry(user, teammate, on_signal):
    step = (f"{on_signal} echo half > out; {LATCH} && echo rest >> out", "-o", "out")
    job = user.start(*step).reach_latch()
    job.process.send_signal(signal.SIGTERM)
    assert job.release().outcome != "stored"
    assert user.entries() == []
    assert teammate.start(*step).reach_latch().release().outcome == "stored"
    assert teammate.read("out") == "half\nrest\n"


def test_leftovers_of_a_crashed_run_are_never_published(user, teammate):
    step = ("[ -e out/result ] || echo whole > out/result", "-o", "out/")
    user.write("out/result", "half")
    user.write("out/scratch", "half")
    assert user.sh(*step).outcome == "stored"
    assert teammate.sh(*step).outcome == "hit"
    assert os.listdir(teammate / "out") == ["result"]
    assert teammate.read("out/result") == "whole\n"


def test_an_edit_that_keeps_size_and_mtime_is_noticed(user):
    for number in range(10, 30):
        os.utime(user.write("in", str(number)), (1e9, 1e9))
        assert user.sh(*COPY).outcome == "stored"
        assert user.read("out") == str(number)


def test_an_edit_straight_after_a_restore_is_noticed(user):
    result = user.bash(
        """set -e
        for n in 1 2 3 4 5 6 7 8 9; do
          rm -f made
          $RUN -o made -- sh -c 'printf 0 > made'
          printf $n 1<> made
          $RUN -i made -- cat made
        done"""
    )
    assert result.out == "123456789"


@pytest.mark.parametrize(
    "change",
    ["touch d/new", "mkdir d/new", "mv d/a d/b", "chmod +x d/a", "ln -sfn b d/l", "echo > d/s/.h"],
)
def test_any_change_within_an_input_directory_misses(user, change):
    user.bash("mkdir -p d/s; echo a > d/a; ln -s a d/l")
    assert user.sh("true", "-i", "d").outcome == "stored"
    user.bash(change)
    assert user.sh("true", "-i", "d").outcome == "stored"


@pytest.mark.parametrize("declared", ["data/link", "data"])
def test_a_linked_input_counts_by_what_it_points_to(user, declared):
    user.mkdir("data")
    (user / "data/link").symlink_to(user.root / "target")
    for text in ("one", "two"):
        user.write(user.root / "target", text)
        assert user.sh("cat data/link", "-i", declared).out == text


def test_a_named_variable_counts_when_unset_empty_or_set(user):
    cases = [(None, "unset"), ("", ""), ("1", "1"), ("2", "2")]
    for outcome in ("stored", "hit"):
        for value, shown in cases:
            result = user.sh('printf %s "${MODE-unset}"', "-e", "MODE", env={"MODE": value})
            assert (result.outcome, result.out) == (outcome, shown)


@pytest.mark.parametrize("variable", ["LANG", "LC_ALL", "LC_CTYPE"])
def test_the_locale_counts(user, variable):
    user.write("in", "é")
    for locale, characters in (("C.UTF-8", "1"), ("C", "2")):
        assert user.sh("wc -m < in", "-i", "in", env={variable: locale}).out.strip() == characters


@pytest.mark.parametrize("command", ["tool", "./bin/tool"])
def test_the_program_counts_by_content(user, command):
    user.env["PATH"] = f"{user / 'bin'}:{user.env['PATH']}"
    for version, outcome in (("1", "stored"), ("2", "stored"), ("1", "hit")):
        user.write("bin/tool", f"#!/bin/sh\necho {version}\n", 0o777)
        result = user.run("--", command)
        assert (result.outcome, result.out) == (outcome, f"{version}\n")


def test_the_declared_outputs_count(user, teammate):
    assert user.sh("echo a > a; echo b > b", "-o", "a").outcome == "stored"
    assert teammate.sh("echo a > a; echo b > b", "-o", "a", "-o", "b").status == 0
    assert teammate.read("b") == "b\n"
