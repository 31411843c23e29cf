"""Cached functions in workers, threads and coroutines, and when things fail."""

import re
import sys

import pytest

from scripts.project import ROOT
from tests.support.link import Link
from tests.support.python import PACKAGE, run, script, write

SQUARE = """
@hasrun.cache
def f(x, add=0):
    print("ran", x)
    return x * x + add
"""


def test_a_first_hit_needs_no_server(team):
    alone = team.user(server="")
    assert script(alone, SQUARE + "print(f(3))").seen == (1, "9")
    assert run(alone).seen == (0, "9")


def test_the_manuals_first_example_does_what_it_says(user):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    user.write("README.md", "a cache")
    out = script(user, example).out
    assert out.startswith("counting\n2\n2\nmiss")
    assert "the parameter 'least' was '1' and is '4'" in out


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_sixteen_workers_with_one_key_compute_once(user, method):
    source = f"""
        import multiprocessing, os, time
        class Box:
            def __init__(self, n): self.n = n
        @hasrun.cache
        def f(x):
            os.write(1, b"ran\\n"); time.sleep(0.5)
            return Box(x)
        def work(start):
            start.wait()
            assert f(7).n == 7
        if __name__ == "__main__":
            f.has(7)
            context = multiprocessing.get_context("{method}")
            start = context.Barrier(16)
            workers = [context.Process(target=work, args=[start]) for _ in range(16)]
            [worker.start() for worker in workers]
            [worker.join() for worker in workers]
            print({{worker.exitcode for worker in workers}}, f(7).n)
    """
    assert script(user, source).seen == (1, "{0} 7")


def test_joblibs_workers_share_hits_with_their_parent(user):
    source = "import joblib\n" + SQUARE
    source += "print(joblib.Parallel(2)(joblib.delayed(f)(x) for x in (2, 3)), f.has(2), f.has(3))"
    assert script(user, source).out == "[4, 9] True True"


def test_threads_overlap_and_compute_each_key_once(user):
    source = """
        import os, threading
        from concurrent.futures import ThreadPoolExecutor
        all_running = threading.Barrier(4)
        @hasrun.cache(ignore="all_running")
        def f(x): os.write(1, b"ran\\n"); all_running.wait(); return x
        print(sum(ThreadPoolExecutor(40).map(f, [0, 1, 2, 3] * 10)))
    """
    assert script(user, source).seen == (4, "60")


def test_coroutines_are_cached_and_observed_apart(user):
    source = """
        import asyncio
        @hasrun.cache
        async def f(name):
            print("ran", name)
            await asyncio.sleep(0.05)
            return open(name + ".txt").read()
        async def main():
            print(set(await asyncio.gather(*map(f, "ab" * 25))) == set(await f.map("ab")))
        asyncio.run(main())
    """
    user.write("a.txt", "1")
    user.write("b.txt", "2")
    assert script(user, source).seen == (2, "True")
    user.write("b.txt", "3")
    assert run(user).ran == ["b"]


def test_a_cancelled_coroutine_frees_its_lease(user):
    source = """
        import asyncio
        @hasrun.cache(ignore="pause")
        async def f(pause): await asyncio.sleep(pause); return "done"
        async def main():
            tasks = [asyncio.create_task(f(100)) for _ in range(3)]
            await asyncio.sleep(0.3)
            [task.cancel() for task in tasks]
            print(await f(0))
        asyncio.run(main())
    """
    assert script(user, source).out == "done"


def test_an_exception_isnt_stored_and_frees_the_lease(user):
    source = """
        @hasrun.cache(ignore="error")
        def f(error):
            print("ran")
            if error: raise error
        for error in (KeyError, KeyboardInterrupt, None, None):
            try: print(f(error))
            except BaseException as caught: print(type(caught).__name__)
    """
    assert script(user, source).seen == (3, "KeyError\nKeyboardInterrupt\nNone\nNone")


