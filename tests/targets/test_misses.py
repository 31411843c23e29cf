"""A hit is what building would have given."""

import pytest

from tests.support.targets import install_package

pytestmark = pytest.mark.slow

# A target's command, and its globals for one user and for the next.
CHANGES = {
    "helper": ("f1()", "f1 <- function() g1(); g1 <- function() 1", "g1 <- function() 2"),
    "split_text": ("length(v2)", "v2 <- c('a', 'b')", "v2 <- 'a b'"),
    "closure": ("f3()", "mk <- function(n) function() n; f3 <- mk(1)", "f3 <- mk(2)"),
    "last_digit": ("f4()", "f4 <- function() 0.3", "f4 <- function() 0.30000000000000004"),
    "read_then_set": ("{v5 <- v5 + 1; v5}", "v5 <- 1", "v5 <- 2"),
    "by_name": ("do.call('f6', list())", "f6 <- function() 1", "f6 <- function() 2"),
    "in_a_list": ("v7$f()", "v7 <- list(f = function() w7); w7 <- 1", "w7 <- 2"),
    "in_an_environment": ("v8$x", "v8 <- new.env(); v8$x <- 1", "v8$x <- 2"),
    "method": (
        "summary(structure(1, class = 'pay'))",
        "summary.pay <- function(object, ...) 1",
        "summary.pay <- function(object, ...) 2",
    ),
    "formula": ("model.frame(v10)[[1]]", "v10 <- ~w10; w10 <- 1", "w10 <- 2"),
    "default": ("f11()", "f11 <- function(a = v11, b) a[]; v11 <- 1", "v11 <- 2"),
    "variable": ("Sys.getenv('RATE')", "Sys.setenv(RATE = '1')", "Sys.setenv(RATE = '2')"),
    "named_file": ("readLines('a.txt')", "writeLines('1', 'a.txt')", "writeLines('2', 'a.txt')"),
    "named_directory": (
        "list.files('d')",
        "dir.create('d', FALSE); file.create('d/1')",
        "file.create('d/2')",
    ),
}


def test_each_kind_of_change_to_what_a_command_reaches_is_a_miss(ann, bob):
    targets = ",".join(f"tar_target({name}, {case[0]})" for name, case in CHANGES.items())
    before, changes = ("\n".join(case[i] for case in CHANGES.values()) for i in (1, 2))
    assert ann.define(targets, before).make() == sorted(CHANGES)
    assert bob.define(targets, f"# A comment.\n{before}").make() == []
    assert bob.define(targets, f"{before}\n{changes}").make() == sorted(CHANGES)


def test_a_new_seed_runs_again(ann, bob):
    targets = "tar_target(x, 1), tar_target(y, runif(1), pattern = map(x))"
    ann.define(targets).make()
    assert bob.define(targets, "tar_option_set(seed = 7)").make() == ["x", "y"]


def test_an_upgraded_package_runs_again_even_where_targets_would_skip(ann, r):
    def install(version, origin):
        ann.user.write("rates/NAMESPACE", "export(rate)\n")
        ann.user.write("rates/R/rate.R", f"rate <- function() '{version}{len(origin)}'\n")
        about = f"Package: rates\nVersion: {version}\n{origin}"
        install_package(r, ann.user.write("rates/DESCRIPTION", about).parent, ann.library)

    ann.define("tar_target(x, rates::rate()), tar_target(other, 1)")
    install("1.0", "Repository: CRAN\n")
    assert ann.make() == ["other", "x"]
    install("1.1", "Repository: CRAN\n")
    assert ann.make() == ["x"]
    install("1.1", "")
    assert ann.make() == ["x"]
    install("1.1", "Title: Edited\n")
    assert ann.make() == ["x"]
    assert ann.make() == []


def test_what_earlier_targets_do_to_the_session_outdates_nothing(ann):
    targets = "tar_target(a, {memo$seen <- TRUE; 1}), tar_target(b, a + is.null(memo))"
    assert ann.define(targets, "memo <- new.env()").make() == ["a", "b"]
    assert ann.make() == []


def test_a_group_under_another_number_is_a_miss(ann, bob):
    targets = """
        tar_target(rows, data.frame(k = keys, tar_group = seq_along(keys)), iteration = "group"),
        tar_target(number, rows$tar_group, pattern = map(rows))
    """
    ann.define(targets, "keys <- 'b'").make()
    bob.define(targets, "keys <- c('a', 'b')").make()
    assert bob.read("number") == "1 2"


def test_what_would_be_wrong_for_others_is_built_by_each(ann, bob):
    targets = """
        tar_target(failed, stop("no"), error = "null"),
        tar_target(after_failure, is.null(failed)),
        tar_target(always, 1, cue = tar_cue("always")),
        tar_target(place, normalizePath(".")),
        tar_target(side_effect, writeLines("x", "plot.txt")),
        tar_target(token, nchar(Sys.getenv("API_TOKEN"))),
        tar_target(environ, as.list(Sys.getenv()))
    """
    env = {"API_TOKEN": "a-made-up-token"}
    assert len(ann.define(targets).make(env=env)) == 7
    assert ann.user.entries() == []
    assert "environ isn't shared: its value holds the credential API_TOKEN" in ann.messages
    assert len(bob.define(targets).make(env=env)) == 7
