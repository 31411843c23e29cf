"""Whatever a command looked at counts, and nothing else does."""

import shlex
import socket

import pytest

from tests.support.user import LATCH


def python(code):
    return f"python3 -c {shlex.quote(code)}"


PAD = "head -c 2000000 /dev/zero"
LIBRARY = "echo 'int n(void) {{ return {}; }}' | gcc -shared -xc - -o ~/libn.so"

# name: (set-up, step, a change that alters what the step prints)
CASES = {
    "file read": ("echo 1 > f", "cat f", "echo 2 > f"),
    "sourced helper": ("echo 'x=1' > h", ". ./h; echo $x", "echo 'x=2' > h"),
    "absent file appears": ("", "[ -e f ] && echo yes; true", "touch f"),
    "absent parent appears": ("", "cat a/b/f; true", "mkdir -p a/b; echo 1 > a/b/f"),
    "file disappears": ("touch f", "[ -e f ] && echo yes; true", "rm f"),
    "file becomes a directory": ("touch f", "[ -d f ] && echo yes; true", "rm f; mkdir f"),
    "file in a directory's place": ("touch a", "cat a/f; true", "rm a; mkdir a; echo 1 > a/f"),
    "executable bit": ("touch f", "[ -x f ] && echo yes; true", "chmod +x f"),
    "size alone": ("touch f", "stat -c %s f", "echo 1 > f"),
    "size of a large outside file": (f"{PAD} > ~/f", "stat -c %s ~/f", "echo >> ~/f"),
    "glob gains a file": ("mkdir d; touch d/a", "echo d/*", "touch d/b"),
    "glob loses a file": ("mkdir d; touch d/a d/b", "echo d/*", "rm d/b"),
    "empty glob": ("mkdir d", "echo d/*", "touch d/a"),
    "hidden file": ("mkdir d", "ls -A d", "touch d/.a"),
    "deep search": ("mkdir -p d/e/f", "find d -name x", "touch d/e/f/x"),
    "type from a listing": ("mkdir d; touch d/a", "find d -type l", "ln -sf b d/a"),
    "empty directory": ("mkdir d", "find d -maxdepth 0 -empty", "touch d/a"),
    "link retargeted": ("echo 1 > a; echo 2 > b; ln -s a l", "cat l", "ln -sf b l"),
    "link's target edited": ("echo 1 > a; ln -s a l", "cat l", "echo 2 > a"),
    "link's text": ("ln -s a l", "readlink l", "ln -sf b l"),
    "link becomes a file": ("touch a; ln -s a l", "[ -L l ] && echo yes; true", "rm l; touch l"),
    "link to an ignored device": ("ln -s /dev/null l", "cat l", "rm l; echo 1 > l"),
    "dangling link mended": ("ln -s a l", "cat l; true", "echo 1 > a"),
    "second link of a chain": (
        "echo 1 > a; echo 2 > b; ln -s a m; ln -s m l",
        "cat l",
        "ln -sf b m",
    ),
    "directory link retargeted": (
        "mkdir a b; echo 1 > a/f; echo 2 > b/f; ln -s a l",
        "cat l/f",
        "ln -sfn b l",
    ),
    "dot-dot after a link": (
        "mkdir -p a/x b/x; echo 1 > a/f; echo 2 > b/f; echo 0 > f; ln -s a/x l",
        "cat l/../f",
        "ln -sfn b/x l",
    ),
    "dot-dot after an absent directory": ("echo 1 > f", "cat d/../f; true", "mkdir d"),
    "physical path": ("mkdir a b; ln -s a l", "cd l; basename $(pwd -P)", "ln -sfn b l"),
    "after cd": ("mkdir d; echo 1 > d/f; echo 1 > f", "cd d; cat f", "echo 2 > d/f"),
    "failed cd": ("", "cd d && echo yes; true", "mkdir d"),
    "in the home directory": ("echo 1 > ~/f", "cat ~/f", "echo 2 > ~/f"),
    "in ~/.cache": (
        "mkdir -p ~/.cache; echo 1 > ~/.cache/f",
        "cat ~/.cache/f",
        "echo 2 > ~/.cache/f",
    ),
    "above the workspace": ("echo 1 > ../f", "cat ../f", "echo 2 > ../f"),
    "through /proc/self/cwd": ("echo 1 > f", "cat /proc/self/cwd/f", "echo 2 > f"),
    "through /dev/fd": ("mkdir d; echo 1 > d/f", "exec 5< d; cat /dev/fd/5/f", "echo 2 > d/f"),
    "opened to read and write": ("echo 1 > f", "cat <> f", "echo 2 > f"),
    "through a new symlink": ("echo 1 > f", "ln -s f l; cat l; rm l", "echo 2 > f"),
    "through a new hard link": ("echo 1 > f", "ln f l; cat l; rm l", "echo 2 > f"),
    "odd name": ("echo 1 > $'a\\n\\xff b'", "cat a*", "echo 2 > $'a\\n\\xff b'"),
    "background child": ("echo 1 > f", "(cat f &) | cat", "echo 2 > f"),
    "program behind a wrapper": (
        "printf '#!/bin/sh\\nexec ./real \"$@\"' > w; chmod +x w; cp /bin/echo real",
        "./w a",
        "cp /bin/true real",
    ),
    "interpreter": (
        "cp /bin/echo i; echo '#!./i' > s; chmod +x s",
        "./s",
        "cp /bin/cat i",
    ),
    "first on PATH": ("mkdir ~/bin", "basename a/b", "cp /bin/echo ~/bin/basename"),
    "shared library": (
        f"{LIBRARY.format(1)}",
        python("import ctypes, os; print(ctypes.CDLL(os.path.expanduser('~/libn.so')).n())"),
        LIBRARY.format(2),
    ),
    "thread": (
        "echo 1 > f",
        python("import threading as t; t.Thread(target=lambda: print(open('f').read())).start()"),
        "echo 2 > f",
    ),
    "relative to a descriptor": (
        "mkdir d; echo 1 > d/f",
        python("import os; print(os.read(os.open('f', 0, dir_fd=os.open('d', 0)), 9))"),
        "echo 2 > d/f",
    ),
    "python helper": ("echo x=1 > h.py", python("import h; print(h.x)"), "echo x=22 > h.py"),
    "python helper with a warm .pyc": (
        "echo x=1 > h.py; python3 -c 'import h'",
        python("import h; print(h.x)"),
        "echo x=22 > h.py",
    ),
    "python module shadowed": (
        "echo 'import json; print(hasattr(json, \"x\"))' > s.py",
        "python3 s.py",
        "echo x=1 > json.py",
    ),
    "python package shadows a module": (
        "echo x=1 > h.py",
        python("import h; print(h.x)"),
        "mkdir h; echo x=2 > h/__init__.py",
    ),
    "python optional import": (
        "",
        python("import importlib.util as u; print(bool(u.find_spec('extra')))"),
        "touch extra.py",
    ),
    "python glob beside the script": (
        "echo 'import glob; print(glob.glob(\"*.csv\"))' > s.py",
        "python3 s.py",
        "touch a.csv",
    ),
    "python plug-in discovery": (
        "mkdir p; touch p/__init__.py",
        python("import p, pkgutil; print([m.name for m in pkgutil.iter_modules(p.__path__)])"),
        "touch p/a.py",
    ),
    "isolated python": ("echo 1 > f", "python3 -IS -c 'print(open(\"f\").read())'", "echo 2 > f"),
}


