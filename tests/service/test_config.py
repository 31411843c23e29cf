"""hasrund init, and the config file."""

import json
import stat
import tomllib

import pytest

from tests.support.daemon import Daemon


@pytest.fixture
def operator(team):
    return team.user(server="")


def store_limit(team, config, *flags):
    directory = team.root / "store"
    directory.mkdir()
    (directory / "hasrund.toml").write_bytes(config.encode())
    daemon = Daemon(directory, flags=flags)
    try:
        stats = team.user(server=daemon.address).hasrun("stats", "--json")
    finally:
        daemon.kill()
    return json.loads(stats.out)["store"]["limit_bytes"]


@pytest.mark.parametrize(
    "config",
    [
        'max_size = "500G"',
        "max_size = '500 GiB'\nmax_age = '30 days'\neviction_policy = 'LRU'",
        '\ufeff# Ours.\r\n\r\n  max_size\t=  " 500g "  \r\n',
        f"max_size = {500 << 30}",
    ],
)
def test_a_config_is_read_as_people_write_it(team, config):
    assert store_limit(team, config) == 500 << 30


def test_a_flag_wins(team):
    assert store_limit(team, 'max_size = "500G"', "--max-size", "2G") == 2 << 30


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("max_size = 500G", "quotes"),
        ("max_size = \u201c500G\u201d", "straight quotes"),
        ("max_size: 500G", 'key = "value"'),
        ('max_size = "lots"', "500G"),
        ('max_size = "1,5T"', "1.5 TiB"),
        ("max_size = 500", "give a unit"),
        ("max_size = -1", "500G"),
        ('max-size = "5G"', "max_size"),
        ("max_age = 30", "DURATION"),
        ('max_age = "30"', "30d"),
        ('eviction_policy = "fifo"', "lru"),
        ('log_format = "xml"', "text or json"),
        ('insecure = "no"', "true or false"),
        ("listen = 7433", "quotes"),
        ('listen = ["127.0.0.1"]', "HOST:PORT"),
        ('listen = "127.0.0.1:0"', "hasrund init"),
        ('address = "https://cache/"', "cache.example.org:7433"),
        ('metrics = "9433"', "127.0.0.1:9433"),
        ('tls_key = "absent.pem"', "a file that the daemon can read"),
        ('tls_certificate = "hasrund.toml"', "PEM"),
        ('audit_log = "~/audit"', "whole path"),
        ('dir = "again"', "keep one"),
        ("[tls]", "tls_certificate"),
    ],
)
def test_a_mistake_stops_the_daemon_with_key_line_and_remedy(operator, line, remedy):
    operator.write("etc/hasrund.toml", f'dir = "store"\n\n{line}\n')
    result = operator.call("hasrund", "--config", "etc/hasrund.toml")
    (message,) = result.err.splitlines()
    assert result.status == 2
    assert line.split()[0].strip("[]:") in message.partition("etc/hasrund.toml:3: ")[2]
    assert remedy in message
    assert not (operator / "etc/store").exists()


def test_a_missing_config_stops_the_daemon(operator):
    result = operator.call("hasrund", "--dir", "store", "--config", "absent.toml")
    assert result.status != 0
    assert "absent.toml" in result.err


def test_insecure_cannot_undo_tls_by_accident(service):
    result = service.operator.call("hasrund", "--dir", service.directory, "--insecure")
    assert result.status == 2
    assert "would turn off TLS" in result.err


def test_init_keeps_its_files_private_and_never_overwrites_them(service):
    service.daemon.stop()
    files = {path: path.read_bytes() for path in service.directory.glob("hasrund.*")}
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    again = service.operator.call("hasrund", "init", "--dir", service.directory)
    assert (again.status, again.out) == (1, "")
    assert "exists" in again.err
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.parametrize(
    ("flags", "address", "listen"),
    [
        ("--address cache", "cache:7433", "0.0.0.0:7433"),
        ("--address cache:443", "cache:443", "0.0.0.0:443"),
        ("--address [::1]", "[::1]:7433", "[::1]:7433"),
        ("--listen 127.0.0.1:9000", "127.0.0.1:9000", "127.0.0.1:9000"),
        ("--address cache --listen [::]:9000", "cache:9000", "[::]:9000"),
    ],
)
def test_init_works_out_the_address_and_the_listener(operator, flags, address, listen):
    init = operator.call("hasrund", "init", "--dir", "store", *flags.split())
    config = tomllib.loads(operator.read("store/hasrund.toml"))
    assert init.out.strip().partition("@")[2] == config["address"] == address
    assert config["listen"] == [listen, "unix:socket"]


def test_init_keeps_the_results_of_a_store_that_was_private(team, operator):
    daemon = team.start_daemon()
    team.user(server=daemon.address).sh("true")
    daemon.stop()
    init = operator.call("hasrund", "init", "--dir", daemon.directory, "--address", "localhost")
    assert init.out.endswith("@localhost:7433\n")
    daemon.start()
    assert len(team.user(server=daemon.address).entries()) == 1
