"""System calls grow with the number of files, and not with its square."""

import pytest

# Each makes its files, and gives the step's arguments.
STEPS = {
    "a deep input": "mkdir -p in/$DEEP; $COUNTED --no-observe -i in -o out -- touch out",
    "a deep tree that is listed": "mkdir -p in/$DEEP; $COUNTED -o out -- sh -c 'ls -R in > out'",
    "inputs far below": (
        "mkdir -p $DEEP; (cd $DEEP; touch $(seq $N)); "
        '$COUNTED --no-observe $(seq -f "-i $DEEP%g" $N) -o out -- touch out'
    ),
}
PATH_CALLS = "readlink,readlinkat,%stat,%lstat,%fstat"


def count_calls(user, script, size, calls=PATH_CALLS):
    """strace can't follow into the tracer, so this is hasrun's own main thread."""
    log = user.root / "calls"
    env = {"N": str(size), "DEEP": "d/" * size, "LOG": str(log), "CALLS": calls}
    counted = 'COUNTED="strace -o $LOG -e trace=$CALLS $RUN"'
    return user.bash(f"{counted}; {script}", env=env), log.read_text().splitlines()


@pytest.mark.parametrize("case", STEPS)
def test_ten_times_the_depth_takes_ten_times_the_calls(team, case):
    counts = []
    for size in (15, 150):
        result, calls = count_calls(team.user(), STEPS[case], size)
        assert result.outcome == "stored"
        counts.append(len(calls))
    assert counts[1] < 10 * counts[0]


def test_a_hit_examines_each_undeclared_output_once(user):
    step = "-- sh -c 'mkdir -p out; for n in $(seq 20); do echo > out/made$n; done'"
    assert count_calls(user, f"$COUNTED {step}", 0)[0].outcome == "stored"
    result, calls = count_calls(user, f"$COUNTED {step}", 0)
    assert result.outcome == "hit"
    assert sum('/made7"' in call for call in calls) == 1
