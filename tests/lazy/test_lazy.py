"""A lazy hit moves no bytes, and later steps go by its pointer."""

import pytest

from tests.support.files import displaced, snapshot

SIZE = 8_000_000
MAKE = f"head -c {SIZE} /dev/zero"
LITTLE = 100 * 1024


@pytest.fixture(params=["declared", "observed"])
def step(request):
    """Runs a script, with its inputs and outputs declared or left to be seen."""

    def run(user, script, inputs, outputs, *flags):
        if request.param == "declared":
            flags += ("--no-observe", *(f"-i{p}" for p in inputs), *(f"-o{p}" for p in outputs))
        return user.sh(script, *flags)

    return run


def chain(step, user, first=f"{MAKE} > a"):
    return [
        step(user, first, [], ["a"], "--lazy"),
        step(user, "tr '\\0' x < a > b", ["a"], ["b"], "--lazy"),
        step(user, "wc -c < b > c", ["b"], ["c"], "--lazy"),
    ]


def total(results, key):
    return sum(result.report[key] for result in results)


def test_a_fresh_machine_fetches_no_intermediate(step, user, teammate):
    chain(step, user)
    results = chain(step, teammate)
    assert [result.outcome for result in results] == ["hit"] * 3
    assert total(results, "bytes_downloaded") < LITTLE
    assert set(snapshot(teammate.workspace)) == {"a.hasrun", "b.hasrun", "c.hasrun"}
    assert teammate.hasrun("get", "c").status == 0
    assert teammate.read("c") == f"{SIZE}\n"
    assert set(snapshot(teammate.workspace)) == {"a.hasrun", "b.hasrun", "c"}


@pytest.mark.slow
def test_a_chain_of_gigabytes_moves_under_100_kib(step, user, teammate):
    first = "head -c 1G /dev/zero > a"
    chain(step, user, first)
    results = chain(step, teammate, first)
    assert [result.outcome for result in results] == ["hit"] * 3
    assert total(results, "bytes_downloaded") + total(results, "bytes_uploaded") < LITTLE


def test_an_edit_that_writes_the_same_bytes_runs_alone_and_uploads_none(step, user, teammate):
    chain(step, user)
    results = chain(step, teammate, f"{MAKE} > a # edited")
    assert [result.outcome for result in results] == ["stored", "hit", "hit"]
    assert total(results, "bytes_downloaded") + total(results, "bytes_uploaded") < LITTLE
    assert total(results[1:], "bytes_hashed") < SIZE


def test_a_step_that_runs_gets_only_the_bytes_that_it_needs(step, user, teammate):
    chain(step, user)
    chain(step, teammate)
    result = step(teammate, "head -c 3 b", ["b"], [])
    assert (result.outcome, result.out) == ("stored", "xxx")
    assert set(snapshot(teammate.workspace)) == {"a.hasrun", "b", "c.hasrun"}
    assert step(user, "head -c 3 b", ["b"], []).outcome == "hit"


@pytest.mark.parametrize(
    ("script", "inputs"),
    [
        ("cat d/one", ["d/one"]),
        ("cat d/*/*", ["d"]),
        ("ls -R d", ["d"]),
        ("cat link", ["link"]),
        ("d/tool", ["d/tool"]),
    ],
)
def test_parts_of_a_lazy_directory_count_as_real_ones(team, step, user, teammate, script, inputs):
    make = "mkdir -p d/e; echo 1 > d/one; echo 2 > d/e/two; echo 'echo t' > d/tool; chmod +x d/tool"
    runner = team.user()
    for who in (user, teammate, runner):
        (who / "link").symlink_to("d/one")
        step(who, make, [], ["d"], "--lazy")
    assert not (runner / "d/one").exists()
    ran = step(runner, script, inputs, [])
    assert (ran.outcome, ran.out) == ("stored", user.call("sh", "-c", script).out)
    for who in (user, teammate):
        assert step(who, script, inputs, []).outcome == "hit"
    assert not (teammate / "d/one").exists()


def test_an_observed_step_sees_into_a_declared_lazy_directory(user, teammate):
    for who in (user, teammate):
        who.sh("mkdir d/e; echo 1 > d/e/f", "-o", "d/", "--lazy")
    assert user.sh("cat d/*/*").outcome == "stored"
    assert teammate.sh("cat d/*/*").outcome == "hit"
    assert set(snapshot(teammate.workspace)) == {"d.hasrun"}
    assert teammate.sh("echo new > d/g; ls d").out == "e\ng\n"


def test_a_file_written_later_beats_the_pointer(step, user, teammate):
    chain(step, user)
    chain(step, teammate)
    teammate.write("b", "mine")
    assert step(teammate, "wc -c < b > c", ["b"], ["c"]).outcome == "stored"
    assert teammate.read("c") == "4\n"
    assert not (teammate / "c.hasrun").exists()


def test_a_differing_file_is_displaced_and_an_equal_one_stays(step, user, teammate):
    step(user, "echo made > out", [], ["out"])
    teammate.write("out", "mine")
    for who in (user, teammate):
        assert step(who, "echo made > out", [], ["out"], "--lazy").outcome == "hit"
    assert set(snapshot(user.workspace)) == {"out"}
    assert set(snapshot(teammate.workspace)) == {"out.hasrun"}
    assert displaced(teammate.workspace) == [b"mine"]


def test_a_plain_hit_replaces_the_pointer(step, user, teammate):
    step(user, "echo made > out", [], ["out"])
    step(teammate, "echo made > out", [], ["out"], "--lazy")
    assert step(teammate, "echo made > out", [], ["out"]).outcome == "hit"
    assert snapshot(teammate.workspace) == snapshot(user.workspace)


def test_a_lazy_script_still_shows_which_variables_count(user, teammate):
    for who in (user, teammate):
        who.sh("echo 'echo $SE''ED' > script", "--lazy")
    assert user.sh("sh script").outcome == "stored"
    assert teammate.sh("sh script", env={"SEED": "7"}).out == "7\n"


def test_the_bytes_outlast_their_entry(step, user, teammate):
    script = f"mkdir d; {MAKE} > d/a"
    stored = step(user, script, [], ["d"])
    step(teammate, script, [], ["d"], "--lazy")
    other = step(user, f"{MAKE} > same", [], ["same"])
    for entry in (stored, other):
        assert user.hasrun("admin", "evict", entry.fingerprint).status == 0
    assert user.hasrun("admin", "gc").status == 0
    assert teammate.hasrun("get", "d").status == 0
    assert (teammate / "d/a").stat().st_size == SIZE


def test_lost_bytes_stop_the_step_and_running_the_named_one_heals(team, step, user, teammate):
    first = f"[ -e a ] || {MAKE} > a"
    step(user, first, [], ["a"])
    assert step(teammate, first, [], ["a"], "--lazy").outcome == "hit"
    for blob in team.daemon.directory.glob(f"blobs/*/*-{SIZE}-*"):
        blob.unlink()
    stopped = step(teammate, "wc -c < a; true", ["a"], [])
    assert (stopped.status, stopped.out) == (125, "")
    assert MAKE in stopped.err
    assert step(teammate, first, [], ["a"], "--lazy").outcome == "stored"
    assert step(teammate, "wc -c < a; true", ["a"], []).out == f"{SIZE}\n"
