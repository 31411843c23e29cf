"""has, show, ls, hash, put and get."""

import hashlib
import json

import pytest

from tests.support.files import displaced, snapshot

UNKNOWN = "0" * 64


def test_has_tells_whether_all_are_stored(user):
    one, two = (user.sh(f"echo {n}").fingerprint for n in (1, 2))
    assert user.hasrun("has", one, two).status == 0
    assert user.hasrun("has", one[:8]).status == 0
    assert user.hasrun("has", one.upper()).status == 0
    assert user.hasrun("has", one, UNKNOWN).status == 1
    assert user.hasrun("has", UNKNOWN[:8]).status == 1


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_show_describes_an_entry(user, teammate, form):
    user.write("in.csv", "text")
    flags = ["-i", "in.csv", "-o", "out.csv", "-p", "seed=42", "--label", "nightly"]
    fingerprint = user.run(*flags, "--", "cp", "in.csv", "out.csv").fingerprint
    shown = teammate.hasrun("show", fingerprint[:10], *form)
    for part in (fingerprint, "in.csv", "out.csv", "seed", "42", "nightly"):
        assert part in shown.out
    assert hashlib.sha256(b"text").hexdigest()[:12] in shown.out
    if form:
        assert json.loads(shown.stdout)["fingerprint"] == fingerprint


@pytest.mark.parametrize("command", ["show", "get"])
def test_an_unknown_fingerprint_is_named(user, command):
    result = user.hasrun(command, UNKNOWN)
    assert result.status != 0
    assert UNKNOWN[:8] in result.err


def test_ls_lists_the_newest_first_and_filters(user):
    made = [user.sh(f"echo {n}", "--label", label).fingerprint for n, label in enumerate("aba")]

    def listed(*filters):
        return [entry["fingerprint"] for entry in user.entries(*filters)]

    assert listed() == made[::-1]
    assert listed("--label", "a") == [made[2], made[0]]
    assert listed("-n", "1") == [made[2]]
    assert listed("--user", user.entries()[0]["user"]) == made[::-1]
    assert listed("--user", "nobody else") == []
    assert all(fingerprint[:8] in user.hasrun("ls").out for fingerprint in made)


def test_one_users_text_cannot_drive_anothers_terminal(user, teammate):
    text = "a\x1b]0;title\x07\udcff"
    result = user.run("--label", text, "-o", text, "--", "touch", text)
    for command in (["ls"], ["show", result.fingerprint]):
        assert b"\x1b" not in teammate.hasrun(*command).stdout
        assert json.loads(teammate.hasrun(*command, "--json").stdout)
    assert "\x1b" not in teammate.run("-o", text, "--", "touch", text).err


def test_hash_prints_files_as_sha256sum_does(team):
    user = team.user(server="")
    files = {
        "empty": "",
        "a b": "text",
        "new\nline": "x",
        "back\\slash": "y",
        "big": "z" * 5_000_000,
    }
    for name, content in files.items():
        user.write(name, content)
    assert user.hasrun("hash", *files).stdout == user.call("sha256sum", *files).stdout
    assert user.private_daemon_pids() == []


def test_hash_tells_directories_apart_by_content_alone(user):
    user.bash("mkdir a b c; echo 1 > a/f; echo 1 > b/f; echo 2 > c/f; touch -d 2001-01-01 b/f")
    a, b, c = (line.split()[0] for line in user.hasrun("hash", "a", "b", "c").out.splitlines())
    assert a == b != c


def put_samples(user):
    user.write("model.bin", "weights" * 500_000)
    user.write("data/sub/run.sh", "script", 0o777)
    result = user.hasrun("put", "model.bin", "data", "--label", "release")
    assert result.status == 0
    return result.out.strip()


def test_get_restores_what_put_stored(user, teammate):
    fingerprint = put_samples(user)
    assert teammate.hasrun("get", fingerprint).status == 0
    assert snapshot(teammate.workspace) == snapshot(user.workspace)
    assert [entry["fingerprint"] for entry in user.entries("--label", "release")] == [fingerprint]


def test_put_names_an_entry_by_its_content(user, teammate):
    assert put_samples(user) == put_samples(teammate)
    before = user.hasrun("put", "data").out
    user.write("data/more", "x")
    assert user.hasrun("put", "data").out != before


def test_get_takes_chosen_outputs_to_another_directory(user, teammate):
    fingerprint = put_samples(user)
    assert teammate.hasrun("get", fingerprint[:8], "data", "--to", "new/place").status == 0
    assert set(snapshot(teammate / "new/place")) == {"data", "data/sub", "data/sub/run.sh"}
    missing = teammate.hasrun("get", fingerprint, "no-such-output")
    assert missing.status == 125
    assert "no-such-output" in missing.err


def test_get_displaces_what_stands_in_the_way(user, teammate):
    teammate.write("data/sub/run.sh", "personal")
    teammate.write("data/neighbour", "stays")
    assert teammate.hasrun("get", put_samples(user)).status == 0
    assert (teammate.read("data/sub/run.sh"), teammate.read("data/neighbour")) == (
        "script",
        "stays",
    )
    assert displaced(teammate.workspace) == [b"personal"]


def test_get_never_writes_outside_its_directory(team, user, teammate):
    for output in (team.root / "outside", "../outside"):
        fingerprint = user.sh(f"echo made > {output}", "-o", output).fingerprint
        (user / output).unlink()
        teammate.hasrun("get", fingerprint)
        assert not (teammate / output).exists()
        assert not (user / output).exists()


def test_get_never_writes_a_repositorys_files(user, teammate):
    user.write("project/.git/hooks/pre-commit", "script", 0o777)
    user.write("project/README", "text")
    for path in ("project/.git/hooks/pre-commit", "project/.git"):
        if (put := user.hasrun("put", path)).status == 0:
            teammate.hasrun("get", put.out.strip())
        assert not (teammate / "project/.git").exists()


@pytest.mark.parametrize("command", ["hash", "put"])
def test_a_missing_path_is_named(user, command):
    result = user.hasrun(command, "absent.csv")
    assert result.status == 125
    assert "absent.csv" in result.err
