"""Graphs run by Marin's own StepRunner."""

import json
import textwrap

import pytest

START = """
import fsspec, json, os
from fray.types import ResourceConfig
from hasrun.marin import cached
from marin.execution.artifact import Artifact, read_record
from marin.execution.lazy import OUT, ArtifactStep, apply
from marin.execution.remote import remote
from marin.execution.step_runner import StepRunner
from marin.execution.step_spec import StepSpec

def read(path):
    with fsspec.open(path, "r") as file: return file.read()
def write(path, text):
    with fsspec.open(path, "w") as file: file.write(text)
def ran(name): os.write(1, f"ran {name}\\n".encode())
def words(out):
    ran("words"); write(f"{out}/shards/0", "a b" + " c")
def count(source, out):
    ran("count"); n = len(read(f"{source}/shards/0").split()); write(f"{out}/n", str(n))
    return {"n": n, "file": f"{out}/n"}
"""

SPECS = """
first = StepSpec(name="words", fn=lambda out: words(out))
fn = WRAP(lambda out: count(first.output_path, out))
last = StepSpec(name="count", deps=[first], hash_attrs={"k": 1}, fn=fn)
StepRunner().run(cached(last))
record = read_record(last.output_path)
assert record.output_path == last.output_path and record.dep_paths == [first.output_path]
file = record.result["file"]
print(record.result["n"], read(file), file == last.output_path + "/n")
"""

LAZY = """
first = apply("words", words, version="2027.01.02", out=OUT)
last = apply("count", count, version="2027.01.02", source=first, out=OUT)
StepRunner().run(cached([last]))
record = read_record(last.path())
assert record.config["source"] == first.path() and record.fingerprint == last.fingerprint()
words_made = read(first.path() + "/shards/0").split()
print(len(words_made), read(last.path() + "/n"), record.output_path == last.path())
"""

GRAPHS = {
    "specs": SPECS.replace("WRAP", ""),
    "remote": SPECS.replace("WRAP", "remote"),
    "artifacts": LAZY,
}


@pytest.fixture
def launch(script):
    def launch(user, graph, *edits, prefix="", **options):
        source = START + textwrap.dedent(graph)
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        env = {"MARIN_PREFIX": prefix or str(user.home / "store")}
        return script(user, source, env=env, **options)

    return launch


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("prefix", ["", "memory://"], ids=["local", "fsspec"])
def test_a_graph_is_restored_under_another_prefix_without_running(
    user, teammate, launch, graph, prefix
):
    first = launch(user, GRAPHS[graph], prefix=prefix and prefix + "one")
    assert "CacheWarning" not in first.err
    assert (first.ran, first.out) == (["words", "count"], "3 3 True")
    assert launch(teammate, GRAPHS[graph], prefix=prefix and prefix + "two").seen == (0, "3 3 True")


@pytest.mark.parametrize("graph", ["specs", "artifacts"])
def test_an_edit_runs_again_in_place_and_stops_where_the_bytes_are_the_same(user, launch, graph):
    graph = GRAPHS[graph]
    launch(user, graph)
    assert launch(user, graph, ('"a b" + " c"', '" ".join("abc")')).ran == ["words"]
    changed = launch(user, graph, ('" c"', '" c d"'))
    assert (changed.ran, changed.out.split()[1]) == (["words", "count"], "4")
    assert launch(user, graph).seen == (0, "3 3 True")


def test_a_changed_config_under_the_same_version_is_an_error_for_the_whole_team(
    user, teammate, launch
):
    graph = """
        def seeded(out, seed): ran("seeded")
        StepRunner().run(cached(apply("s", seeded, version="2027.01.02", out=OUT, seed=1)))
    """
    launch(user, graph)
    drifted = launch(teammate, graph, ("seed=1", "seed=2"), status=1)
    assert not drifted.ran
    assert "FingerprintMismatchError" in drifted.err
    assert "seed: 1 -> 2" in drifted.err


def test_data_that_names_its_place_isnt_served_elsewhere(user, teammate, launch):
    graph = """
        def listing(out): ran("listing"); write(f"{out}/index", json.dumps(out))
        step = StepSpec(name="index", fn=listing)
        StepRunner().run(cached(step))
        print(read(step.output_path + "/index"))
    """
    launch(user, graph)
    for runs in (1, 0):
        result = launch(teammate, graph)
        assert len(result.ran) == runs
        assert json.loads(result.out).startswith(str(teammate.home))


def test_a_file_read_under_the_prefix_without_being_declared_counts(user, teammate, launch):
    graph = """
        from rigging.filesystem.cluster_config import marin_prefix
        def copy(out): write(f"{out}/copy", read(marin_prefix() + "/raw"))
        step = StepSpec(name="copy", fn=copy)
        StepRunner().run(cached(step))
        print(read(step.output_path + "/copy"))
    """
    for person, text in ((user, "1"), (teammate, "2"), (teammate, "3")):
        person.write(person.home / "store/raw", text)
        assert launch(person, graph).out == text


def test_what_marin_built_alone_is_neither_rebuilt_nor_published(user, launch):
    launch(user, GRAPHS["specs"], ("cached(last)", "[last]"))
    result = launch(user, GRAPHS["specs"])
    assert result.seen == (0, "3 3 True")
    assert "built without hasrun" in result.err
    assert user.entries() == []


def test_a_failed_steps_leftovers_stay_for_it_to_resume_and_arent_published(user, launch):
    graph = """
        def train(out):
            if not os.path.exists(f"{out}/checkpoint"): write(f"{out}/checkpoint", ""); 1 / 0
            ran("resumed")
        StepRunner().run(cached(StepSpec(name="train", fn=train)))
    """
    launch(user, graph, status=1)
    assert launch(user, graph).ran == ["resumed"]
    assert launch(user, graph).ran == []
    assert user.entries() == []
