"""Nothing runs twice, and nothing moves or is hashed without need."""

import os
import shutil

from tests.support.user import NONCE

MIB = 1 << 20


def test_who_where_and_when_do_not_count(user, unprivileged):
    step = ("cat in data/* > out", "-i", "in", "-i", "data", "-o", "out")
    unprivileged.umask = 0o077
    unprivileged.env |= {"UNRELATED": "1", "TERM": "vt100"}
    for who, names in ((user, "ab"), (unprivileged, "ba")):
        who.write("in", "0")
        for name in names:
            who.write(f"data/{name}", name)
    os.utime(unprivileged / "in", (1e9, 1e9))
    assert user.sh(*step, "--label", "one").outcome == "stored"
    assert unprivileged.sh(*step, "--label", "another").outcome == "hit"
    assert unprivileged.read("out") == "0ab"
    user.bash("touch in data data/*")
    assert user.sh(*step).outcome == "hit"


def test_the_order_and_spelling_of_declarations_do_not_count(user):
    user.bash("mkdir d; echo a > a; echo b > d/b")
    spellings = [
        "-i a -i d -o out -p x=1 -p y=2",
        "-p y=2 -p x=1 -o out -i d -i a",
        "-i ./a -i d/ -i a -o d/../out -p x=1 -p y=2",
        f"-i {user / 'a'} -i d//. -o {user / 'out'} -p x=1 -p y=2",
    ]
    outcomes = [user.sh("cat a d/b > out", *flags.split()).outcome for flags in spellings]
    assert outcomes == ["stored", "hit", "hit", "hit"]


def test_the_same_program_at_another_path_hits(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        tool = who.write(who.root / "tools/tool", "#!/bin/sh\necho same\n", 0o777)
        path = f"{tool.parent}:{who.env['PATH']}"
        assert who.run("--", "tool", env={"PATH": path}).outcome == outcome


def test_only_steps_that_never_ran_before_run(user):
    def variant(left, right):
        results = [
            user.sh(f"echo {left} > left", "-o", "left"),
            user.sh(f"echo {right} > right", "-o", "right"),
            user.sh("cat left right > both", "-i", "left", "-i", "right", "-o", "both"),
        ]
        assert user.read("both") == f"{left}\n{right}\n"
        return [result.outcome for result in results]

    assert variant("a", "A") == ["stored"] * 3
    assert variant("b", "B") == ["stored"] * 3
    assert variant("a", "A") == ["hit"] * 3
    assert variant("a", "B") == ["hit", "hit", "stored"]


def test_a_changed_step_with_the_same_output_leaves_the_next_one_a_hit(user):
    for script, outcome in (("echo same > mid", "stored"), ("printf 'same\\n' > mid", "hit")):
        assert user.sh(script, "-o", "mid").outcome == "stored"
        assert user.sh("cat mid", "-i", "mid").outcome == outcome


def test_a_forced_rerun_replaces_the_entry_for_everyone(team, user, teammate):
    step = (f"{NONCE} > out", "-o", "out")
    user.sh(*step)
    bad = user.read("out")
    assert teammate.sh(*step, "--refresh").outcome == "stored"
    assert teammate.read("out") != bad
    for who in (user, team.user()):
        assert who.sh(*step).outcome == "hit"
        assert who.read("out") == teammate.read("out")
    assert len(user.entries()) == 1


def test_a_forced_rerun_that_fails_keeps_the_entry(user, teammate):
    step = ('[ "$HASRUN_TEST_FAIL" ] && exit 1; echo made > out', "-o", "out")
    user.sh(*step)
    assert user.sh(*step, "--refresh", env={"HASRUN_TEST_FAIL": "1"}).status == 1
    assert teammate.sh(*step).outcome == "hit"


def test_a_file_is_hashed_once_whether_made_or_restored(user, teammate):
    make = (f"head -c {8 * MIB} /dev/urandom > big", "-o", "big")
    for who in (user, teammate):
        who.sh("wc -c /dev/null")  # The programs are hashed too.
        who.sh(*make)
        assert who.sh("wc -c big", "-i", "big").report["bytes_hashed"] < MIB
        again = who.sh(*make).report
        assert (again["outcome"], again["bytes_hashed"]) == ("hit", 0)
        assert again["bytes_downloaded"] < MIB


def test_an_unchanged_input_is_not_hashed_again(user):
    os.utime(user.write("big", os.urandom(8 * MIB)), (1e9, 1e9))
    first, second = (user.sh("wc -c big", "-i", "big").report for _ in range(2))
    assert first["bytes_hashed"] >= 8 * MIB
    assert first["bytes_uploaded"] < MIB
    assert second["bytes_hashed"] == 0


def test_bytes_that_the_server_has_are_not_uploaded_again(user, teammate):
    script = "seq 1000000 > out"
    assert user.sh(script, "-o", "out").report["bytes_uploaded"] > 6 * MIB
    other = teammate.sh(f"{script} # another step", "-o", "out")
    assert other.outcome == "stored"
    assert other.report["bytes_uploaded"] < MIB


def test_lost_or_damaged_remembered_digests_cost_only_hashing(user):
    user.write("in", "text")
    step = ("cat in > out", "-i", "in", "-o", "out")
    user.sh(*step)
    (local,) = user.home.glob(".cache/hasrun/*/local")
    for path in local.rglob("*"):
        if path.is_file():
            path.write_bytes(b"\xa5" * 20_000)
    assert user.sh(*step).outcome == "hit"
    shutil.rmtree(local)
    assert user.sh(*step).outcome == "hit"
    assert user.sh(*step, env={"XDG_CACHE_HOME": str(user / "in/impossible")}).outcome == "hit"
    assert user.read("out") == "text"
