"""With no declarations, real tools hit for someone who differs in all that is irrelevant."""

import shutil
from pathlib import Path

import numpy
import pytest

from tests.support import pipeline
from tests.support.files import snapshot
from tests.support.user import NONCE


def shared_files(user):
    found = snapshot(user.workspace).items()
    return {
        name: node for name, node in found if "unrelated" not in name and "__pycache__" not in name
    }


def assert_hits_everywhere(user, stranger, *command):
    first = user.run("-q", "--", *command)
    assert first.outcome == "stored", first.reason
    for who in (stranger, user, stranger):
        again = who.run("-q", "--", *command)
        assert (again.outcome, again.stdout) == ("hit", first.stdout), again.err
    assert shared_files(stranger) == shared_files(user)
    return first


def test_the_pipeline_hits_and_restores_side_files(user, stranger):
    for who, outcome in ((user, "stored"), (stranger, "hit"), (user, "hit"), (stranger, "hit")):
        if not (who / "ref.fa").exists():
            pipeline.give_inputs(who)
        assert [who.run("--", *step.command).outcome for step in pipeline.STEPS] == [outcome] * 4
    assert pipeline.count_variants(stranger) == pipeline.VARIANTS
    assert (stranger / "ref.fa.fai").exists()
    assert shared_files(stranger) == shared_files(user)


def activate_venv_with_numpy(user, prefix):
    """Returns its site-packages."""
    assert user.call("python3", "-m", "venv", "--without-pip", prefix).status == 0
    (packages,) = prefix.glob("lib/*/site-packages")
    for source in Path(numpy.__file__).parent.parent.glob("numpy*"):
        unused = shutil.ignore_patterns("__pycache__", "tests", "f2py", "*.pyi")
        shutil.copytree(source, packages / source.name, ignore=unused)
    user.env |= {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{user.env['PATH']}"}
    return packages


ANALYSIS = """
import numpy as np
import helper
table = np.loadtxt("data.csv", delimiter=",")
np.save("result.npy", helper.scale(table))
print(helper.scale(table).sum(), np.__version__)
"""


def test_python_with_numpy_in_a_venv_at_another_path(user, stranger):
    packages = activate_venv_with_numpy(user, user.home / "envs/analysis")
    activate_venv_with_numpy(stranger, stranger.root / "another-and-longer-name")
    user.call("python", "-c", "import numpy")  # Only one of them has .pyc files.
    for who in (user, stranger):
        who.write("analysis.py", ANALYSIS)
        who.write("helper.py", "def scale(x):\n    return x * 2\n")
        who.write("data.csv", "1,2\n3,4\n")
    first = assert_hits_everywhere(user, stranger, "python", "analysis.py")
    assert first.out == f"20.0 {numpy.__version__}\n"

    version = packages / "numpy/version.py"
    original = version.read_text()
    version.write_text(original.replace(numpy.__version__, "99.0.0.1"))
    assert user.run("--", "python", "analysis.py").out == "20.0 99.0.0.1\n"
    version.write_text(original)
    assert user.run("--", "python", "analysis.py").out == first.out


def test_a_venv_inside_the_workspace_and_its_console_scripts(user, stranger):
    for who, outcome in ((user, "stored"), (stranger, "hit")):
        who.call("python3", "-m", "venv", "--without-pip", ".venv")
        who.write(".venv/bin/tool", f"#!{who / '.venv/bin/python'}\nprint('ran')\n", 0o777)
        result = who.run("--", "tool", env={"PATH": f"{who / '.venv/bin'}:{who.env['PATH']}"})
        assert (result.outcome, result.out) == (outcome, "ran\n")


def test_an_r_script(user, stranger):
    script = 'source("helper.R"); d <- read.csv("in.csv"); write.csv(scaled(d), "out.csv"); sum(d)'
    for who in (user, stranger):
        who.write("model.R", script)
        who.write("helper.R", "scaled <- function(d) d * 2\n")
        who.write("in.csv", "a,b\n1,2\n")
    assert assert_hits_everywhere(user, stranger, "Rscript", "model.R").out == "[1] 3\n"
    user.write("helper.R", "scaled <- function(d) d * 7\n")
    user.run("--", "Rscript", "model.R")
    assert "7,14" in user.read("out.csv")


C_PROGRAM = '#include <stdio.h>\n#include "n.h"\nint main(void) { printf("%d", N); }\n'


def test_a_c_compile(user, stranger):
    for who in (user, stranger):
        who.write("main.c", C_PROGRAM)
        who.write("include/n.h", "#define N 1\n")
    command = ("gcc", "-O2", "-Iinclude", "main.c", "-o", "program")
    assert_hits_everywhere(user, stranger, *command)
    assert stranger.call("./program").out == "1"
    user.write("n.h", "#define N 2\n")  # Found before include/n.h.
    user.run("--", *command)
    assert user.call("./program").out == "2"


def test_a_shell_script(user, stranger):
    script = f"""#!/usr/bin/env bash
    set -euo pipefail
    source "$(dirname "$0")/settings.sh"
    scratch=$(mktemp -d); trap 'rm -r "$scratch"' EXIT
    mkdir -p results
    for file in samples/*.txt; do sort "$file" | uniq -c > "$scratch/${{file##*/}}"; done
    cat "$scratch"/* | awk '{{ print $2 }}' | sed "s/^/$prefix/" | gzip -n > results/all.gz
    diff <(echo same) <(echo same)
    {NONCE}
    """
    for who in (user, stranger):
        who.write("scripts/count.sh", script, 0o777)
        who.write("scripts/settings.sh", "prefix=x\n")
        who.write("samples/a.txt", "b\na\nb\n")
        who.write("samples/b.txt", "c\n")
    assert_hits_everywhere(user, stranger, "scripts/count.sh")


@pytest.mark.parametrize(
    "script",
    [
        "perl -MPOSIX -e 'open F, q(>out); print F floor(2.5)'",
        'python3 -c \'import json, tempfile; tempfile.TemporaryFile(); open("out", "w")\'',
        "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'",
        'python3 -c \'import subprocess; subprocess.run(["cp", "in", "out"])\'',
        'python3 -c \'import shutil; shutil.copy("in", "out")\'',
        "gzip -c in > in.gz",
        "sort -S 1 -o out in",
        "seq 100 | split -l 10 - part.",
        "echo in | xargs -P 2 wc -c",
        "cp in out.tmp && mv out.tmp out",
        "install -D in a/b/out",
        "rm -rf out && mkdir out && cp in out",
    ],
)
def test_everyday_commands(user, stranger, script):
    for who in (user, stranger):
        who.write("in", "b\na\n")
    assert_hits_everywhere(user, stranger, "sh", "-c", script)


def test_make_decides_by_times_so_they_count(user):
    user.write("Makefile", "out: in\n\t@cp in out; echo built\n")
    user.bash("echo 1 > in; echo 1 > out; touch -d 2001-01-01 in")
    assert "built" not in user.run("--", "make").out
    user.bash("touch -d 2000-01-01 out")
    assert "built" in user.run("--", "make").out


def test_a_database_made_by_the_step_is_stored_and_an_updated_one_is_not(user, teammate):
    program = (
        "import sqlite3; c = sqlite3.connect('db'); c.execute('create table if not exists t(x)');"
        "c.execute('insert into t values (1)'); c.commit();"
        "print(*c.execute('select count(*) from t').fetchone())"
    )
    results = [who.run("--", "python3", "-c", program) for who in (user, teammate, teammate)]
    assert [(r.outcome, r.out) for r in results] == [
        ("stored", "1\n"),
        ("hit", "1\n"),
        ("unstored", "2\n"),
    ]