@pytest.mark.parametrize(("setup", "step", "change"), CASES.values(), ids=CASES)
def test_a_change_misses_and_its_absence_hits(user, teammate, setup, step, change):
    for who in (user, teammate):
        who.env["PATH"] = f"{who.home}/bin:{who.env['PATH']}"
        assert who.bash(setup).status == 0
    before = user.sh(step)
    assert before.status == 0
    assert user.bash(change).status == 0
    after = user.sh(step)
    assert after.out == user.call("sh", "-c", step).out != before.out
    if not any(risky in step for risky in ("ln f", "<>")):
        assert (before.outcome, after.outcome) == ("stored", "stored")
        again = teammate.sh(step)
        assert (again.outcome, again.out) == ("hit", before.out)


def test_a_data_file_outside_workspace_and_home_counts(team, user, teammate):
    data = team.root / "reference.txt"
    for who, text, outcome in (
        (user, "1", "stored"),
        (teammate, "2", "stored"),
        (teammate, "1", "hit"),
    ):
        data.write_text(text)
        result = who.run("--", "cat", data)
        assert (result.outcome, result.out) == (outcome, text)


def test_a_program_that_a_script_finds_at_another_place_on_path_hits(user, teammate):
    for who, place, outcome in ((user, "a/bin", "stored"), (teammate, "b/c", "hit")):
        tool = who.write(who.root / place / "tool", "#!/bin/sh\necho same\n", 0o777)
        assert who.sh("tool", env={"PATH": f"{tool.parent}:{who.env['PATH']}"}).outcome == outcome


def test_a_new_directory_on_path_that_shadows_a_program_misses(user):
    assert user.sh("basename a/b").out == "b\n"
    tool = user.write(user.root / "new/basename", "#!/bin/sh\necho other\n", 0o777)
    assert (
        user.sh("basename a/b", env={"PATH": f"{tool.parent}:{user.env['PATH']}"}).out == "other\n"
    )


