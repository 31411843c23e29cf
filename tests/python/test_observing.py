"""The files and variables that a function reads count, and what a hit can't do isn't stored."""

import pytest

from tests.support.python import run, script, write

IMPORTS = """
import ctypes, functools, glob, os, random, shutil, socket, sqlite3, subprocess, tempfile
import multiprocessing, threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
def read(name): return Path(name).read_text()
def read_unseen(name):
    c, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    c.read(c.open(str(name).encode(), 0), buffer, 8)
    return buffer.value
"""


def program(body, above="", options="", argument="None"):
    function = f"@hasrun.cache({options})\ndef f(x):\n print('ran')\n {body}"
    return f"{IMPORTS}\n{above}\n{function}\nprint(f({argument}))"


# No constant names data/in.txt, unless the case is about that.
NAME = "'atad'[::-1] + '/in.txt'"
READERS = {
    "open": program(f"return open({NAME}).read()"),
    "size": program(f"return os.path.getsize({NAME})"),
    "size by pathlib": program(f"return Path({NAME}).stat().st_size"),
    "beside the script": program(f"return read(Path(__file__).resolve().parent / ({NAME}))"),
    "below a descriptor": program(
        "return os.read(os.open('in.txt', 0, dir_fd=os.open('atad'[::-1], 0)), 9)"
    ),
    "in a pool's thread": program(
        f"return pool.submit(read, {NAME}).result()",
        "pool = ThreadPoolExecutor(); pool.submit(int)",
        "ignore='pool'",
    ),
    "through a temporary copy": program(
        f"with tempfile.TemporaryDirectory() as d: return read(shutil.copy({NAME}, d))"
    ),
    "hidden by functools.cache": program(
        "return load()", f"load = functools.cache(lambda: read({NAME})); load()"
    ),
    "in an inner hit": program("return g()", f"g = hasrun.cache(lambda: read({NAME})); g()"),
    "in an inner miss": program("return g()", f"g = hasrun.cache(lambda: read({NAME}))"),
    "by C, for an inner function": program(f"return g({NAME})", "g = hasrun.cache(read_unseen)"),
    "by C, named in a constant": program("return read_unseen('data/in.txt')"),
    "by C, named in an argument": program("return read_unseen(x[0])", argument=f"[{NAME}]"),
    "by C, named in full": program("return read_unseen(x)", argument=f"os.path.abspath({NAME})"),
    "by C, in a named directory": program("return read_unseen(x + '/in.txt')", argument="'data'"),
    "by C, in a Path": program(
        "return read_unseen(x / 'in.txt')", argument="Path('data').resolve()"
    ),
    "by C, named in SQL": program(
        "return read_unseen(x.split('\"')[1])", argument="'FROM \"data/in.txt\"'"
    ),
    "by C, named by a pattern": program(
        "return read_unseen(x.replace('*', 'in'))", argument="'data/*.txt'"
    ),
    "by C, under a computed name": program(f"return read_unseen(os.fspath({NAME}))"),
    "by C, declared": program(f"return read_unseen({NAME})", "", "inputs='da{x}'", "'ta'"),
    "by a declared program": program(
        f"return subprocess.check_output(['cat', {NAME}])", options="runs='cat'"
    ),
}


@pytest.mark.parametrize("case", READERS)
def test_a_file_that_is_read_counts_by_its_content(user, teammate, case):
    for person in (user, teammate):
        person.write("data/in.txt", "one")
    first = script(user, READERS[case])
    assert (len(first.ran), first.err) == (1, "")
    assert script(teammate, READERS[case]).seen == (0, first.out)
    teammate.write("data/in.txt", "three")
    changed = run(teammate)
    assert len(changed.ran) == 1
    assert changed.out != first.out


@pytest.mark.parametrize("body", [f"os.path.exists({NAME})", "glob.glob('atad'[::-1] + '/*')"])
def test_a_new_file_misses_if_the_function_looked_for_it(user, body):
    user.mkdir("data")
    first = script(user, program(f"return {body}"))
    user.write("unrelated", "")
    assert run(user).seen == (0, first.out)
    user.write("data/in.txt", "")
    assert run(user).out != first.out


def test_a_relative_name_means_another_file_in_another_directory(user):
    for name in ("hasrun.toml", "a/data/in.txt", "b/data/in.txt"):
        user.write(name, name[0] if "/" in name else "")
    write(user, "main.py", "import hasrun" + program(f"return read({NAME})"))
    seen = [run(user, "../main.py", cwd=name).seen for name in "aba"]
    assert seen == [(1, "a"), (1, "b"), (0, "a")]


def test_a_result_that_names_its_checkout_stays_there(user, teammate):
    source = program("return os.getcwd()")
    assert script(user, source).seen == (1, str(user.workspace))
    assert script(teammate, source).seen == (1, str(teammate.workspace))
    assert not run(user).ran


def test_what_a_memoised_helper_read_counts_for_later_calls_too(user):
    source = f"""{IMPORTS}
@functools.cache
def load(): print("ran load"); return read({NAME})
@hasrun.cache
def f(x): return load() + x
import sys; print(*map(f, sys.argv[1:]))
"""
    user.write("data/in.txt", "one")
    assert script(user, source, "1", "2").seen == (1, "one1 one2")
    user.write("data/in.txt", "two")
    assert script(user, source, "2").out == "two2"


@pytest.mark.parametrize(
    "body", ["os.getenv('MODE')", "'MODE' in os.environ and os.environ['MODE']"]
)
def test_a_variable_counts_only_if_it_is_read(user, body):
    source = program(f"return {body}")
    settings = [{}, {"MODE": "a"}, {"MODE": "b"}, {"MODE": ""}, {"MODE": "a", "OTHER": "x"}, {}]
    assert [len(script(user, source, env=env).ran) for env in settings] == [1, 1, 1, 1, 0, 0]


