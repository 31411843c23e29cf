"""Canonical JSON, disk_cache and artifacts."""

import os
from pathlib import Path

import pytest

from tests.support import python


def test_generated_configs_have_the_same_json_as_in_marin(user, interpreter):
    program = str(Path(__file__).with_name("compare_json.py"))
    seed = os.environ.get("HASRUN_TEST_SEED", "1")
    encoded, refused = map(
        int, python.run(user, program, seed, interpreter=interpreter).out.split()
    )
    assert encoded > 2000
    assert refused > 200


def test_configs_that_collide_in_marin_are_kept_apart(user, script):
    source = """
        from hasrun.marin import *
        f = disk_cache(lambda config: config["seed"])
        for config in ({"seed": 118376}, {"seed": 129849}):
            print(fingerprint_hash(canonical_json(config)), f(config))
    """
    assert script(user, source).out == "98ef6cd1 118376\n98ef6cd1 129849"


def test_a_field_may_be_left_out_at_its_default(user, script):
    source = """
        from dataclasses import dataclass, field
        from hasrun.marin import canonical_json
        @dataclass
        class C: n: int = field(default=1, metadata={"fingerprint_omit_default": True})
        print(canonical_json([C(), C(2)]))
    """
    assert script(user, source).out == '[{}, {"n": 2}]'


@pytest.mark.parametrize("place", [None, "kept", "memory://bucket/kept"])
def test_disk_cache_keys_on_arguments_and_code_wherever_it_writes(user, teammate, script, place):
    source = f"""
        import fsspec
        from hasrun.marin import disk_cache
        PLACE = {place or ""!r}
        def save(result, directory):
            with fsspec.open(f"{{directory}}/deep/n.txt", "w") as file: file.write(str(result))
        def load(directory):
            assert PLACE in directory
            with fsspec.open(f"{{directory}}/deep/n.txt", "r") as file: return int(file.read())
        @disk_cache(output_path={place!r}, save_fn=save, load_fn=load, ignore="PLACE")
        def f(x): print("ran"); return x + 10
        print(f(1), f(2), f(x=1), disk_cache(abs, output_path={place!r})(-1))
    """
    first = script(user, source)
    assert (first.seen, first.err) == ((2, "11 12 11 1"), "")
    assert script(teammate, source).seen == (0, "11 12 11 1")
    assert script(user, source.replace("10", "20")).seen == (2, "21 22 21 1")


def test_disk_cache_notices_a_changed_object_that_it_is_told_of(user, script):
    source = """
        import fsspec
        from hasrun.marin import disk_cache
        @disk_cache
        def f(url): print("ran"); return fsspec.open(url + "/a").open().read()
        for content in (b"1", None, b"2"):
            if content: fsspec.filesystem("memory").pipe("/data/a", content)
            print(f("memory://data"))
    """
    assert script(user, source).seen == (2, "b'1'\nb'1'\nb'2'")


ARTIFACT = """
    from hasrun.marin import artifact
    def build(config): print("ran"); return config["model"]["size"] * {factor}
    print(artifact("vocab@{version}", build, {{"model": {{"size": {size}, "kind": "bpe"}}}}))
"""


def test_an_artifact_that_drifts_is_an_error_that_shows_how(user, teammate, script):
    def build(person, *, version="2027.01.02", size=8, factor=2, status=0):
        return script(
            person, ARTIFACT.format(version=version, size=size, factor=factor), status=status
        )

    assert build(user).seen == (1, "16")
    assert build(teammate).seen == (0, "16")
    for change, shown in (({"size": 9}, "model.size: 8 -> 9"), ({"factor": 3}, "'build' changed")):
        drifted = build(teammate, **change, status=1)
        assert not drifted.ran
        assert "FingerprintMismatchError: vocab@2027.01.02" in drifted.err
        assert shown in drifted.err
    assert build(user, version="2027.01.03", size=9).seen == (1, "18")
    assert [build(user, version="dev", size=size).seen for size in (1, 8)] == [(1, "2"), (0, "16")]
    load = "from hasrun.marin import load_artifact; print(load_artifact('vocab@2027.01.02'))"
    assert script(teammate, load).out == "16"
