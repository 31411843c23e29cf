"""One daemon with its blobs in a bucket, and its disk as a cache."""

import os
import re
import shutil
import subprocess

import pytest

from scripts.project import ROOT
from tests.support.bucket import MIB, BucketDaemon, gets_back, put_random
from tests.support.relay import Tripwire, relay
from tests.support.service import eventually


def disk_bytes(directory):
    return int(subprocess.check_output(["du", "-sB1", directory]).split()[0])


def test_an_acknowledged_blob_needs_nothing_of_the_local_cache(team, minio):
    store = BucketDaemon(team, minio)
    stored = put_random(store.user, 20 * MIB)
    assert gets_back(store.user, stored)
    assert store.metric("bucket_downloaded_bytes_total") == 0
    store.daemon.kill()
    shutil.rmtree(store.daemon.directory / "cache")
    store.daemon.start()
    assert gets_back(store.user, stored)
    assert gets_back(store.user, stored)
    assert store.metric("bucket_downloaded_bytes_total") == 20 * MIB


def test_a_blob_larger_than_the_local_cache_is_served_within_its_bound(team, minio):
    store = BucketDaemon(team, minio, ["--bucket-cache", "16M"])
    small = [put_random(store.user, 3 * MIB) for _ in range(8)]
    assert 8 * MIB < disk_bytes(store.daemon.directory / "cache") < 17 * MIB
    large = put_random(store.user, 100 * MIB)
    assert all(gets_back(store.user, stored) for stored in [large, *small])
    assert disk_bytes(store.daemon.directory / "cache") < 17 * MIB
    assert store.metric("damaged_blobs_total") == 0


def test_a_local_cache_that_takes_nothing_stops_nothing(team, minio):
    store = BucketDaemon(team, minio)
    shutil.rmtree(cache := store.daemon.directory / "cache")
    cache.write_text("no file can be made in here")
    assert gets_back(store.user, put_random(store.user, 20 * MIB))


def test_a_daemon_with_no_room_on_its_disk_serves_from_memory(cluster):
    [daemon] = cluster.start(1, ["--min-free", "1000T"]).daemons
    user = cluster.user()
    assert gets_back(user, put_random(user, 20 * MIB))
    assert not list(daemon.directory.glob("cache/*/*"))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [os.unlink, flip_a_byte, lambda path: os.truncate(path, 1000)])
def test_harm_to_a_local_copy_is_no_harm_to_the_blob(team, minio, harm):
    store = BucketDaemon(team, minio)
    stored = put_random(store.user, 12 * MIB)
    assert len(store.pieces()) == 2
    for piece in store.pieces():
        harm(piece)
    assert gets_back(store.user, stored)
    assert store.admin("check", "--read", "all").status == 0
    assert store.metric("damaged_blobs_total") == 0


def test_readers_of_one_blob_share_its_download(team, minio):
    store = BucketDaemon(team, minio)
    fingerprint, _ = put_random(store.user, 24 * MIB)
    shutil.rmtree(store.daemon.directory / "cache")
    users = [team.user(server=store.daemon.address) for _ in range(4)]
    jobs = [user.spawn("hasrun", "get", fingerprint) for user in users]
    assert [job.finish().status for job in jobs] == [0] * 4
    assert store.metric("bucket_downloaded_bytes_total") < 48 * MIB


def test_check_looks_past_the_cache_at_the_objects(team, minio):
    store = BucketDaemon(team, minio)
    script = ("head -c 300000 /dev/urandom > out", "-o", "out")
    assert store.user.sh(*script).outcome == "stored"
    [key] = store.objects()
    minio.request("PUT", f"{store.bucket}/{key}", bytes(300000))
    assert store.admin("check").status == 0
    assert store.admin("check", "--read", "all").status == 1
    minio.request("DELETE", f"{store.bucket}/{key}")
    assert store.admin("check").status == 1
    assert store.admin("check", "--repair").status == 0
    (store.user / "out").unlink()
    assert store.user.sh(*script).outcome == "stored"


