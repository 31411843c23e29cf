"""The cache never stops a pipeline, and takes nothing with it when it goes."""

import pytest

pytestmark = pytest.mark.slow

CHAIN = """
    tar_target(a, c(1, 2)),
    tar_target(b, a * 10, pattern = map(a)),
    tar_target(total, sum(b))
"""
EVERYTHING = ["a", "b", "b", "total"]


def evict_all(project):
    assert project.user.hasrun("admin", "evict", "--all").status == 0


def test_an_evicted_result_runs_again_only_where_it_is_not_held(ann, bob):
    ann.define(CHAIN).make()
    bob.define(CHAIN).make()
    assert bob.read("a") == "1 2"
    evict_all(ann)
    assert ann.make() == []
    assert ann.read("total") == "30"
    assert bob.make() == ["b", "b", "total"]
    assert bob.read("total") == "30"


def test_with_the_cache_down_the_pipeline_runs_with_one_warning(team, ann, bob):
    ann.define(CHAIN).make()
    bob.define(CHAIN).make()
    team.daemon.kill()
    assert "Run tar_make()" in bob.attempt("tar_read(total)").err
    assert bob.make() == EVERYTHING
    assert bob.messages.count("hasrun:") == 1
    assert bob.read("total") == "30"


def test_values_that_are_lost_after_their_targets_were_skipped_are_rebuilt(team, ann, bob):
    ann.define(CHAIN).make()
    # Only `total` is fetched for the target that ends the daemon.
    late = """,
        tar_target(outage, {total; tools::pskill(pid, tools::SIGKILL)}),
        tar_target(late, {outage; sum(b) + 1})
    """
    bob.define(CHAIN + late, f"pid <- {team.daemon.process.pid}")
    assert bob.make() == ["late", "outage"]
    assert "building a after all" in bob.messages
    assert bob.read("late") == "31"


def test_without_the_program_the_pipeline_runs_with_one_warning(ann, r):
    assert ann.define(CHAIN).make(env={"PATH": f"{r}:/usr/bin:/bin"}) == EVERYTHING
    assert ann.messages.count("isn't on PATH") == 1


def test_closing_all_connections_does_not_lose_the_cache(ann, bob):
    ann.define(CHAIN).make()
    bob.define(CHAIN).make()
    assert bob.r("cat(tar_read(a), ''); closeAllConnections(); cat(tar_read(total))") == "1 2 30"


def test_a_later_pipeline_in_the_session_is_left_alone(ann):
    ann.define("tar_target(a, 1)").user.write("plain.R", "list(targets::tar_target(b, 2))\n")
    ann.make("tar_make(callr_function = NULL); tar_make(script = 'plain.R', callr_function = NULL)")
    assert [entry["label"] for entry in ann.user.entries()] == ["a"]
