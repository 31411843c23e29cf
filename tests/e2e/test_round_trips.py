"""A slow link is crossed a few times, however many things a step has."""

import json

import pytest

from tests.support.link import Link

MIB = 1 << 20


@pytest.fixture
def link(team):
    with Link(team.daemon) as link:
        yield link


@pytest.fixture
def far(team, link):
    return team.user(server=link.address)


def test_many_directories_come_back_in_a_few_calls(user, far, link):
    script = "for d in $(seq 30); do seq $d 400 | split -l 10 - d$d/; done; seq 9000; seq 9001 >&2"
    step = (script, *(f"--output=d{number}/" for number in range(1, 31)))
    fingerprint = user.sh(*step).fingerprint
    assert far.sh(*step).outcome == "hit"
    assert link.take_calls() <= 5
    assert far.hasrun("get", "--to=got", fingerprint).status == 0
    assert link.take_calls() <= 4
    assert far.read("got/d30/aa") == far.read("d30/aa") == user.read("d30/aa")


def test_has_asks_for_whole_fingerprints_together(user, far, link):
    stored = user.sh("true").fingerprint
    names = [f"{number:064x}" for number in range(100)] + [stored, stored[:12]]
    answers = json.loads(far.hasrun("has", "--json", *names).out)
    assert [answer["stored"] for answer in answers] == [False] * 100 + [True] * 2
    assert link.take_calls() == 2


def test_a_miss_is_explained_and_stored_in_a_few_calls(far, link):
    for version in "abcd":
        far.write("in", version)
        link.take_calls()
        result = far.sh("cat in", "-i", "in", "-p", f"version={version}")
    assert "'version' was" in result.reason
    assert link.take_calls() <= 8


def test_a_miss_is_counted_as_often_as_a_hit_looks(user):
    def counted(outcome):
        before = json.loads(user.hasrun("stats", "--json").out)
        assert user.sh("cat in", "-i", "in").outcome == outcome
        after = json.loads(user.hasrun("stats", "--json").out)
        return sum(after[name] - before[name] for name in ("hits", "misses"))

    user.write("in", "a")
    counted("stored")
    user.write("in", "b")
    user.sh("true", "-i", "in")
    missed = counted("stored")
    assert missed <= counted("hit")


def test_a_refresh_looks_once(far, link):
    far.sh("echo made > out", "-o", "out")
    link.take_calls()
    assert far.sh("echo made > out", "-o", "out", "--refresh").outcome == "stored"
    assert link.take_calls() <= 3


def test_a_large_tree_is_downloaded_once_and_again_only_if_damaged(user, far, link):
    step = (f"for n in $(seq 700); do : > out/{'n' * 200}$n; done", "-o", "out/")
    user.sh(*step)

    def downloaded(who):
        result = who.sh(*step)
        assert result.outcome == "hit"
        return result.report["bytes_downloaded"] > MIB // 8

    assert [downloaded(user), downloaded(far), downloaded(far)] == [False, True, False]
    (kept,) = far.home.glob(".cache/hasrun/*/local/trees/*")
    kept.write_bytes(kept.read_bytes().replace(b"nnn1", b"nnn2"))
    assert [downloaded(far), downloaded(far)] == [True, False]
    assert len(list((far / "out").iterdir())) == 700
