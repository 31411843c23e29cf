"""A result is keyed on all the code that it reaches, and on nothing else of the source."""

import textwrap

import pytest

from tests.support.python import edit, run, script, write

MAIN = """
import hasrun
{}

@hasrun.cache
def f(x):
    print("ran")
{}

print(f(3))
"""

# Each is what stands above the function, its body, and lib.py. Changing 111 changes the result.
REACHED = {
    "own body": ("", "return x + 111", ""),
    "helper": ("def g(x): return x + 111", "return g(x)", ""),
    "helper's default": ("def g(x, *, y=111): return x + y", "return g(x)", ""),
    "constant": ("N = {'a': [111]}", "return [x + N['a'][0] for _ in 'a']", ""),
    "attribute of a module": ("import lib", "return lib.g(x)", "N = 111\ndef g(x): return x + N"),
    "module as a whole": ("import lib", "return getattr(lib, 'N')", "N = 111"),
    "module's __getattr__": (
        "import lib",
        "return lib.N",
        "def __getattr__(name):\n if name == 'N': return 111\n raise AttributeError",
    ),
    "import in the body": ("", "import lib; return lib.N", "N = 111"),
    "from-import in the body": ("", "from lib import g; return g()", "def g(): return 111"),
    "closure": (
        "def adder(n): return lambda x: x + n\ng, h = adder(111), adder(5)",
        "return g(x) - h(x)",
        "",
    ),
    "inherited method": (
        "from lib import A\nclass B(A): pass",
        "return B().m",
        "class A:\n @property\n def m(self): return 111",
    ),
    "dataclass's factory": (
        "from dataclasses import *\n"
        "@dataclass\nclass C: n: int = field(default_factory=lambda: 111)",
        "return C()",
        "",
    ),
    "named tuple's default": (
        "import typing\nclass C(typing.NamedTuple): n: int = 111",
        "return C()",
        "",
    ),
    "enum": ("import enum\nclass E(enum.Enum): A = 111", "return E['A'].value", ""),
    "instance": ("class C: pass\nc = C(); c.n = 111", "return c.n", ""),
    "partial": ("import functools\ng = functools.partial(max, 111)", "return g(x)", ""),
    "under functools.cache": (
        "import functools\n@functools.cache\ndef g(): return 111",
        "return g()",
        "",
    ),
    "context manager": (
        "import contextlib\n@contextlib.contextmanager\ndef g(): yield 111",
        "with g() as n: return n",
        "",
    ),
    "single dispatch": (
        "import functools\n@functools.singledispatch\ndef g(x): pass\n"
        "g.register(int, lambda x: 111)",
        "return g(x)",
        "",
    ),
    "mutual recursion": (
        "def g(n): return h(n - 1) if n else 111\ndef h(n): return g(n)",
        "return g(x)",
        "",
    ),
    "function's attribute": ("def g(): return g.n\ng.n = 111", "return g()", ""),
    "globals()": ("N = 111", "return globals()['N']", ""),
    "module chosen by name": (
        "import importlib",
        "return importlib.import_module('l' + 'ib').N",
        "N = 111",
    ),
    "loaded module chosen by name": (
        "import importlib, lib",
        "return importlib.import_module('l' + 'ib').N",
        "N = 111",
    ),
    "class in a pickle": (
        "import pickle, lib\nblob = pickle.dumps(lib.C())",
        "return pickle.loads(blob).m()",
        "class C:\n def m(self): return 111",
    ),
}


@pytest.mark.parametrize("case", REACHED)
def test_an_edit_misses_and_the_old_code_hits_in_another_checkout(user, teammate, case):
    above, body, library = REACHED[case]
    for person in (user, teammate):
        person.write("main.py", MAIN.format(above, textwrap.indent(body, "    ")))
        person.write("lib.py", library)
    first = run(user)
    assert (len(first.ran), first.err) == (1, "")
    edit(user, "lib.py" if library else "main.py", "111", "222")
    edited = run(user)
    assert len(edited.ran) == 1
    assert edited.out != first.out
    assert run(teammate).seen == (0, first.out)


def test_comments_layout_docstrings_and_unused_code_dont_matter(user):
    before = """
        import lib
        class C:
            "Old."
            def m(self): return {"b", "a", "c"}
        @hasrun.cache
        def f(x):
            "Old."
            class Inner: pass
            print("ran")
            try: return sorted(C().m()), lib.used(x), x in {"p", "q", "r"}
            except KeyError: pass
        print(f(1))
    """
    after = """
        import lib
        # A remark.

        class C:
            "New."

            def m(self):
                return {"b", "a", "c"}
        def unrelated(): pass

        @hasrun.cache
        def f(x):
            "New."
            # Another.
            class Inner:
                pass
            print("ran")
            try:
                return (
                    sorted(C().m()),
                    lib.used(x),
                    x in {"p", "q", "r"},
                )
            except KeyError:
                pass
        print(f(1))
    """
    write(user, "lib.py", "def used(x): return x\ndef unused(): return 1")
    first = script(user, before, env={"PYTHONHASHSEED": "1"})
    edit(user, "lib.py", "return 1", "return 2")
    assert script(user, after, env={"PYTHONHASHSEED": "2"}).seen == (0, first.out)