def test_recursion_shares_its_results(user):
    source = """
        @hasrun.cache
        def fib(n): print("ran"); return n if n < 2 else fib(n - 1) + fib(n - 2)
        print(fib(20))
    """
    assert script(user, source).seen == (21, "6765")
    assert run(user).seen == (0, "6765")


def test_map_computes_only_what_is_missing(user, teammate):
    script(user, SQUARE + "f(1, 1); f(3, add=1)")
    result = script(teammate, SQUARE + "print(f.map([1, 2, 3, 2], add=1), f.map([]))")
    assert (result.ran, result.out) == (["2"], "[2, 5, 10, 5] []")


def test_map_checks_what_each_call_read(user, teammate):
    source = """
        @hasrun.cache
        def f(n): print("ran", n); return open(f"{n % 2}.txt").read()
        print(*f.map(range(4)))
    """
    for person, texts in ((user, "ab"), (teammate, "ac")):
        for number, text in enumerate(texts):
            person.write(f"{number}.txt", text)
    assert script(user, source).seen == (4, "a b a b")
    result = script(teammate, source)
    assert (result.ran, result.out) == (["1", "3"], "a c a c")


def test_refresh_replaces_the_result_for_everyone(user, teammate):
    source = "import os\n@hasrun.cache\ndef f(): return os.urandom(8).hex()\n"
    old = script(user, source + "print(f())").out
    new = script(teammate, source + "print(f.refresh())").out
    assert old != new == run(user).out


def test_explain_names_what_changed_and_runs_nothing(user):
    source = """
        def helper(): return {}
        @hasrun.cache
        def f(rate): print("ran"); return helper()
    """
    script(user, source.format(1) + "    f(0.1)")
    result = script(
        user, source.format(1) + "    print(f.explain(0.1), f.has(0.2), f.explain(0.2))"
    )
    assert result.out.startswith("hit False miss")
    assert "'rate' was '0.1' and is '0.2'" in result.out
    assert not result.ran
    assert "'helper' changed" in script(user, source.format(2) + "    print(f.explain(0.1))").out


def test_a_serializer_replaces_pickle_and_a_miss_gives_what_a_hit_does(user):
    source = """
        import json
        def g(): print("ran"); return (1, 2)
        as_json, pickled = hasrun.cache(g, serializer=json), hasrun.cache(g)
        print(as_json(), as_json(), pickled())
    """
    assert script(user, source).seen == (2, "[1, 2] [1, 2] (1, 2)")


@pytest.mark.parametrize("count", [10, 100_000, 5_000_000])
def test_arrays_come_back_equal_and_private(user, count):
    source = f"""
        import numpy as np
        @hasrun.cache
        def f(n): print("ran"); return np.arange(n, dtype=float), np.ones((3, 9999), "u1", "F")
        made, first, second = (f({count}) for _ in range(3))
        first[0][:] = 0
        print(all(map(np.array_equal, made, second)), second[0].flags.aligned)
    """
    assert script(user, source).seen == (1, "True True")


def test_a_damaged_result_is_computed_again_and_repaired(team, user):
    source = "@hasrun.cache\ndef f(): print('ran'); return bytes(3_000_000)\nprint(len(f()))"
    script(user, source)
    (blob,) = team.daemon.directory.glob("blobs/*/*")
    blob.chmod(0o600)
    blob.write_bytes(b"x" * blob.stat().st_size)
    assert run(user).seen == (1, "3000000")
    assert run(user).seen == (0, "3000000")


def test_functions_run_with_one_warning_while_the_server_is_down(team, user):
    team.daemon.stop()
    result = script(user, SQUARE + "print(sum(map(f, range(200))), f.map([2]))")
    assert result.seen == (201, "2646700 [4]")
    assert result.err.count("CacheWarning") == 1


def test_a_killed_agent_is_replaced(user):
    source = """
import os, signal
f(2)
(agent,) = open(f"/proc/self/task/{os.getpid()}/children").read().split()
os.kill(int(agent), signal.SIGKILL)
print(f(2), f(2), f(2))
"""
    assert script(user, SQUARE + source).seen == (2, "4 4 4")


