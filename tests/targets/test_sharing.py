"""Nothing is built twice: not across variants, users or workers."""

import json

import pytest

SIMULATION = """
    tar_target(people, seq_len(n)),
    tar_target(noise, runif(5000)),
    tar_target(total, add_up(people) + 0 * sum(noise))
"""
HELPER = "add_up <- function(x) sum(x)\n"
BRANCHES = """
    tar_target(size, sizes),
    tar_target(paths, seq_len(size), pattern = map(size), iteration = "list"),
    tar_target(sums, sum(paths), pattern = map(paths))
"""
CREW = "tar_option_set(controller = crew::crew_controller_local(workers = 2, host = '127.0.0.1'))\n"


def test_a_teammate_with_an_empty_store_skips_everything(ann, bob):
    for project in (ann, bob):
        project.define(SIMULATION, HELPER + "n <- 100")
    assert ann.make("tar_make()") == ["noise", "people", "total"]
    assert bob.make("tar_make()") == []
    assert bob.read("total") == "5050"


@pytest.mark.slow
def test_going_back_to_a_variant_downloads_nothing_until_a_value_is_read(ann):
    def downloaded():
        return json.loads(ann.user.hasrun("stats", "--json").stdout)["bytes_downloaded"]

    targets = "tar_target(draws, runif(n * 1000)), tar_target(count, length(draws))"
    assert ann.define(targets, "n <- 100").make() == ["count", "draws"]
    assert ann.define(targets, "n <- 200").make() == ["count", "draws"]
    assert ann.define(targets, "n <- 100").make() == []
    assert not list((ann.user / "_targets/objects").iterdir())
    assert downloaded() < 10_000
    assert ann.r("cat(tar_outdated(callr_function = NULL))") == ""
    assert ann.r("cat(length(tar_read(draws)))") == "100000"
    once = downloaded()
    assert once > 400_000
    assert ann.r("cat(length(tar_read(draws)))") == "100000"
    assert downloaded() == once


@pytest.mark.slow
def test_a_new_mix_of_known_switches_builds_only_what_combines_them(ann):
    targets = """
        tar_target(births, toupper(fertility)),
        tar_target(rules, tolower(reform)),
        tar_target(balance, paste(births, rules))
    """
    ann.define(targets, "fertility <- 'low'; reform <- 'E'").make()
    ann.define(targets, "fertility <- 'high'; reform <- 'D'").make()
    assert ann.define(targets, "fertility <- 'low'; reform <- 'D'").make() == ["balance"]
    assert ann.read("balance") == "LOW d"


@pytest.mark.slow
def test_branches_that_ran_apart_are_skipped_together(ann, bob):
    ann.define(BRANCHES, "sizes <- 100").make()
    ann.define(BRANCHES, "sizes <- 200").make()
    assert bob.define(BRANCHES, "sizes <- c(100, 200)").make() == ["size"]
    assert bob.read("sums") == "5050 20100"


@pytest.mark.slow
def test_crew_workers_store_results_and_use_restored_ones(ann, bob):
    setup = CREW + "sizes <- c(10, 20, 30)"
    assert len(ann.define(BRANCHES, setup).make("tar_make()")) == 7
    assert bob.define(BRANCHES, setup).make("tar_make()") == []
    more = (
        BRANCHES + ", tar_target(twice, 2 * sums, pattern = map(sums)), tar_target(all, sum(sums))"
    )
    assert bob.define(more, setup).make("tar_make()") == ["all", "twice", "twice", "twice"]
    assert bob.r("cat(tar_read(all), tar_read(twice), lengths(tar_read(paths)))") == (
        "730 110 420 930 10 20 30"
    )


@pytest.mark.slow
def test_a_restored_stem_can_be_branched_over_for_the_first_time(ann, bob):
    ann.define("tar_target(x, c(1, 2))").make()
    bob.define("tar_target(x, c(1, 2)), tar_target(y, x * 10, pattern = map(x))")
    assert bob.make() == ["y", "y"]
    assert bob.read("y") == "10 20"


@pytest.mark.slow
def test_a_shortcut_run_reads_restored_values(ann, bob):
    ann.define(BRANCHES, "sizes <- c(10, 20)").make()
    bob.define(BRANCHES, "sizes <- c(10, 20)").make()
    bob.define(BRANCHES + ", tar_target(all, sum(sums, size))", "sizes <- c(10, 20)")
    assert bob.make("tar_make(all, shortcut = TRUE, callr_function = NULL)") == ["all"]
    assert bob.read("all") == "295"


@pytest.mark.slow
def test_an_edited_command_with_an_unchanged_value_runs_alone(ann, bob):
    ann.define(SIMULATION, HELPER + "n <- 100").make()
    edited = SIMULATION.replace("seq_len(n)", "identity(seq_len(n))")
    assert bob.define(edited, HELPER + "n <- 100").make() == ["people"]


@pytest.mark.slow
def test_refresh_replaces_a_result_for_everyone(ann, bob):
    targets = "tar_target(now, format(Sys.time(), '%s%OS6')), tar_target(copy, now)"
    ann.define(targets).make()
    bob.define(targets).make()
    first = bob.read("copy")
    assert ann.make("hasrun::tar_hasrun_refresh('now')") == ["copy", "now"]
    assert bob.make() == []
    assert bob.read("copy") == ann.read("copy") != first
    assert "no target named nwo" in ann.attempt("hasrun::tar_hasrun_refresh('nwo')").err


@pytest.mark.slow
def test_explain_names_what_changed_and_changes_nothing(ann, bob):
    targets = f"{SIMULATION}, tar_target(last, total), {BRANCHES}"
    ann.define(targets, HELPER + "n <- 100; sizes <- 1:2").make()
    bob.define(targets, "add_up <- function(x) sum(x) + 1\nn <- 100; sizes <- 1:2")
    verdicts = bob.explain()
    outcome, reason = verdicts.pop("total")
    assert outcome == "run"
    assert reason.endswith(": the global 'add_up' changed")
    assert verdicts.pop("last") == ("unknown", "it depends on the result of total")
    assert [outcome for outcome, _ in verdicts.values()] == ["hit"] * 7
    assert not (bob.user / "_targets").exists()
    assert {outcome for outcome, _ in ann.explain().values()} == {"current"}