def test_changes_to_the_environment_within_a_process_count(user):
    source = program("return os.environ.get('MODE')") + "\nos.environ['MODE'] = 'b'; print(f(None))"
    assert script(user, source).seen == (2, "None\nb")


def test_an_ignored_variable_serves_only_those_who_ignore_it(user):
    source = program("return os.getenv('MODE')", options="ignore_env='MO*'")
    assert script(user, source, env={"MODE": "a"}).seen == (1, "a")
    assert script(user, source, env={"MODE": "b"}).seen == (0, "a")
    assert script(user, program("return os.getenv('MODE')")).seen == (1, "None")


REFUSED = {
    "writing": (program("Path('out' + x).write_text('')", argument="'.txt'"), "writes="),
    "making a directory": (program("os.mkdir('new' + x)", argument="'.d'"), "'new.d'"),
    "removing": (program("os.remove(x)", "Path('old').touch()", argument="'old'"), "'old'"),
    "writing a database": (
        program(
            "sqlite3.connect(x).execute('create table t(a)').connection.close()", argument="'db'"
        ),
        "'db'",
    ),
    "a program": (program("subprocess.run(['true'])"), "runs="),
    "a shell": (program("os.system('true')"), "runs="),
    "an earlier pool": (
        program(
            "pool.submit(int).result()",
            "pool = ProcessPoolExecutor(1, multiprocessing.get_context('fork'))\n"
            "pool.submit(int).result()",
            "ignore='pool'",
        ),
        "runs=",
    ),
    "the network": (
        program(
            "socket.create_connection(server.getsockname())",
            "server = socket.create_server(('127.0.0.1', 0))",
            "ignore='server'",
        ),
        "network=True",
    ),
    "changing an argument": (program("return x.random()", argument="random.Random(1)"), "'x'"),
    "changing a global": (program("calls.append(x)", "calls = []"), "'calls'"),
    "setting a global": (program("global last; last = 1", "last = 0"), "'last'"),
    "a result that can't be pickled": (program("return lambda: 1"), "serializer="),
    "an inner function that writes": (
        program("g()", "g = hasrun.cache(lambda: Path('o').write_text(''), writes='o')"),
        "'o'",
    ),
    "a credential as an argument": (program("pass", argument="os.environ['HF_TOKEN']"), "HF_TOKEN"),
    "a credential in the result": (program("return os.environ['HF_TOKEN']"), "HF_TOKEN"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_a_hit_couldnt_repeat_isnt_stored_and_the_user_is_told(user, teammate, case):
    source, advice = REFUSED[case]
    for person in (user, teammate):
        result = script(person, source, env={"HF_TOKEN": "made-up-token"})
        assert len(result.ran) == 1
        warning = result.err.partition("CacheWarning: the result of f isn't stored")[2]
        assert advice in warning.partition("\n")[0]
        assert "--" not in warning


def test_a_file_that_changes_during_the_call_isnt_stored(user):
    user.write("data/in.txt", "one")
    body = f"text = read({NAME}); ctypes.CDLL(None).truncate(({NAME}).encode(), 1); return text"
    assert "changed during the run" in script(user, program(body)).err
    assert run(user).seen == (1, "o")


def test_declared_files_come_back_on_a_hit(user, teammate):
    body = "(x / 'model').write_text('weights'); return 7"
    source = program(body, options="writes='{x}/model'", argument="Path('out')")
    assert script(user, source).seen == (1, "7")
    assert run(user).seen == (0, "7")
    assert script(teammate, source).seen == (0, "7")
    assert teammate.read("out/model") == "weights"


def test_a_failure_puts_back_what_stood_at_a_declared_file(user):
    user.write("out", "mine")
    script(user, program("Path('out').write_text('half'); 1 / 0", options="writes='out'"), status=1)
    assert user.read("out") == "mine"


def test_a_declared_program_counts_by_its_content(user):
    source = program(
        "return subprocess.check_output(['to' + x], text=True)", "", "runs='tool'", "'ol'"
    )
    env = {"PATH": f"{user / 'bin'}:{user.env['PATH']}"}
    seen = []
    for word in "aba":
        user.write("bin/tool", f"#!/bin/sh\nprintf {word}", 0o777)
        seen.append(script(user, source, env=env).seen)
    assert seen == [(1, "a"), (1, "b"), (0, "a")]


def test_another_threads_files_are_no_part_of_a_call(user):
    source = f"""{IMPORTS}
begun, written = threading.Event(), threading.Event()
@hasrun.cache(ignore=["begun", "written"])
def f(): print("ran"); begun.set(); written.wait()
with ThreadPoolExecutor() as pool:
    pool.submit(f); begun.wait(); Path("log").touch(); written.set()
f()
"""
    result = script(user, source)
    assert (result.ran, result.err) == ([""], "")


def test_the_standard_library_is_as_it_was_after_a_call(user):
    above = (
        "state = lambda: (os.stat, os.open, type(os.environ).__getitem__, threading.Thread.start)"
    )
    source = program("pass", above + "\nbefore = state()") + "\nprint(before == state())"
    assert script(user, source).out == "None\nTrue"


def test_a_file_name_that_isnt_utf8_counts(user):
    source = program("return read(x)", argument="os.fsdecode(b'caf\\xe9')")
    seen = []
    for word in "aba":
        user.write("caf\udce9", word)
        seen.append(script(user, source).seen)
    assert seen == [(1, "a"), (1, "b"), (0, "a")]
