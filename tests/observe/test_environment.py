"""A variable counts if the command may have read it."""

import pytest

C_READER = """#include <stdio.h>
#include <stdlib.h>
int main(void) { const char* v = getenv("MODEL_SEED"); printf("%s\\n", v ? v : ""); }
"""

# name: (files, step). Each prints $MODEL_SEED.
READERS = {
    "argument": ({}, 'echo "$MODEL_SEED"'),
    "shell script": ({"s.sh": 'echo "${MODEL_SEED}"'}, "sh s.sh"),
    "python helper": (
        {
            "h.py": "import os\nseed = os.environ.get('MODEL_SEED', '')",
            "s.py": "import h\nprint(h.seed)",
        },
        "python3 s.py",
    ),
    "script outside the workspace": ({"../s.sh": "echo $MODEL_SEED"}, "sh ../s.sh"),
    "perl outside the workspace": ({"../s.pl": 'print "$ENV{MODEL_SEED}\\n"'}, "perl ../s.pl"),
    "awk": ({"s.awk": 'BEGIN { print ENVIRON["MODEL_SEED"] }'}, "awk -f s.awk"),
    "makefile": ({"Makefile": "all:\n\t@echo $(MODEL_SEED)\n"}, "make"),
    "name in a config file": ({"config": "MODEL_SEED\n"}, "printenv $(cat config) || echo"),
    "program": ({"../r.c": C_READER}, "../r"),
}


@pytest.mark.parametrize(("files", "step"), READERS.values(), ids=READERS)
def test_setting_changing_or_unsetting_a_variable_misses(user, files, step):
    for name, text in files.items():
        user.write(name, text)
    user.bash("[ -e ../r.c ] && gcc ../r.c -o ../r")
    for outcome in ("stored", "hit"):
        for value in (None, "1", "2"):
            result = user.sh(step, env={"MODEL_SEED": value})
            assert (result.outcome, result.out) == (outcome, f"{value or ''}\n")


@pytest.mark.parametrize("step", ["env", "printenv", "export -p", "cat /proc/self/environ"])
def test_a_step_that_prints_its_whole_environment_gets_its_own(user, step):
    for value in ("one", "two"):
        assert f"marker-{value}" in user.sh(step, env={"MODEL_SEED": f"marker-{value}"}).out


@pytest.mark.parametrize("name", ["USER", "SLURM_JOB_ID", "CI"])
def test_an_ignored_variable_counts_once_the_users_own_script_names_it(user, name):
    user.write("s.sh", f"echo ${name}")
    for value in ("1", "2"):
        assert user.sh("sh s.sh", env={name: value}).out == f"{value}\n"


def test_the_time_zone_counts(user):
    for zone, hour in (("UTC", "00"), ("Asia/Tokyo", "09")):
        assert user.sh("date -d @0 +%H", env={"TZ": zone}).out == f"{hour}\n"


def test_pythonpath_counts_relative_to_the_workspace(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        for name in "ab":
            who.write(f"{name}/h.py", f"print('{name}')")
            result = who.sh("python3 -c 'import h'", env={"PYTHONPATH": str(who / name)})
            assert (result.outcome, result.out) == (outcome, f"{name}\n")


def test_a_variable_that_points_to_a_file_is_followed(user, teammate):
    user.write(user.home / "f", "1")
    teammate.write(teammate.home / "f", "1")
    user.sh('cat "$DATA"', env={"DATA": str(user.home / "f")})
    user.write(user.home / "f", "2")
    assert teammate.sh('cat "$DATA"', env={"DATA": str(user.home / "f")}).out == "2"


def test_the_terminals_size_is_withheld(user):
    assert user.sh("echo $COLUMNS$LINES", env={"COLUMNS": "80", "LINES": "24"}).out == "\n"


def test_the_project_can_pin_variables(user, teammate):
    for who, zone, outcome in ((user, "UTC", "stored"), (teammate, "EST5", "hit")):
        who.write("hasrun.toml", 'env = { TZ = "Asia/Tokyo" }\n')
        result = who.sh("date -d @0 +%H", env={"TZ": zone})
        assert (result.outcome, result.out) == (outcome, "09\n")


@pytest.mark.parametrize("where", ["flag", "file"])
def test_a_variable_can_be_ignored(user, where):
    user.write("hasrun.toml", 'ignore_env = ["RUN_*"]\n' if where == "file" else "")
    flags = ["--ignore-env", "RUN_ID"] if where == "flag" else []
    results = [user.sh('[ "$RUN_ID" ]', *flags, env={"RUN_ID": value}) for value in "12"]
    assert [result.outcome for result in results] == ["stored", "hit"]


def test_a_miss_caused_only_by_variables_names_them_and_the_remedy(user, teammate):
    user.sh('[ "$RUN_ID" ]', env={"RUN_ID": "1"})
    message = teammate.sh('[ "$RUN_ID" ]', env={"RUN_ID": "confidential"}).err
    assert "RUN_ID" in message
    assert "ignore_env" in message
    assert "confidential" not in message


def test_one_users_ignoring_gives_no_wrong_hit_to_another(user, teammate):
    for who, text in ((user, "1"), (teammate, "2")):
        who.write("f", text)
    user.sh("cat f; echo $N", "--ignore", "f", "--ignore-env", "N", env={"N": "1"})
    assert teammate.sh("cat f; echo $N", env={"N": "2"}).out == "22\n"


def test_system_libraries_can_count_by_release(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("hasrun.toml", 'system = "release"\n')
        assert who.sh("ls /dev/null").outcome == outcome


@pytest.mark.parametrize(
    "line", ['system = "any"', 'ignore = "logs"x', "ignore_evn = []", "env = 1"]
)
def test_a_wrong_setting_is_named(user, line):
    user.write("hasrun.toml", f"{line}\n")
    result = user.sh("echo ran")
    assert (result.status, result.out) == (125, "")
    assert "hasrun.toml" in result.err
