"""Output files come back, and nobody's own files are overwritten."""

import pytest

pytestmark = pytest.mark.slow

REPORT = """
    tar_target(input, "in.txt", format = "file"),
    tar_target(report, {
      dir.create("out/parts", FALSE, TRUE)
      writeLines(toupper(readLines(input)), "out/report.txt")
      writeLines(readLines(input), "out/parts/1")
      c("out/report.txt", "out/parts")
    }, format = "file"),
    tar_target(text, readLines(report[1]))
"""


def test_output_files_come_back_and_inputs_stay(ann, bob):
    for project in (ann, bob):
        project.define(REPORT).user.write("in.txt", "one\n")
    assert ann.make() == ["input", "report", "text"]
    assert bob.make() == ["input"]
    assert (bob.user.read("out/report.txt"), bob.user.read("out/parts/1")) == ("ONE\n", "one\n")

    bob.user.write("in.txt", "two\n")
    assert bob.make() == ["input", "report", "text"]
    assert bob.user.read("in.txt") == "two\n"

    bob.user.write("in.txt", "one\n")
    assert bob.make() == ["input"]
    assert bob.user.read("out/report.txt") == "ONE\n"
    (bob.user / "out/report.txt").unlink()
    assert bob.make() == []
    assert bob.user.read("out/report.txt") == "ONE\n"
    assert not (bob.user / ".hasrun/displaced").exists()


def test_a_hit_never_replaces_a_file_that_the_target_did_not_write(ann, bob):
    targets = """tar_target(data, {
      path <- paste0("data", ".csv")
      if (!file.exists(path)) writeLines("default", path)
      path
    }, format = "file")"""
    ann.define(targets).make()
    bob.define(targets).user.write("data.csv", "mine\n")
    assert bob.make() == ["data"]
    assert bob.user.read("data.csv") == "mine\n"


def test_the_same_bytes_under_another_name_are_a_miss(ann, bob):
    targets = "tar_target(input, path, format = 'file'), tar_target(name, basename(input))"
    for project, path in ((ann, "a.txt"), (bob, "b.txt")):
        project.user.write(path, "same\n")
        assert project.define(targets, f"path <- '{path}'").make() == ["input", "name"]


def test_branches_that_write_and_read_files_are_shared(ann, bob):
    targets = """
        tar_target(name, c("é 1.txt", "b.txt")),
        tar_target(file, {writeLines(name, name); name}, pattern = map(name), format = "file"),
        tar_target(line, readLines(file), pattern = map(file))
    """
    ann.define(targets).make()
    assert bob.define(targets).make() == []
    assert bob.user.read("é 1.txt") == "é 1.txt\n"


def test_a_target_that_is_handed_an_untracked_file_is_not_shared(ann, bob):
    targets = """
        tar_target(path, paste0("in", ".txt")),
        tar_target(whole, readLines(path)),
        tar_target(table, data.frame(file = path, row = 1)),
        tar_target(sliced, readLines(table$file), pattern = map(table))
    """
    ann.define(targets).user.write("in.txt", "ann's\n")
    bob.define(targets).user.write("in.txt", "bob's\n")
    ann.make()
    assert "whole isn't shared: it is given the path 'in.txt'" in ann.messages
    assert bob.make() == ["sliced", "table", "whole"]


def test_a_result_is_not_stored_if_its_input_changed_meanwhile(ann):
    ann.user.write("in.txt", "one\n")
    targets = """
        tar_target(input, "in.txt", format = "file"),
        tar_target(text, {writeLines("two", input); readLines(input)})
    """
    ann.define(targets).make()
    assert "changed while it ran" in ann.messages
    assert ann.user.entries() == []
