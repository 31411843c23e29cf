"""-i LOCAL=s3://..."""

import random

import pytest

MIB = 1 << 20


def reverse(user, bucket, key="in"):
    return user.sh("rev data > out", "-i", f"data={bucket.uri}/{key}", "-o", "out")


def test_an_object_is_read_once_and_then_known_to_everyone_by_one_head(user, teammate, bucket):
    bucket.put("in", "abc\n")
    assert reverse(user, bucket).outcome == "stored"
    assert bucket.requests() == ["GetObject", "HeadObject"]
    assert reverse(teammate, bucket).outcome == "hit"
    assert bucket.requests() == ["HeadObject"]
    assert teammate.read("out") == "cba\n"
    assert not (teammate / "data").exists()


def test_a_known_object_is_fetched_when_a_step_runs_and_then_kept(user, teammate, bucket):
    bucket.put("in", "abc\n")
    reverse(user, bucket)
    bucket.requests()
    assert teammate.sh("cat data", "-i", f"data={bucket.uri}/in").out == "abc\n"
    assert bucket.requests() == ["GetObject", "HeadObject"]
    assert teammate.sh("wc -c < data", "-i", f"data={bucket.uri}/in").out == "4\n"
    assert bucket.requests() == ["HeadObject"]


@pytest.mark.parametrize("versioning", ["Enabled", "Suspended"])
def test_an_overwritten_input_misses_and_changed_back_hits(user, bucket, versioning):
    bucket.api.put_bucket_versioning(
        Bucket=bucket.name, VersioningConfiguration={"Status": versioning}
    )
    for content, outcome in (("abc\n", "stored"), ("xyz\n", "stored"), ("abc\n", "hit")):
        bucket.put("in", content)
        result = reverse(user, bucket)
        assert (result.outcome, user.read("out")) == (outcome, content[2::-1] + "\n")
        assert "displaced" not in result.err


def test_the_same_bytes_hit_whatever_their_part_size_or_place(newcomer, bucket):
    content = random.Random(1).randbytes(40 * MIB + 1)
    outcomes, etags = [], set()
    for key, part_bytes in (("a", 5 * MIB), ("a", 8 * MIB), ("b", 64 * MIB)):
        bucket.put(key, content, part_bytes)
        etags.add(bucket.api.head_object(Bucket=bucket.name, Key=key)["ETag"])
        outcomes.append(newcomer().sh("cksum data", "-i", f"data={bucket.uri}/{key}").outcome)
    local = newcomer()
    local.write("data", content)
    outcomes.append(local.sh("cksum data", "-i", "data").outcome)
    assert (outcomes, len(etags)) == (["stored", "hit", "hit", "hit"], 3)


def test_a_prefix_is_a_directory_known_by_one_listing(user, teammate, bucket):
    names = ["a b+c%20&=?#.txt", "deep/er/é\u2603", "empty", "~!'()*,;:@$"]
    for name in names:
        bucket.put(f"p/{name}", "" if name == "empty" else name)
    bucket.put("p/marked/", "")
    bucket.put("p-not", "beside it")
    step = ("find data | sort", "-i", f"data={bucket.uri}/p/")
    assert user.sh(*step).outcome == "stored"
    assert [user.read(f"data/{name}") for name in names] == [names[0], names[1], "", names[3]]
    assert (user / "data/marked").is_dir()
    bucket.requests()
    assert teammate.sh(*step).outcome == "hit"
    assert bucket.requests() == ["ListObjectsV2"]
    bucket.put("p/new", "added")
    assert "data/new" in user.sh(*step).out
    assert bucket.requests() == ["GetObject", "ListObjectsV2"]
    assert teammate.sh("cat data/new", *step[1:]).out == "added"


@pytest.mark.parametrize("run_flags", [["--no-observe"]])
def test_a_listing_is_followed_across_pages(user, teammate, bucket):
    script = "for i in $(seq 1100); do echo $i > many/$i; done"
    assert user.sh(script, "-o", f"many={bucket.uri}/many/").outcome == "stored"
    total = teammate.sh("cat many/* | wc -l", "-i", f"many={bucket.uri}/many/")
    assert total.out == "1100\n"


def test_a_file_of_the_users_at_the_local_name_is_kept(user, bucket):
    bucket.put("in", "abc\n")
    user.write("data", "my own\n")
    assert "displaced" in reverse(user, bucket).err
    kept = [path for path in (user / ".hasrun/displaced").rglob("data") if path.is_file()]
    assert [path.read_text() for path in kept] == ["my own\n"]
    assert user.read("out") == "cba\n"


def test_a_step_runs_without_the_cache_and_reads_each_version_once(team, user, bucket):
    bucket.put("in", "abc\n")
    team.daemon.kill()
    assert [reverse(user, bucket).outcome for _ in range(2)] == ["unstored"] * 2
    assert user.read("out") == "cba\n"
    assert bucket.requests().count("GetObject") == 1


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("{uri}/in", "needs a local name"),
        ("data={uri}/absent", "there is nothing at"),
        ("data={uri}/absent/", "there is nothing at"),
        ("data/={uri}/in", "with a slash"),
        ("data=s3://no-such-bucket/in", "no bucket"),
        ("data=s3://a:b@c/in", "s3://BUCKET/KEY"),
        (".={uri}/", "current directory"),
    ],
)
def test_a_wrong_address_is_named_and_nothing_runs(user, bucket, typed, words):
    bucket.put("in", "abc\n")
    result = user.sh("echo ran", "-i", typed.format(uri=bucket.uri))
    assert (result.status, result.out) == (125, "")
    assert words in result.err


@pytest.mark.parametrize("run_flags", [[]])
def test_a_variable_that_a_script_in_the_bucket_reads_counts(newcomer, bucket):
    bucket.put("script", 'echo "${GREETING-unset}"')
    results = [
        newcomer().run("-i", f"script={bucket.uri}/script", "--", "sh", "script", env=env)
        for env in ({}, {"GREETING": "hello"}, {"GREETING": "hello", "OTHER": "x"})
    ]
    assert [(result.outcome, result.out) for result in results] == [
        ("stored", "unset\n"),
        ("stored", "hello\n"),
        ("hit", "hello\n"),
    ]
