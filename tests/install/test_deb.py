"""The .deb, on a newly bootstrapped Debian 12."""

import os
import re
import shutil
import subprocess

import pytest

from scripts.project import BUILD, ROOT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run debootstrap")

BOOTSTRAP = """
apt-get download -qq debootstrap
dpkg --extract debootstrap_*.deb tool
DEBOOTSTRAP_DIR=$PWD/tool/usr/share/debootstrap \
  tool/usr/sbin/debootstrap --variant=minbase bookworm "$0"
"""

# systemd can't be the first process here, so this does what the unit tells it to.
SERVE_AND_USE = r"""
unit=/lib/systemd/system/hasrund.service
runuser -u "$(sed -n 's/^User=//p' $unit)" -- $(sed -n 's/^ExecStart=//p' $unit) 2>/daemon.log &
until grep -qs 'listening on' /daemon.log; do kill -0 $!; sleep 0.05; done
for name in alice bob; do
  useradd --create-home $name
  runuser -l $name -c 'hasrun login' </join
  runuser -l $name -c 'hasrun run -o made -- sh -c "echo made >made"'
done
"""


@pytest.fixture
def debian(team):
    base = BUILD / "debian-12"
    if not (base / "bootstrapped").exists():
        shutil.rmtree(base, ignore_errors=True)
        subprocess.run(["sh", "-ec", BOOTSTRAP, base], cwd=team.root, check=True)
        (base / "bootstrapped").touch()
    subprocess.run(["cp", "-a", base, team.root / "debian"], check=True)
    # So that it reaches the mirror as this machine does.
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", team.root / "debian/etc")
    return team.root / "debian"


def as_root(root, script, *namespaces):
    enter = ["unshare", "--pid", "--kill-child", "--mount-proc", *namespaces, f"--root={root}"]
    env = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
    env |= {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    result = subprocess.run(
        [*enter, "sh", "-ec", script], env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_apt_installs_a_teams_cache_and_purging_leaves_its_data(debian, package):
    shutil.copy(package("*.deb"), debian / "hasrun.deb")
    install = "apt-get install -qq --no-install-recommends -o DPkg::Options::=--force-unsafe-io"
    as_root(debian, f"apt-get update -qq && {install} /hasrun.deb iproute2")
    verify = ["systemd-analyze", "verify", f"--root={debian}", "--recursive-errors=no"]
    unit = debian / "lib/systemd/system/hasrund.service"
    subprocess.run([*verify, unit], check=True)

    guide = (ROOT / "docs/operating.md").read_text()
    init = re.search(r"(?m)^runuser .*\\\n.*$", guide)[0].replace("cache.example.org", "127.0.0.1")
    said = as_root(debian, f"ip link set lo up; {init} >/join; {SERVE_AND_USE}", "--net")
    assert re.findall(r"hasrun: (stored|hit)", said) == ["stored", "hit"]
    assert (debian / "home/bob/made").read_text() == "made\n"

    as_root(debian, "dpkg --install /hasrun.deb && dpkg --purge hasrun")
    assert not (debian / "usr/bin/hasrund").exists()
    assert (debian / "var/lib/hasrun/hasrund.key").exists()
