"""hasrun ref, and ls --conflicts."""

import json

import pytest

from tests.support.user import NONCE


def train(user, data):
    user.write("data", data)
    result = user.sh("rev data > model", "-i", "data", "-o", "model")
    assert result.status == 0
    return result.fingerprint


def test_a_name_works_wherever_a_fingerprint_does(user, teammate):
    fingerprint = train(user, "abc\n")
    assert user.hasrun("ref", "set", "model@1", fingerprint[:8]).status == 0
    assert teammate.hasrun("ref", "get", "model@1").out == fingerprint + "\n"
    assert teammate.hasrun("has", "model@1").status == 0
    assert teammate.hasrun("has", "model@2").status == 1
    assert fingerprint in teammate.hasrun("show", " model@1\r").out
    assert teammate.hasrun("get", "model@1").status == 0
    assert teammate.read("model") == "cba\n"
    assert "rev data" in teammate.hasrun("lineage", "model@1").out


def test_a_file_names_the_result_that_made_it(user, teammate):
    fingerprint = train(user, "abc\n")
    teammate.write("renamed", "cba\n")
    named = teammate.hasrun("ref", "set", "--json", "model@1", "renamed")
    assert json.loads(named.out)["fingerprint"] == fingerprint
    teammate.write("handmade", "other\n")
    refused = teammate.hasrun("ref", "set", "model@2", "handmade")
    assert refused.status == 125
    assert "hasrun put" in refused.err


def test_a_version_keeps_its_meaning_unless_forced(user):
    first = train(user, "abc\n")
    assert user.hasrun("ref", "set", "model@1", "model").status == 0
    assert user.hasrun("ref", "set", "model@1", first).status == 0
    second = train(user, "xyz\n")
    refused = user.hasrun("ref", "set", "model@1", "model")
    assert refused.status == 1
    assert first[:12] in refused.err
    assert "'data' changed" in refused.err
    assert user.hasrun("ref", "get", "model@1").out.strip() == first
    assert user.hasrun("ref", "set", "--force", "model@1", "model").status == 0
    assert user.hasrun("ref", "get", "model@1").out.strip() == second


def test_names_are_listed_by_prefix_and_removed(user):
    fingerprint = train(user, "abc\n")
    for name in ("b@2", "a@1", "b@1"):
        user.hasrun("ref", "set", name, fingerprint)
    assert user.hasrun("ref", "rm", "b@2").status == 0
    assert user.hasrun("ref", "rm", "b@2").status == 1
    assert user.hasrun("ref", "get", "b@2").status == 1
    listed = json.loads(user.hasrun("ref", "ls", "--json", "b").out)
    assert [(ref["name"], ref["stored"]) for ref in listed] == [("b@1", True)]
    assert [line.split()[0] for line in user.hasrun("ref", "ls").out.splitlines()] == [
        "NAME",
        "a@1",
        "b@1",
    ]


@pytest.mark.parametrize("name", ["model", "model@", "my model@1", "a\x1b[2J@1"])
def test_a_malformed_name_is_refused_with_the_right_form(user, name):
    refused = user.hasrun("ref", "set", name, train(user, "abc\n"))
    assert refused.status == 125
    assert "NAME@VERSION" in refused.err
    assert "\x1b" not in refused.err


def test_verifying_an_irreproducible_step_lists_it_as_a_conflict(user):
    steady, unsteady = ("echo same > out", "-o", "out"), (f"{NONCE} > out", "-o", "out")
    user.sh(*steady)
    fingerprint = user.sh(*unsteady).fingerprint
    assert user.sh(*steady, "--verify").status == 0
    for _ in range(2):
        assert "'out'" in user.sh(*unsteady, "--verify").err
    listed = user.entries("--conflicts")
    assert [(entry["fingerprint"], entry["conflicts"]) for entry in listed] == [(fingerprint, 2)]
    assert "CONFLICTS" in user.hasrun("ls", "--conflicts").out
    user.sh(*unsteady, "--refresh")
    assert user.entries("--conflicts") == []
