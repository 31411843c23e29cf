"""Real Bazels, with a project that needs nothing from the network."""

import os
import re

import pytest

from scripts.needs import Needs

BUILD = """
load(":rules.bzl", "parts")

platform(name = "here")

genrule(name = "rows", outs = ["rows.csv"], cmd = "echo counting >&2; seq 900000 > $@")
genrule(name = "empty", outs = ["empty.txt"], cmd = ": > $@")
genrule(
    name = "total",
    srcs = [":rows", ":empty", "title.txt"],
    outs = ["total.txt"],
    cmd = "cat $(SRCS) | tail -n 2 > $@",
)
parts(name = "parts")
"""
RULES = """
def _parts(ctx):
    directory = ctx.actions.declare_directory("pieces")
    script = "mkdir -p $1/deep; for i in $(seq 50); do echo $i > $1/deep/$i; done"
    ctx.actions.run_shell(outputs = [directory], command = script, arguments = [directory.path])
    return [DefaultInfo(files = depset([directory]))]

parts = rule(implementation = _parts)
"""
# What Bazel 9 would download for itself.
BUILT_IN_MODULES = [
    *("apple_support", "buildozer", "platforms", "protobuf", "rules_cc", "rules_java"),
    *("rules_license", "rules_python", "rules_shell", "zlib"),
]


class Bazel:
    """One user's copy of the project."""

    def __init__(self, user, prefix):
        self.user = user
        self.program = prefix / "bin/bazel" if prefix else "/usr/bin/bazel"
        self.flags = ["--spawn_strategy=local", "--curses=no", "--color=no"]
        user.write("BUILD", BUILD)
        user.write("rules.bzl", RULES)
        user.write("title.txt", "the end\n")
        if not prefix:
            user.write("WORKSPACE", "")
            self.flags.append("--experimental_repository_disable_download")
            return
        user.env["JAVA_HOME"] = str(prefix / "lib/jvm")
        user.env["CONDA_PREFIX"] = str(prefix)
        user.write("MODULE.bazel", "")
        for name in BUILT_IN_MODULES:
            stub = user.write(
                user.root / "stubs" / name / "MODULE.bazel", f'module(name = "{name}")'
            )
            self.flags.append(f"--override_module={name}={stub.parent}")
        self.flags += [
            f"--registry=file://{user.root}/stubs",
            "--repository_disable_download",
            "--lockfile_mode=off",
            "--incompatible_autoload_externally=",
            "--platforms=//:here",
            "--host_platform=//:here",
        ]

    def call(self, *arguments):
        start = ["--batch", f"--output_base={self.user.root}/bazel"]
        # The quick compiler alone is enough for runs this short.
        jvm = "--host_jvm_args=-XX:TieredStopAtLevel=1"
        result = self.user.call(self.program, *start, jvm, *arguments, *self.flags)
        assert result.status == 0, result.err
        return result.err

    def build(self, *flags):
        """Returns how many actions were hits and how many ran, and keeps the log."""
        self.user.write(".bazelrc", "".join(f"build {flag}\n" for flag in flags))
        self.log = self.call("build", "//:all")
        summary = re.search(r"INFO: \d+ process.*", self.log)[0]
        counts = [re.search(rf"(\d+) {how}", summary) for how in ("remote cache hit", "local")]
        return tuple(int(count[1]) if count else 0 for count in counts)

    def clean(self):
        self.call("clean")

    def assert_outputs(self):
        assert self.user.read("bazel-bin/total.txt") == "900000\nthe end\n"
        assert self.user.read("bazel-bin/rows.csv").count("\n") == 900000
        assert len(os.listdir(self.user / "bazel-bin/pieces/deep")) == 50


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=pytest.mark.slow)])
def new_bazel(request, team):
    prefix = None
    if request.param == "conda-forge":
        prefix = Needs(conda=["bazel=9.0.0"]).install()[0].parent
    return lambda: Bazel(team.user(server=""), prefix)
