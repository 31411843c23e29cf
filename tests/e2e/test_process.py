"""To its caller, `hasrun run` behaves as the command would."""

import os
import signal

import pytest

from tests.support.user import LATCH, NONCE


@pytest.mark.parametrize("status", [1, 3, 125, 255])
def test_a_failure_keeps_its_status_and_output_and_is_not_stored(user, status):
    result = user.sh(f"echo out; echo err >&2; exit {status}")
    assert (result.status, result.out) == (status, "out\n")
    assert result.err.startswith("err\n")
    assert result.report["outcome"] == "unstored"
    assert user.entries() == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_death_by_a_signal_looks_the_same_to_a_shell(user, how):
    assert user.bash(f"$RUN -- sh -c 'kill -{how:d} $$'; echo $?").out == f"{128 + how}\n"


@pytest.mark.parametrize(
    ("command", "status"),
    [("no-such-program", 127), ("./absent", 127), ("./plain", 126), ("./directory", 126)],
)
def test_a_command_that_cannot_start_gives_a_shells_status(user, command, status):
    user.write("plain", "echo ran")
    user.mkdir("directory")
    result = user.run("--", command)
    assert result.status == status
    assert command.removeprefix("./") in result.err


def test_a_script_without_an_interpreter_line_runs_as_in_a_shell(user):
    user.write("script", "echo ran\n", 0o777)
    assert user.run("--", "./script").out == "ran\n"


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"])
def test_signals_are_passed_on(user, name):
    job = user.start(f"trap 'echo caught; kill -KILL $!; exit 7' {name}; {LATCH}").reach_latch()
    job.process.send_signal(signal.Signals[f"SIG{name}"])
    result = job.finish()
    assert (result.status, result.out.splitlines()[-1]) == (7, "caught")


def test_the_command_inherits_the_callers_signal_settings_and_limits(user):
    show = "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ulimit -n; umask'"
    direct, wrapped = (
        user.bash(f"trap '' HUP; ulimit -Sn 300; {r} {show}") for r in ("", "$RUN --")
    )
    assert wrapped.out == direct.out


def test_the_command_inherits_no_descriptor_of_hasruns(user):
    assert user.run("--", "ls", "/proc/self/fd").out == user.call("ls", "/proc/self/fd").out


def test_the_command_gets_the_callers_environment(user):
    wrapped, direct = user.run("--", "env"), user.call("env")
    added = set(wrapped.out.splitlines()) ^ set(direct.out.splitlines())
    assert [line for line in added if not line.startswith("HASRUN_")] == []


@pytest.mark.parametrize("size", [5, 6_000_000])
def test_both_streams_are_replayed_exactly(user, teammate, size):
    script = f"head -c {size} /dev/urandom; head -c {size} /dev/urandom >&2"
    first, second = (who.sh(script, "-q") for who in (user, teammate))
    assert (first.outcome, second.outcome) == ("stored", "hit")
    assert (len(first.stdout), len(first.stderr)) == (size, size)
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)


def test_hasrun_adds_one_line_on_stderr(user):
    for script, start in (("true", "stored"), ("true", "hit"), ("false", "not stored: ")):
        result = user.sh(script)
        assert result.out == ""
        assert result.err.startswith(f"hasrun: {start}")
        assert result.err.count("\n") == 1


def test_the_report_has_its_fields_for_every_outcome(user):
    fields = {"reason", "fingerprint", "bytes_hashed", "bytes_uploaded", "bytes_downloaded"}
    reports = [user.sh(script).report for script in ("true", "true", "false")]
    assert [report["outcome"] for report in reports] == ["stored", "hit", "unstored"]
    assert all(fields <= report.keys() for report in reports)


def test_output_appended_to_a_file_follows_what_was_there(user):
    user.bash("echo 0 > log; for n in 1 2; do $RUN -q -- echo step >> log; done")
    assert user.read("log") == "0\nstep\nstep\n"


def test_a_reader_that_leaves_early_causes_no_short_result(user, teammate):
    assert user.bash("$RUN -- seq 500000 | head -n 1").out == "1\n"
    assert teammate.run("--", "seq", "500000").out.endswith("\n500000\n")
    assert user.bash("$RUN -- seq 500000 | head -n 1").out == "1\n"


def test_an_endless_command_ends_when_its_reader_does(user):
    assert user.bash("$RUN -- yes | head -n 1").out == "y\n"


def test_output_that_cannot_be_written_is_a_failure_also_on_a_hit(user):
    assert user.bash("$RUN -- echo text > /dev/full").status != 0
    assert user.run("--", "echo", "text").out == "text\n"
    assert user.bash("$RUN -- echo text > /dev/full").status != 0


def test_closed_standard_descriptors_damage_nothing(user, teammate):
    for who in (user, teammate):
        who.bash("$RUN -o out -- sh -c 'echo made > out; echo noise >&2; true' <&- >&- 2>&-")
        assert who.read("out") == "made\n"


def test_a_non_blocking_stdout_gets_every_byte(user):
    for _ in range(2):
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        job = user.start(f"{NONCE}; head -c 3000000 /dev/zero", stdout=writer)
        os.close(writer)
        with open(reader, "rb") as stream:
            assert len(stream.read()) == 37 + 3_000_000
        assert job.finish().status == 0


def test_one_run_may_call_another(user):
    for _ in range(2):
        result = user.sh("hasrun run -q -o out -- sh -c 'echo inner > out'; cat out", "-o", "out")
        assert (result.status, result.out) == (0, "inner\n")
