"""The manual's five-minute guide, word for word, on three machines."""

import os
import re
import subprocess

import pytest

from scripts.project import ROOT

ADDRESSES = {"server": "192.0.2.1", "alice": "192.0.2.2", "bob": "192.0.2.3"}


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def machines():
    """Network namespaces, linked only to each other by a bridge in the server's."""
    names = {machine: f"hasrun-{os.getpid()}-{machine}" for machine in ADDRESSES}
    server = names["server"]
    try:
        for machine, name in names.items():
            ip(f"netns add {name}")
            if name == server:
                ip(f"-n {name} link add lan type bridge")
            else:
                ip(f"-n {name} link add lan type veth peer name {machine} netns {server}")
                ip(f"-n {server} link set {machine} master lan up")
            ip(f"-n {name} address add {ADDRESSES[machine]}/24 dev lan")
            ip(f"-n {name} link set lan up")
            ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in names.values():
            subprocess.run(["ip", "netns", "delete", name], check=False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")
def test_two_machines_share_results_through_a_third(machines, team):
    guide = (ROOT / "docs/operating.md").read_text().split("\n## ")[1]
    init, serve, invite, join = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    people = {machine: team.user(server="") for machine in machines}

    def start(machine, script, **options):
        script = script.replace("cache.example.org", ADDRESSES["server"])
        inside = ["/bin/ip", "netns", "exec", machines[machine]]
        return people[machine].spawn(*inside, "bash", "-ec", script, **options)

    def do(machine, script, pasted=b""):
        result = start(machine, script, stdin=subprocess.PIPE).finish(pasted)
        assert result.status == 0, result.err
        return result

    admins = do("server", init).stdout
    daemon = start("server", serve, stderr=subprocess.STDOUT)
    while "listening on" not in daemon.read_line():
        pass
    for name, outcome in [("alice", "stored"), ("bob", "hit")]:
        joins = do("server", invite.replace("alice", name), admins).stdout.splitlines()[-1]
        result = do(name, join, joins)
        assert f"hasrun: {outcome}" in result.err
    assert "run by alice@" in result.err
    assert people["bob"].read("made.txt") == people["alice"].read("made.txt")
