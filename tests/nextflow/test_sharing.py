"""Results cross launches, users and pipelines."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.nextflow import launch, nextflow

SIZE = 3_000_000
PIPELINE = f"""
process proc_a {{
    tag "$sample.baseName"
    input: path sample
    output: path "${{sample.baseName}}.big"
    script: "(cat $sample; echo one; head -c {SIZE} /dev/zero) > ${{sample.baseName}}.big"
}}
process proc_b {{
    tag "$big.baseName"
    publishDir 'results', mode: 'copy'
    input: path big
    output: path '*.txt'
    script: "head -n 2 $big > ${{big.baseName}}.txt"
}}
workflow {{ channel.fromPath('samples/*') | proc_a | proc_b }}
"""
A = {"proc_a (x)", "proc_a (y)"}
B = {"proc_b (x)", "proc_b (y)"}


def with_samples(user):
    for name in "xy":
        user.write(f"samples/{name}.in", f"{name}\n")
    return user


def published(user):
    return {path.name: path.read_text() for path in (user / "results").iterdir()}


def test_a_fresh_launch_elsewhere_runs_no_task(user, teammate):
    first = launch(with_samples(user), PIPELINE)
    assert first.ran == A | B
    assert "hasrun: 0 restored, 4 stored, 0 not stored" in first.out

    second = launch(with_samples(teammate), PIPELINE)
    assert (second.ran, second.cached) == (set(), A | B)
    assert "Submitted process" not in second.out
    assert first.warnings == second.warnings == []
    assert published(teammate) == published(user) == {"x.txt": "x\none\n", "y.txt": "y\none\n"}


@pytest.mark.slow
def test_only_other_bytes_rerun_the_next_process(user):
    launch(with_samples(user), PIPELINE)

    same = launch(user, PIPELINE.replace("echo one", "echo 'one'"))
    assert (same.ran, same.cached) == (A, B)
    # Once, as proc_a's outputs, and not again as proc_b's inputs.
    assert 2 * SIZE <= same.bytes_hashed < 3 * SIZE

    assert launch(user, PIPELINE.replace("echo one", "echo two")).ran == A | B
    assert published(user)["x.txt"] == "x\ntwo\n"

    # Nextflow on its own leaves the published files of a cached task as they are.
    back = launch(user, PIPELINE)
    assert back.cached == A | B
    assert published(user)["x.txt"] == "x\none\n"
    assert back.bytes_hashed < SIZE


@pytest.mark.slow
def test_nextflows_own_commands_know_restored_tasks(user, teammate):
    launch(with_samples(user), PIPELINE)
    renamed = PIPELINE.replace("proc_a", "grow").replace("proc_b", "cut")
    hit = launch(with_samples(teammate), renamed, "-w", str(teammate.root / "scratch"))
    assert hit.cached == {"grow (x)", "grow (y)", "cut (x)", "cut (y)"}

    resumed = launch(teammate, renamed, "-w", str(teammate.root / "scratch"), "-resume")
    assert resumed.cached == hit.cached
    assert "hasrun: 0 restored" in resumed.out
    assert nextflow(teammate, "log", "last", "-f", "status").split() == ["CACHED"] * 4

    refreshed = launch(teammate, renamed, config="hasrun.refresh = 'cu.'\ncleanup = true")
    assert refreshed.ran == {"cut (x)", "cut (y)"}
    assert "2 restored, 2 stored" in refreshed.out
    assert not list((teammate / "work").glob("*/*/*.big"))


@pytest.mark.slow
def test_a_cache_that_is_damaged_down_or_absent_stops_nothing(team, user, teammate):
    launch(with_samples(user), PIPELINE)
    expected = published(user)

    blobs = [path for path in team.root.glob("store*/blobs/*/*") if path.stat().st_size > SIZE]
    assert len(blobs) == 2
    for blob in blobs:
        blob.chmod(0o600)
        with blob.open("r+b") as file:
            file.write(b"damage")
    damaged = launch(with_samples(teammate), PIPELINE)
    assert damaged.ran == A
    assert "2 restored, 2 stored" in damaged.out
    assert published(teammate) == expected

    team.daemon.kill()
    for env in {}, {"PATH": "/usr/bin:/bin"}:
        shutil.rmtree(teammate / "results")
        alone = launch(teammate, PIPELINE, env=env)
        assert alone.ran == A | B
        assert len(alone.warnings) == 1
        assert published(teammate) == expected


@pytest.mark.slow
def test_a_launch_waits_for_a_task_that_a_teammate_is_running(user, teammate):
    # Only the first user's task is held, until the second is waiting for it.
    script = """
    process held {
        output: stdout
        script: 'touch ../../started; until test -e ../../go; do sleep 0.2; done; echo done'
    }
    workflow { held().view() }
    """
    config = "hasrun.wait = '5m'"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(launch, user, script)
        wait_for(lambda: first.done() or (user / "work/started").exists())
        second = pool.submit(launch, teammate, script, config=config)
        log = teammate / ".nextflow.log"
        try:
            wait_for(lambda: second.done() or (log.exists() and "looking up" in log.read_text()))
        finally:
            for person in user, teammate:
                person.write("work/go", "")
    assert first.result().ran == second.result().cached == {"held"}
    assert "done" in second.result().out


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.slow
def test_a_result_that_names_a_work_directory_outside_is_not_lent(user):
    pipeline = "process where { output: path 'out'\nscript: 'pwd > out' }\nworkflow { where() }"
    result = launch(user, pipeline, "-w", str(user.root / "scratch"))
    assert "0 stored, 1 not stored" in result.out
    assert "spells out" in result.out
