"""Global generators, the date, libraries' settings and files' times can't cause a wrong hit."""

import os

import pytest

from tests.support.python import run, script, write

GENERATORS = {
    "random": ("import random as generator", "getstate", "setstate"),
    "numpy": ("import numpy.random as generator", "get_state", "set_state"),
}


def program(above, body, below="print(f())", options=""):
    """The decorator is left out when there is an argument, to show what running gives."""
    return f"""
import sys
{above}
cache = (lambda f: f) if sys.argv[1:] else hasrun.cache({options})
@cache
def f(x=0):
    print("ran"); {body}
{below}
"""


@pytest.mark.parametrize("module", GENERATORS)
@pytest.mark.parametrize(
    "body",
    [
        "return generator.random()",
        "first = generator.random(); generator.seed(1); return first",
        "state = generator.{0}(); first = generator.random(); generator.{1}(state); return first",
    ],
)
def test_a_draw_from_the_callers_state_is_never_replayed(user, module, body):
    above, *names = GENERATORS[module]
    below = "for seed in 1, 2: generator.seed(seed); print(f(), generator.random())"
    cached = script(user, program(above, body.format(*names), below))
    assert cached.seen == run(user, "main.py", "plain").seen
    assert "without seeding it" in cached.err


@pytest.mark.parametrize("module", GENERATORS)
@pytest.mark.parametrize(
    "body",
    [
        "generator.seed(7); return generator.random()",
        "state = generator.{0}(); generator.seed(7); x = generator.random(); "
        "generator.{1}(state); return x",
        "return cache(lambda: (generator.seed(7), generator.random()))(), generator.random()",
    ],
)
def test_a_hit_leaves_the_generator_as_a_run_that_seeds_it_does(user, module, body):
    above, *names = GENERATORS[module]
    below = "for seed, x in (1, 0), (2, 0), (3, 1):\n"
    below += " generator.seed(seed); print(f(x), generator.random())"
    source = program(above, body.format(*names), below).replace("cache(lam", "inner(lam")
    source = source.replace("@cache", "inner = lambda f: cache(f)\n@cache")
    source = source.replace("hasrun.cache()", "hasrun.cache(ignore='cache')")
    cached = script(user, source)
    assert (cached.seen, cached.err) == ((2, run(user, "main.py", "plain").out), "")


def test_a_generator_that_the_function_imports_is_watched_too(user):
    body = "import numpy as np; np.random.seed(7); return np.random.random(20_000).sum()"
    below = "print(f()); import numpy; print(numpy.random.random())"
    first = script(user, program("", body, below))
    assert (run(user).seen, first.err) == ((0, first.out), "")
    assert "without seeding" in script(user, program("", body.replace("seed(7)", "seed()"))).err


def test_map_leaves_the_generator_as_its_last_call_does(user):
    below = "f(2); f.map([1, 2]); print(random.random(), random.Random(2).random())"
    result = script(user, program("import random", "random.seed(x)", below))
    assert len(result.ran) == 2
    assert len(set(result.out.split())) == 1


def test_any_draw_will_do_for_those_who_say_so(user):
    source = program("import random", "return random.random()", options="ignore='random'")
    first = script(user, source)
    assert run(user).seen == (0, first.out)


@pytest.mark.parametrize(
    ("above", "body", "runs"),
    [
        ("import datetime", "return datetime.date.today()", 2),
        ("from datetime import datetime as moment", "return moment.now().day", 2),
        ("", "return time.strftime('%d')", 2),
        ("", "time.perf_counter()", 1),
    ],
)
def test_a_function_that_asks_the_date_misses_on_another_day(user, above, body, runs):
    below = "f(); f(); time.localtime = lambda: time.gmtime(0); f()"
    assert len(script(user, program(f"import time\n{above}", body, below)).ran) == runs


@pytest.mark.parametrize(
    ("above", "body", "change"),
    [
        ("import decimal", "return decimal.Decimal(1) / 3", "decimal.getcontext().prec = 3"),
        (
            "import matplotlib",
            "return matplotlib.rcParams['font.size']",
            "matplotlib.rc('font', size=3)",
        ),
    ],
)
def test_a_librarys_settings_count(user, above, body, change):
    cached = script(user, program(above, body, f"print(f(), f()); {change}; print(f(), f())"))
    assert cached.seen == (2, run(user, "main.py", "plain").out)


def test_a_files_time_is_never_replayed(user):
    write(user, "in", "")
    source = program("import os", "return os.path.getmtime('in')")
    for seconds in (1, 2):
        os.utime(user / "in", (seconds, seconds))
        result = script(user, source)
        assert result.out == f"{seconds}.0"
        assert "getmtime" in result.err


def test_sizes_from_scandir_count(user):
    body = "return sum(entry.stat().st_size for entry in os.scandir('atad'[::-1]))"
    seen = []
    for text in ("a", "abc", "a"):
        user.write("data/in", text)
        seen.append(script(user, program("import os", body)).seen)
    assert seen == [(1, "1"), (1, "3"), (0, "1")]