def test_an_outage_is_unavailable_and_ends_by_itself(team, minio):
    store = BucketDaemon(team, minio)
    cold = put_random(store.user, MIB)
    store.pieces()[0].unlink()
    warm = put_random(store.user, MIB)
    minio.kill()
    try:
        writer = team.user(server=store.daemon.address)
        writing = writer.start("head -c 20000000 /dev/urandom > out", "-o", "out")
        lost = store.user.hasrun("get", cold[0], "--to", "elsewhere")
        assert "is unavailable: its bucket" in lost.err
        result = writing.finish()
        assert result.outcome == "unstored"
        assert "its bucket" in result.reason
        assert store.metric("bucket_usable") == 0
        # What needs no bucket goes on, after a restart too.
        store.daemon.kill()
        store.daemon.start()
        assert gets_back(store.user, warm)
        assert store.user.sh("echo small").outcome == "stored"
        assert store.admin("evict", warm[0]).status == 0
    finally:
        minio.start()
    assert gets_back(store.user, cold)
    assert store.admin("check", "--read", "all").status == 0
    assert store.metric("withdrawn_entries_total") == 0


def test_a_broken_request_is_sent_again_without_the_client(team, minio):
    tripwire = Tripwire()
    with relay(minio.url, tripwire) as url:
        store = BucketDaemon(team, minio, ["--bucket-endpoint", url, "--bucket-cache", "0"])
        tripwire.set(5 * MIB)
        stored = put_random(store.user, 20 * MIB)
        assert tripwire.tripped
        # On new connections, so that it goes off within a download.
        store.daemon.stop()
        store.daemon.start()
        tripwire.set(5 * MIB)
        assert gets_back(store.user, stored)
        assert tripwire.tripped
        assert store.metric("bucket_failures_total") == 0


def test_the_parts_that_a_killed_daemon_left_go_when_it_starts(team, minio):
    store = BucketDaemon(team, minio)
    tripwire = Tripwire()
    with relay(store.daemon.address, tripwire, store.daemon.kill) as url:
        user = team.user(server=url)
        user.write("data", os.urandom(60 * MIB))
        tripwire.set(50 * MIB)
        assert user.hasrun("put", "data").status != 0
    assert (store.count_uploads(), store.objects()) == (1, [])
    store.daemon.start()
    eventually(lambda: store.count_uploads() == 0)


def test_max_size_bounds_the_bucket(team, minio):
    store = BucketDaemon(team, minio, ["--max-size", "32M", "--eviction-policy", "lru"])
    results = [put_random(store.user, 4 * MIB) for _ in range(14)]
    eventually(lambda: len(store.objects()) == len(store.pieces()) <= 8)
    assert gets_back(store.user, results[-1])
    assert store.admin("check").status == 0


def test_a_backup_holds_the_blobs_and_has_no_claim_on_the_bucket(team, minio):
    store = BucketDaemon(team, minio, ["--bucket-cache", "0"])
    stored = put_random(store.user, 9 * MIB)
    assert store.admin("backup", team.root / "backup").status == 0
    restored = team.start_daemon()
    restored.kill()
    shutil.rmtree(restored.directory)
    restore = ("hasrund", "restore", "--from", team.root / "backup", "--dir", restored.directory)
    assert store.user.call(*restore).status == 0
    restored.start()
    assert gets_back(team.user(server=restored.address), stored)


def test_the_manual_lists_every_metric(team, minio):
    names = {name for name in BucketDaemon(team, minio).metrics() if "hasrun_bucket" in name}
    assert names == set(re.findall(r"`(hasrun_\w+)", (ROOT / "docs/bucket.md").read_text()))


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--bucket", "bucket/prefix"], {}, "s3://BUCKET/KEY"),
        (["--bucket", "s3://absent/x"], {}, "NoSuchBucket"),
        (["--bucket", "s3://absent/x"], {"AWS_SECRET_ACCESS_KEY": "wrong"}, "AWS credentials"),
        (["--bucket", "s3://b", "--bucket-endpoint", "minio:9000"], {}, "https://HOST:PORT"),
        (["--bucket-cache", "5G"], {}, "there is no bucket"),
    ],
)
def test_a_mistake_in_the_settings_shows_at_the_start(team, minio, flags, env, words):
    user = team.user(server="")
    result = user.call("hasrund", "--dir", user / "store", *flags, env=minio.env | env)
    assert result.status in (1, 2)
    assert words in result.err
