"""Looking after a store with `hasrun admin`."""

import json
import subprocess

import pytest

from scripts.project import BIN


def store(user, name, *flags):
    """Runs a step that makes a file too large for the index."""
    return user.sh(f"yes {name} | head -c 200000 > {name}", "-o", name, "--label", name, *flags)


def admin(user, *arguments):
    result = user.hasrun("admin", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.stdout)


def labels(entries):
    return "".join(sorted(entry["label"] for entry in entries))


def test_a_dry_run_shows_what_eviction_then_removes(user):
    fingerprint = store(user, "a").fingerprint
    store(user, "b")
    preview = user.hasrun("admin", "evict", "--dry-run", fingerprint[:12])
    assert fingerprint[:12] in preview.out
    assert "would evict 1 result" in preview.out
    assert store(user, "a").outcome == "hit"
    assert admin(user, "evict", fingerprint[:12])["freed_bytes"] >= 200_000
    assert [store(user, name).outcome for name in "ab"] == ["stored", "hit"]


def test_a_bad_result_goes_with_all_that_was_made_from_it(user):
    for name, flags in [("a", []), ("b", ["-i", "a"]), ("c", ["-i", "b"]), ("d", ["-i", "a"])]:
        store(user, name, *flags)
    assert labels(admin(user, "evict", "--label", "b", "--derived")["first"]) == "bc"
    assert labels(admin(user, "ls")) == "ad"


def test_a_pinned_result_stays_until_it_is_unpinned(user):
    for name in "ab":
        store(user, name)
    assert admin(user, "pin", "--label", "a")["entries"] == 1
    assert admin(user, "evict", "--all")["protected_entries"] == 1
    assert labels(admin(user, "ls", "--pinned")) == "a"
    admin(user, "unpin", "--pinned")
    assert admin(user, "evict", "--down-to", "0")["entries"] == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["evict"], "say which"),
        (["evict", "--all", "--label", ""], "empty"),
        (["evict", "--all", "--namespace", ""], "empty"),
        (["evict", ""], "fingerprint"),
        (["evict", "--older-than", "30"], "--older-than"),
        (["evict", "--down-to", "lots"], "--down-to"),
        (["pin", "0123456789"], "0123456789"),
        (["check", "--read", "200%"], "--read"),
        (["backup", "relative"], "absolute"),
        (["quota", "--size", "1G"], "name one namespace"),
        (["quota", "a", "--read-through", "a"], "twice"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(user, arguments, words):
    store(user, "a")
    result = user.hasrun("admin", *arguments)
    assert result.status == 125
    assert words in result.err
    assert labels(admin(user, "ls")) == "a"


def test_a_namespace_reads_through_and_keeps_to_its_quota(user, teammate):
    store(user, "a")
    admin(user, "quota", "pr", "--size", "100K", "--read-through", "default")
    teammate.env["HASRUN_NAMESPACE"] = "pr"
    assert store(teammate, "a").outcome == "hit"
    refused = store(teammate, "b")
    assert refused.outcome == "unstored"
    assert "quota" in refused.err
    admin(user, "quota", "pr", "--size", "none")
    assert [store(one, "b").outcome for one in (teammate, user)] == ["stored", "stored"]
    assert [one["entries"] for one in admin(user, "quota")] == [2, 1]


def test_check_finds_an_altered_blob_and_a_rerun_heals_it(team, user):
    store(user, "a")
    (blob,) = team.daemon.directory.glob("blobs/*/*")
    blob.write_bytes(b"x" * 200_000)
    assert user.hasrun("admin", "check").status == 0
    assert user.hasrun("admin", "check", "--read", "all").status == 1
    assert admin(user, "check", "--read", "100%", "--repair")["withdrawn_entries"] == 1
    assert store(user, "a").outcome == "stored"
    assert admin(user, "gc")["freed_bytes"] >= 100_000


def test_a_backup_serves_hits_once_it_is_restored(team, user, teammate):
    store(user, "a")
    backup = team.root / "backup"
    assert admin(user, "backup", backup)["entries"] == 1
    team.daemon.stop()
    team.daemon.directory = team.root / "restored"
    command = [BIN / "hasrund", "restore", "--from", backup, "--dir", team.daemon.directory]
    subprocess.run(command, check=True)
    team.daemon.start()
    assert store(teammate, "a").outcome == "hit"
    assert teammate.read("a") == user.read("a")