@pytest.mark.parametrize("step", ["pwd", "pwd > out; cat out", "echo ~", "realpath . >&2"])
def test_a_result_that_holds_its_own_location_is_not_lent_to_another(user, teammate, step):
    user.sh(step)
    wrapped, direct = teammate.sh(step, "-q"), teammate.call("sh", "-c", step)
    assert (wrapped.out, wrapped.err) == (direct.out, direct.err)


@pytest.mark.parametrize("step", ["cat {}", "cat $(cat list)"])
def test_a_path_spelt_out_in_full_is_not_relocated(user, teammate, step):
    for who in (user, teammate):
        who.write("f", "1")
        who.write("list", str(user / "f"))
    step = step.format(user / "f")
    user.sh(step)
    user.write("f", "2")
    assert teammate.sh(step).out == "2"


def test_a_file_that_the_caller_cannot_read_is_not_read_for_them(team, user, unprivileged):
    secret = team.root / "secret"
    secret.write_text("text")
    assert user.run("--", "cat", secret).out == "text"
    secret.chmod(0)
    assert unprivileged.run("--", "cat", secret).out == ""


def test_a_read_that_was_denied_counts(unprivileged):
    path = unprivileged.write("f", "text", 0)
    assert unprivileged.sh("cat f; true").out == ""
    path.chmod(0o644)
    assert unprivileged.sh("cat f; true").out == "text"


@pytest.mark.parametrize(
    ("step", "change"),
    [
        ("cat d/f", "echo 2 > d/f"),
        ("cat d/f", "rm d/f"),
        ("cat l", "ln -sf g l"),
        ("cat d/new", "echo 2 > d/new"),
        ("ls d", "touch d/new"),
        ("cat d/f", "mv d old; mv e d"),
    ],
)
def test_a_change_during_the_run_is_never_credited_with_the_old_result(user, step, change):
    user.bash("mkdir d e; echo 1 > d/f; echo 2 > e/f; echo 2 > g; ln -s d/f l")
    script = f"{step} > out; {LATCH}"
    job = user.start(script).reach_latch()
    user.bash(change)
    assert job.release().status == 0
    (user / "out").unlink()
    user.start(script).reach_latch().release()
    assert user.read("out") == user.call("sh", "-c", step).out


def test_a_stale_pyc_is_not_published_as_its_sources_result(user, teammate):
    user.bash("echo x=1 > h.py; touch -d 2020-01-01 h.py; python3 -c 'import h'")
    step = python("import h; print(h.x)")
    for who in (user, teammate):
        who.bash("echo x=2 > h.py; touch -d 2020-01-01 h.py")
    assert user.sh(step).out == "1\n"
    assert teammate.sh(step).out == "2\n"


def test_the_users_own_sitecustomize_still_runs(user):
    for number in "12":
        user.write("site/sitecustomize.py", f"print({number * int(number)})")
        result = user.sh(python("pass"), env={"PYTHONPATH": "site"})
        assert result.out == f"{number * int(number)}\n"


def test_an_entry_made_unobserved_is_not_served_to_an_observer(user):
    user.write("f", "1")
    assert user.sh("cat f", "--no-observe").outcome == "stored"
    user.write("f", "2")
    assert user.sh("cat f").out == "2"


@pytest.mark.parametrize("where", ["flag", "file"])
def test_ignored_paths_neither_count_nor_come_back(user, teammate, where):
    flags = ["--ignore", "logs"] if where == "flag" else []
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.write("hasrun.toml", 'ignore = ["logs"]\n' if where == "file" else "")
        who.write("logs/all", str(outcome))
        assert who.sh("echo more >> logs/all; touch logs/new", *flags).outcome == outcome
    assert not (teammate / "logs/new").exists()


def test_talking_to_a_server_stores_nothing_unless_allowed(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        step = python(f"import socket; socket.create_connection({server.getsockname()})")
        result = user.sh(step)
        assert result.outcome == "unstored"
        assert "--allow-network" in result.err
        assert [user.sh(step, "--allow-network").outcome for _ in range(2)] == ["stored", "hit"]
        assert user.sh(step).outcome == "unstored"


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=["udp", "unix"])
def test_sending_a_datagram_stores_nothing(team, user, family):
    with socket.socket(family, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(team.root / "socket"))
        send = f"socket({family:d}, SOCK_DGRAM).sendto(b'x', {server.getsockname()!r})"
        assert user.sh(python(f"from socket import *; {send}")).outcome == "unstored"


def test_a_step_may_talk_to_itself_and_look_up_users(user):
    step = python(
        "from socket import *; import os, pwd; pwd.getpwuid(0);"
        "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    )
    assert [user.sh(step).outcome for _ in range(2)] == ["stored", "hit"]


def test_many_variants_of_one_command_all_stay_hits(user, teammate):
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        for number in range(40):
            who.write("config", f"data{number}")
            who.write(f"data{number}", str(number))
            result = who.sh("cat $(cat config)")
            assert (result.outcome, result.out) == (outcome, str(number))
