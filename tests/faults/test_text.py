"""What one user writes stays text, wherever another user or a program meets it."""

import contextlib
import json
import os
import pty
import re
import tty

from tests.support.service import Service

PIECES = [
    *("\x1b]0;title\x07", "\x1b[2J", "\x1bPq\x1b\\", "\x9b2J", "\udc9b2J", "\u202e", "\r", "\b"),
    *("\nFORGED", '","FORGED":"', '"]; FORGED [a="', '"} 1\nFORGED{a="', "\\", "\udcff"),
    *("'); DROP TABLE entries; --", "%s%n", "$1", "é"),
]
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]|^FORGED", re.MULTILINE)
DOT_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def hostile(rng):
    return "x" + "".join(rng.sample(PIECES, len(PIECES)))


def assert_inert(output):
    text = output.decode()  # Which fails unless it is UTF-8.
    assert not CONTROL.search(text), text


def assert_json(output):
    def without_forgery(pairs):
        assert "FORGED" not in dict(pairs)

    json.loads(output, object_pairs_hook=without_forgery)


def test_names_labels_and_arguments_stay_text_in_every_report(team, rng):
    with Service(team) as service:
        author, reader = service.member("author"), service.member("reader")
        source, made, label, value = (hostile(rng) for _ in range(4))
        step = ["-p", f"key={value}", "-o", made, "--", "cp", source, made]
        for who in (author, reader):
            who.write(source, "content")
        stored = author.run("--label", label, *step)
        assert stored.outcome == "stored"
        assert author.hasrun("ref", "set", "name@1", stored.fingerprint).status == 0
        step[1] = "key=other"
        reports = [
            (reader, ["explain", *step]),
            (reader, ["ls"]),
            (reader, ["ls", "--label", label]),
            (reader, ["show", stored.fingerprint]),
            (author, ["lineage", made]),
            (reader, ["ref", "ls"]),
            (reader, ["stats"]),
            (service.operator, ["admin", "ls", "--label", label]),
            (service.operator, ["admin", "evict", "--all", "--force", "--dry-run"]),
        ]
        for who, command in reports:
            plain = who.hasrun(*command)
            assert plain.status in (0, 1), command
            assert_inert(plain.stdout + plain.stderr)
            words = 2 if command[0] in ("admin", "ref") else 1
            output = who.hasrun(*command[:words], "--json", *command[words:]).stdout
            assert_inert(output)
            assert_json(output)
        assert len(reader.entries("--label", label)) == 1

        graph = author.hasrun("lineage", made, "--dot").stdout
        assert_inert(graph)
        assert b"FORGED" in graph
        assert "FORGED" not in DOT_STRING.sub("", graph.decode())
        assert_inert(reader.run(*step).stderr)
        reader.write(made, "in the way")
        assert_inert(reader.hasrun("get", stored.fingerprint).stderr)

        for command in (["ls"], ["admin", "ls"], ["admin", "token", "create", label]):
            refusal = service.operator.hasrun(*command, env={"HASRUN_NAMESPACE": label})
            assert refusal.status == 125
            assert_inert(refusal.stderr)
        service.admin("evict", "--label", label, "--force")
        assert all("FORGED" not in name for name in service.metrics())
        for line in (service.directory / "hasrund.audit").read_bytes().splitlines():
            assert_inert(line)
            assert_json(line)
    assert_inert("".join(service.daemon.log).encode())


def at_a_terminal(user, *arguments):
    outside, inside = pty.openpty()
    tty.setraw(inside)
    result = user.run("-q", *arguments, stdout=inside, stderr=inside)
    os.close(inside)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(outside, 4096):
            shown += chunk
    os.close(outside)
    return result.outcome, shown


def test_replayed_output_keeps_its_colours_and_cannot_drive_a_terminal(user, teammate):
    harmless = "\x1b[1;31mred\x1b[0m\t10%\r\x1b[K20%\b é\n"
    output = harmless + "\x1b]52;c;cm0K\x07\x1b[2J\x1b[6n\x9b2J\x1b[8m"
    step = ("--", "sh", "-c", 'printf %s "$0"; printf %s "$0" >&2', output)
    assert user.run(*step).outcome == "stored"
    shown = harmless + "\\x1b]52;c;cm0K\\x07\\xc2\\x9b2J\x1b[8m\x1b[0m"
    assert at_a_terminal(teammate, *step) == ("hit", 2 * shown.encode())
    assert teammate.run(*step).out == output
