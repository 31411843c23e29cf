"""hasrun lineage."""

import json
import re


def step(user, label, script, inputs, output):
    flags = [word for name in inputs for word in ("-i", name)]
    assert user.sh(script, "--label", label, *flags, "-o", output).outcome == "stored"


def trace(user, *arguments):
    """Each step's label, with the names of the files that it leads to."""
    graph = json.loads(user.hasrun("lineage", "--json", *arguments).out)
    files = "made" if "--down" in arguments else "used"
    return {one["label"]: [file["name"] for file in one[files]] for one in graph["steps"]}


def diamond(user):
    user.write("raw", "b\na\n")
    step(user, "sort", "sort raw > sorted", ["raw"], "sorted")
    step(user, "head", "head -1 sorted > first", ["sorted"], "first")
    step(user, "count", "wc -l < sorted > count", ["sorted"], "count")
    step(user, "join", "cat first count > report", ["first", "count"], "report")


def test_a_file_is_traced_by_content_and_a_shared_step_shown_once(user, teammate):
    diamond(user)
    teammate.write("from-mail", user.read("report"))
    assert trace(teammate, "from-mail") == {
        "join": ["count", "first"],
        "count": ["sorted"],
        "head": ["sorted"],
        "sort": ["raw"],
    }
    tree = teammate.hasrun("lineage", "from-mail").out
    assert (tree.count("$ sort"), tree.count("shown above"), tree.count("raw")) == (2, 1, 1)


def test_what_was_made_from_a_file_is_traced_too(user):
    diamond(user)
    assert trace(user, "--down", "sorted") == {
        "head": ["first"],
        "count": ["count"],
        "join": ["report"],
    }


def test_observed_inputs_appear_but_the_systems_files_do_not(user):
    user.run_flags.clear()
    user.write("raw", "b\na\n")
    user.sh("sort raw > sorted", "--label", "sort")
    user.sh("rev sorted | tac > turned", "--label", "turn")
    assert trace(user, "turned") == {"turn": ["sorted"], "sort": ["raw"]}


def test_chains_lead_through_the_files_of_directories(user):
    step(user, "split", "echo one > parts/1; echo two > parts/2", [], "parts/")
    step(user, "pick", "rev parts/1 > picked/a", ["parts/1"], "picked/a")
    step(user, "gather", "cat picked/* picked/* > all", ["picked"], "all")
    assert list(trace(user, "all")) == ["gather", "pick", "split"]
    step(user, "source", "echo one > parts/1; echo 2 > parts/2", [], "parts/")
    assert list(trace(user, "--down", user.entries("--label", "split")[0]["fingerprint"])) == [
        "split",
        "pick",
        "gather",
    ]


def test_copies_and_steps_that_undo_each_other_end(user):
    user.write("text", "abc\n")
    step(user, "there", "rev text > mirror", ["text"], "mirror")
    step(user, "back", "rev mirror > again", ["mirror"], "again")
    step(user, "copy", "cp mirror twin", ["mirror"], "twin")
    assert list(trace(user, "twin"))[:2] == ["copy", "there"]
    for direction in ([], ["--down"]):
        assert len(user.hasrun("lineage", *direction, "again").out.splitlines()) < 15


def test_limits_cut_it_short_and_say_so(user):
    diamond(user)
    assert list(trace(user, "--depth", "1", "report")) == ["join"]
    assert len(trace(user, "--limit", "2", "report")) == 2
    assert "there is more" in user.hasrun("lineage", "--depth", "2", "report").err
    assert user.hasrun("lineage", "--depth", "3", "report").err == ""


def test_text_stays_text_in_the_tree_and_the_graph(user):
    name = 'a"];\n\x1b[2J&lt;\\'
    user.write(name, "x\n")
    step(user, name, "echo made > out", [name], "out")
    assert "\x1b" not in user.hasrun("lineage", "out").out
    lines = user.hasrun("lineage", "--dot", "out").out.splitlines()
    statement = r'  \w+ (-> \w+|\[[\w=, ]+label="([^"\\&\x1b]|\\["\\n]|&amp;)*"\]);'
    assert len(lines) == 7
    assert all(re.fullmatch(statement, line) for line in lines[1:-1])


def test_a_file_that_no_step_made_is_said_to_be_so(user):
    user.write("handmade", "x\n")
    unknown = user.hasrun("lineage", "handmade")
    assert unknown.status == 1
    assert "no stored step made" in unknown.err
    absent = user.hasrun("lineage", "absent")
    assert absent.status == 125
    assert "no such file" in absent.err