def test_a_comment_doesnt_matter_to_a_function_that_knows_its_file(user):
    source = "import os\n@hasrun.cache\ndef f(): print('ran'); os.path.dirname(__file__)\nf()"
    assert [len(script(user, source + end).ran) for end in ("", "  # Remark.")] == [1, 0]


def test_changing_a_helper_back_hits_within_one_process(user):
    source = """
        @hasrun.cache
        def f(): print("ran"); return helper() + N
        for N, text in ((1, "10"), (1, "20"), (2, "20"), (1, "10")):
            exec(f"def helper(): return {text}")
            print(f())
    """
    assert script(user, source).seen == (3, "11\n21\n22\n11")


def test_arguments_count_as_bound_to_the_signature(user):
    source = """
        @hasrun.cache(ignore="verbose")
        def f(a, b=2, *rest, verbose=False, **more): print("ran"); return a, b, rest, more
        f(1); f(1, 2); f(b=2, a=1); f(1, verbose=True)
        print(f(2, 1), f(1, 2, 3), f(1, c=3), f(1.0), f(True))
    """
    out = "(2, 1, (), {}) (1, 2, (3,), {}) (1, 2, (), {'c': 3}) (1.0, 2, (), {}) (True, 2, (), {})"
    assert script(user, source).seen == (6, out)


def test_ignoring_an_argument_leaves_a_global_of_its_name_in_the_key(user):
    source = """
        def helper(): return size
        @hasrun.cache(ignore="size")
        def f(size): return helper()
        for size in (1, 2): print(f(0))
    """
    assert script(user, source).out == "1\n2"


def test_a_package_that_is_upgraded_after_its_import_counts_as_loaded(user):
    source = """
        import sys; sys.path.append("env/site-packages")
        import top
        @hasrun.cache
        def f(): return top.__version__
        print(f())
    """
    install(user, "top", 2)
    for loaded in "12":
        user.write("env/site-packages/top/__init__.py", f"__version__ = '{loaded}'")
        assert script(user, source).out == loaded


def test_a_default_that_another_decorator_fills_in_isnt_taken_for_the_signatures(user):
    source = """
        import functools
        def scaled(g): return functools.wraps(g)(lambda x, scale=5: g(x, scale))
        @hasrun.cache
        @scaled
        def f(x, scale=2): return x * scale
        print(f(1), f(1, 2))
    """
    assert script(user, source).out == "5 2"


def test_the_command_line_counts_if_the_function_reads_it(user):
    source = """
        import sys
        @hasrun.cache
        def f(): print("ran"); return sys.argv[1]
        print(f())
    """
    assert [script(user, source, word).seen for word in "aba"] == [(1, "a"), (1, "b"), (0, "a")]


def install(user, name, version, requires=""):
    site = "env/site-packages"
    write(user, f"{site}/{name}/__init__.py", f"# {user.root}\ndef g(): return 1")
    metadata = f"Name: {name}\nVersion: {version}\n{requires}"
    write(user, f"{site}/{name}_dist-1.dist-info/METADATA", metadata)
    write(user, f"{site}/{name}_dist-1.dist-info/RECORD", f"{name}/__init__.py,,")


def test_a_package_counts_by_its_version_and_those_of_its_requirements(user, teammate):
    source = """
        import sys; sys.path.append("env/site-packages")
        @hasrun.cache
        def f(): import top; print("ran"); return top.g()
        f()
    """

    def runs(person, top, below, other):
        install(person, "top", top, "Requires-Dist: below-dist>=1\n")
        install(person, "below", below)
        install(person, "other", other)
        return len(script(person, source).ran)

    assert runs(user, 1, 1, 1) == 1
    assert runs(teammate, 1, 1, 2) == 0
    assert runs(user, 2, 1, 1) == 1
    assert runs(user, 1, 2, 1) == 1


@pytest.mark.parametrize(
    ("call", "named"),
    [("f([open(__file__)])", "the argument 'x'"), ("G = (n for n in 'a'); f(1)", "the global 'G'")],
)
def test_what_cant_be_fingerprinted_is_an_error_that_names_it(user, call, named):
    source = f"G = 1\n@hasrun.cache\ndef f(x): print('ran'); return G\n{call}"
    result = script(user, source, status=1)
    assert not result.ran
    assert f"FingerprintError: can't fingerprint {named}" in result.err
    assert "hasrun.register" in result.err


def test_a_registered_type_counts_by_its_description(user):
    source = """
        import socket
        class Table:
            def __init__(self, name): self.name, self.link = name, socket.socket()
        hasrun.register(Table, lambda table: table.name)
        @hasrun.cache
        def f(table): print("ran"); return table.name
        print(*(f(Table(name)) for name in "aba"))
    """
    assert script(user, source).seen == (2, "a b a")


def test_a_method_is_keyed_on_its_object(user):
    source = """
        import logging, threading
        class C:
            def __init__(self, n): self.n, self.log, self.lock = n, logging.root, threading.Lock()
            @hasrun.cache
            def m(self, x): print("ran"); return self.n + x
        print(C(1).m(1), C(2).m(1), C(1).m(1), C.m.has(C(2), 1))
    """
    assert script(user, source).seen == (2, "2 3 2 True")
