"""-o LOCAL=s3://..."""

import hashlib
import json

from tests.support.user import NONCE


def make(user, bucket, text="made", *flags):
    return user.sh(f"echo {text} > out", "-o", f"out={bucket.uri}/out", *flags)


def chain(user, bucket, first="head -c 40000000 /dev/zero | tr '\\0' a > a"):
    a, b = f"a={bucket.uri}/a", f"b={bucket.uri}/b/"
    return [
        user.sh(first, "--lazy", "-o", a),
        user.sh("tr a b < a | split -b 30000000 - b/", "--lazy", "-i", a, "-o", b),
        user.sh("cat b/* | wc -c > c", "-i", b, "-o", "c"),
    ]


def test_a_cached_chain_reads_no_object_nor_does_a_step_edited_to_the_same_bytes(newcomer, bucket):
    assert [step.outcome for step in chain(newcomer(), bucket)] == ["stored"] * 3
    assert "GetObject" not in bucket.requests()
    fresh = newcomer()
    steps = chain(fresh, bucket)
    assert [step.outcome for step in steps] == ["hit"] * 3
    assert bucket.requests() == ["HeadObject"] * 2 + ["ListObjectsV2"] * 2
    assert sum(step.report["bytes_downloaded"] for step in steps) < 100 << 10
    assert fresh.read("c") == "40000000\n"

    steps = chain(newcomer(), bucket, first="yes a | tr -d '\\n' | head -c 40000000 > a")
    assert [step.outcome for step in steps] == ["stored", "hit", "hit"]
    assert set(bucket.requests()) == {"HeadObject", "ListObjectsV2"}


def test_an_output_stays_in_the_bucket_and_comes_on_request(team, user, newcomer, bucket):
    stored = user.sh("yes | head -c 50000000 > out", "-o", f"out={bucket.uri}/out")
    digest = hashlib.sha256(b"y\n" * 25_000_000).hexdigest()
    assert hashlib.sha256(bucket.get("out")).hexdigest() == digest
    assert not [path for path in (team.daemon.directory / "blobs").rglob("*") if path.is_file()]
    (output,) = json.loads(user.hasrun("show", "--json", stored.fingerprint).out)["outputs"]
    assert (output["sha256"], output["locations"]) == (digest, [f"{bucket.uri}/out"])

    by_path, by_fingerprint, by_step = newcomer(), newcomer(), newcomer()
    for one in (by_path, by_step):
        hit = one.sh("yes | head -c 50000000 > out", "-o", f"out={bucket.uri}/out")
        assert hit.outcome == "hit"
        assert not (one / "out").exists()
    assert by_path.hasrun("get", "out").status == 0
    assert by_fingerprint.hasrun("get", stored.fingerprint).status == 0
    assert by_step.sh("wc -c < out", "-i", "out").out == "50000000\n"
    for one in (by_path, by_fingerprint, by_step):
        assert hashlib.sha256((one / "out").read_bytes()).hexdigest() == digest


def test_an_object_that_another_variant_replaced_is_made_again(user, teammate, bucket):
    assert make(user, bucket, "one").outcome == "stored"
    assert make(user, bucket, "two").outcome == "stored"
    explained = teammate.hasrun(
        "explain",
        *teammate.run_flags,
        "-o",
        f"out={bucket.uri}/out",
        "--",
        "sh",
        "-c",
        "echo one > out",
    )
    assert "has changed" in explained.out
    again = make(teammate, bucket, "one")
    assert again.outcome == "stored"
    assert "has changed" in again.reason
    assert bucket.get("out") == b"one\n"
    assert make(user, bucket, "one").outcome == "hit"


def test_a_deleted_object_is_made_again_and_its_entry_replaced(user, teammate, bucket):
    step = (f"{NONCE} > out", "-o", f"out={bucket.uri}/out")
    user.sh(*step)
    assert teammate.sh(*step).outcome == "hit"
    bucket.api.delete_object(Bucket=bucket.name, Key="out")
    lost = teammate.sh("cat out", "-i", "out")
    assert lost.status == 125
    assert "run this step again" in lost.err
    assert teammate.sh(*step).outcome == "stored"
    assert user.sh(*step).outcome == "hit"
    assert user.sh("cat out", "-i", "out").stdout == bucket.get("out")


def test_someone_elses_object_is_noticed_and_never_replaced(user, teammate, bucket):
    make(user, bucket)
    bucket.put("out", "mine\n")
    # Reading it puts its digest on record, but doesn't make it hasrun's.
    for _ in range(2):
        result = make(teammate, bucket)
        assert result.status == 125
        assert "no record of writing" in result.err
        assert teammate.read("out") == "made\n"
        assert user.sh("cat in", "-i", f"in={bucket.uri}/out").out == "mine\n"
    assert bucket.get("out") == b"mine\n"


def test_someone_elses_object_with_the_very_bytes_is_left_as_it_is(user, teammate, bucket):
    bucket.put("out", "made\n")
    assert make(user, bucket).outcome == "stored"
    assert make(teammate, bucket).outcome == "hit"
    assert "PutObject" not in bucket.requests()


def test_a_prefix_is_written_whole_and_nothing_in_it_is_deleted(user, teammate, bucket):
    output = ("-o", f"out={bucket.uri}/p/")
    script = "mkdir out/none; echo 1 > out/a; chmod +x out/a; ln -s a out/b; : > out/c"
    assert user.sh(script, *output).outcome == "stored"
    assert bucket.keys() == ["p/a", "p/b", "p/c", "p/none/"]
    assert teammate.sh(script, *output).outcome == "hit"
    assert teammate.sh("ls out; cat out/b", "-i", "out").out == "a\nb\nc\nnone\n1\n"

    fewer = user.sh("echo 2 > out/a", *output)
    assert fewer.status == 125
    assert "deletes nothing" in fewer.err
    assert (bucket.get("p/a"), len(bucket.keys())) == (b"1\n", 4)
    bucket.put("p/added", "more")
    assert teammate.sh(script, *output).status == 125


def test_a_failed_step_writes_nothing_and_an_unstorable_one_still_does(team, user, bucket):
    assert user.sh("echo half > out; exit 3", "-o", f"out={bucket.uri}/out").status == 3
    assert bucket.keys() == []
    team.daemon.kill()
    for text in ("one", "two"):
        assert make(user, bucket, text).outcome == "unstored"
        assert bucket.get("out") == f"{text}\n".encode()


def test_verifying_leaves_the_bucket_as_it_is(user, bucket):
    step = (f"{NONCE} > out", "-o", f"out={bucket.uri}/out")
    user.sh(*step)
    before = bucket.get("out")
    assert "'out'" in user.sh(*step, "--verify").err
    assert bucket.get("out") == before
    make(user, bucket)
    assert make(user, bucket, "made", "--verify").status == 0
    assert len(user.entries("--conflicts")) == 1


def test_a_destination_out_of_reach_stops_the_step_before_it_runs(user, bucket):
    for destination, env in (("s3://no-such-bucket", {}), (bucket.uri, {"AWS_ACCESS_KEY_ID": "x"})):
        result = user.sh("echo ran | tee out", "-o", f"out={destination}/out", env=env)
        assert (result.status, result.out) == (125, "")


def test_inside_an_observed_step_an_object_is_refused_rather_than_skipped(user, bucket):
    user.run_flags.clear()
    result = user.sh(f"hasrun run -o out={bucket.uri}/out -- touch out")
    assert result.status == 125
    assert "--no-observe" in result.err