def test_a_mistake_in_the_settings_is_an_error(user):
    user.write("hasrun.toml", "nonsense = 1")
    assert "nonsense" in script(user, SQUARE + "f(1)", status=1).err


def test_under_hasrun_run_the_whole_command_is_the_step(user):
    write(user, "main.py", "import hasrun" + SQUARE + "print(f(3))")
    command = ["--", sys.executable, "-B", "main.py"]
    outcomes = [user.run(*command, env={"PYTHONPATH": str(PACKAGE)}).outcome for _ in range(2)]
    assert outcomes == ["stored", "hit"]


def test_the_plain_client_stores_finds_restores_and_names(user, teammate):
    user.write("model/weights", "123")
    store = """
        with hasrun.Client() as client:
            recipe = [("function", "", "train"), ("parameter", "seed", b"\\xff")]
            assert client.lookup(recipe) is None
            entry = client.store(recipe, files={"model": "model"}, values={"loss": b"0.5"})
            assert entry.outputs["model"] == client.hash(["model"])[0]
            assert client.store(recipe, values={"loss": b"9"}) == entry
            client.set_refs([hasrun.Ref("model@1", entry.fingerprint)])
    """
    load = """
        client = hasrun.Client()
        ref, unknown = client.get_refs(["model@1", "model@2"])
        entry = client.lookup(ref.fingerprint)
        client.restore(entry.outputs["model"], "copy")
        client.restore(entry, "all")
        print(client.read(entry.outputs["loss"]), entry.user, unknown, len(client.list_refs("mo")))
        print(client.delete_refs(["model@1"]), hasrun.Client(namespace="x").lookup(ref.fingerprint))
    """
    script(user, store)
    assert script(teammate, load).out == f"b'0.5' {user.env['USER']} None 1\n[True] None"
    assert teammate.read("copy/weights") + teammate.read("all/loss") == "1230.5"


def test_a_scikit_learn_pipeline_uses_the_teams_cache(user, teammate):
    source = """
        import numpy as np
        from sklearn.base import BaseEstimator, TransformerMixin, clone
        from sklearn.decomposition import PCA
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        class Shift(TransformerMixin, BaseEstimator):
            def fit(self, X, y=None): print("ran"); self.by_ = X.mean(); return self
            def transform(self, X): return X - self.by_ * {}
        X = np.random.default_rng(0).normal(size=(50, 4))
        for alpha in (1, 2):
            pipeline = clone(make_pipeline(Shift(), PCA(2), Ridge(alpha), memory=hasrun.Memory()))
            print(round(pipeline.fit(X, X[:, 0]).score(X, X[:, 0]), 6))
    """
    first = script(user, source.format(1))
    assert (len(first.ran), first.err, len(user.entries())) == (1, "", 2)
    assert script(teammate, source.format(1)).seen == (0, first.out)
    assert len(script(teammate, source.format(2)).ran) == 1


def test_memory_has_joblibs_methods(user):
    source = """
        memory = hasrun.Memory("somewhere", verbose=0)
        @memory.cache(ignore=["log"])
        def f(x, log=None): print("ran"); return x
        print(f.check_call_in_cache(1), f.call_and_shelve(1).get(), f(1, 2), f.call(1)[0])
        print(memory.eval(abs, -1), hasrun.Memory(None).cache(f.func)(1))
    """
    assert script(user, source).seen == (3, "False 1 1 1\n1 1")


def test_map_finds_calls_that_each_read_another_file_together(team, user):
    source = """
    @hasrun.cache
    def f(number):
        print("ran")
        return open(f"sample{number}").read()
    print(*f.map(range(20)))
    """
    with Link(team.daemon) as link:
        far = team.user(server=link.address)
        for person in (user, far):
            for number in range(20):
                person.write(f"sample{number}", str(number))
        far.write("sample7", "other")
        first = script(user, source)
        assert script(far, source).seen == (1, first.out.replace(" 7 ", " other "))
        assert link.take_calls() < 20
        assert not run(far).ran
        assert link.take_calls() == 1
