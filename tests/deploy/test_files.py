"""The files in deploy/, as far as they can be checked without systemd or Docker running."""

import json
import os
import re
import subprocess
from pathlib import Path

from scripts.project import BIN, ROOT
from tests.support.daemon import Daemon

DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "hasrund.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/usr/local/bin", str(BIN)))
    assert output_of("systemd-analyze", "verify", unit) == ""
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)


def test_the_alerts_fire_when_they_should():
    tests = Path(__file__).parent / "alerts_test.yaml"
    output_of("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", tests)
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/alerts.yaml").read_text())
    assert alerts == re.findall(r"alertname: (\w+)", tests.read_text())
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert alerts == re.findall(r"`(Hasrun\w+)`", manual)


def test_the_compose_file_is_valid_and_publishes_only_what_needs_a_login():
    command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(output_of(*command, env=os.environ | {"GRAFANA_PASSWORD": "x"}))[
        "services"
    ]
    ports = {
        (port.get("host_ip"), port["published"])
        for service in services.values()
        for port in service.get("ports", [])
    }
    assert ports == {(None, "7433"), ("127.0.0.1", "3000")}
    for service in services.values():
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
    build = services["hasrund"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()


def test_the_image_has_a_package_for_every_library_that_the_daemon_loads():
    named = re.findall(r"\blib[\w+.-]+\d", (DEPLOY / "Dockerfile").read_text())
    kinds = ["recommends", "suggests", "conflicts", "breaks", "replaces", "enhances"]
    only_needed = [f"--no-{kind}" for kind in kinds]
    packages = output_of("apt-cache", "depends", "--recurse", *only_needed, *named).splitlines()
    for library in re.findall(r"(\S+) => ", output_of("ldd", BIN / "hasrund")):
        owners = re.findall(r"(?m)^([^:]+):", output_of("dpkg", "--search", f"*/{library}"))
        assert set(owners) & set(packages), library


def test_the_images_commands_work_outside_it(team):
    text = (DEPLOY / "Dockerfile").read_text().replace("/var/lib/hasrun", str(team.root / "store"))
    entry = json.loads(re.search(r"ENTRYPOINT (.*)", text)[1])
    health = json.loads(re.search(r"HEALTHCHECK CMD (.*)", text)[1])
    user = team.user(server=re.search(r"HASRUN_SERVER=(.*)", text)[1])
    assert user.call(*entry, "init", "--address", "localhost").status == 0
    assert user.call(*health).status != 0
    daemon = Daemon(team.root / "store", user.env["HASRUN_SERVER"])
    try:
        assert user.call(*health).status == 0
    finally:
        daemon.kill()
