"""Operators' own certificates, and what a pin means across a renewal."""

import shutil
import ssl
import subprocess

import pytest

from tests.support.service import Service, eventually, spare_loopback_host


class Authority:
    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        self.root = directory / "root.crt"
        self._openssl(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=root -keyout root.key", self.root
        )

    def _openssl(self, command, out):
        arguments = ["openssl", *command.split(), "-out", out]
        subprocess.run(arguments, cwd=self.directory, check=True, capture_output=True)
        return out

    def key(self, name):
        return self._openssl("genpkey -algorithm RSA", self.directory / name)

    def issue(self, name, key, host):
        command = f"req -x509 -key {key} -subj /CN={name} -CA root.crt -CAkey root.key"
        return self._openssl(f"{command} -addext subjectAltName=IP:{host}", self.directory / name)


@pytest.fixture
def authority(team):
    return Authority(team.root / "authority")


def start(team, authority, *flags, certified_host=""):
    host = spare_loopback_host()
    key = authority.key("live.key")
    certificate = authority.issue("live.crt", key, certified_host or host)
    return Service(team, "--tls-certificate", certificate, "--tls-key", key, *flags, host=host)


def serves(service, certificate):
    served = ssl.get_server_certificate((service.host, 7433))
    return served.split() == certificate.read_text().split()


def logged(service, words):
    return any(words in line for line in service.daemon.log)


def test_a_pin_outlasts_a_renewal_with_the_same_key(team, authority):
    with start(team, authority) as service:
        alice = service.member("alice")
        renewed = authority.issue("renewed.crt", "live.key", service.host)
        shutil.copy(renewed, authority.directory / "live.crt")
        eventually(lambda: serves(service, renewed))
        assert alice.hasrun("whoami").status == 0


def test_files_saved_on_windows_are_served(team, authority):
    with start(team, authority) as service:
        alice = service.member("alice")
        service.daemon.stop()
        for path in authority.directory.glob("live.*"):
            path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
        service.daemon.start()
        assert alice.hasrun("whoami").status == 0


def test_a_new_key_is_served_only_once_its_certificate_is_there(team, authority):
    with start(team, authority) as service:
        alice = service.member("alice")
        renewed = authority.issue("renewed.crt", authority.key("new.key"), service.host)
        shutil.copy(authority.directory / "new.key", authority.directory / "live.key")
        eventually(lambda: logged(service, "the key is not the certificate's"))
        assert alice.hasrun("whoami").status == 0

        shutil.copy(renewed, authority.directory / "live.crt")
        eventually(lambda: serves(service, renewed))
        assert logged(service, "join strings issued so far no longer work")
        assert "ask for a new join string" in alice.hasrun("whoami").err
        assert service.member("bob").hasrun("whoami").status == 0


def test_with_an_authority_logins_outlast_a_new_key(team, authority):
    with start(team, authority, "--tls-trust", "ca") as service:
        alice = team.user(server="")
        join = service.token("alice")
        assert "no authority" in alice.hasrun("login", join).err
        alice.env["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"] = str(authority.root)
        assert alice.hasrun("login", join).status == 0

        renewed = authority.issue("renewed.crt", authority.key("live.key"), service.host)
        shutil.copy(renewed, authority.directory / "live.crt")
        eventually(lambda: serves(service, renewed))
        assert alice.hasrun("whoami").status == 0

        elsewhere = {"HASRUN_TOKEN": join, "HASRUN_SERVER": f"{spare_loopback_host()}:7433"}
        assert f"HASRUN_TOKEN is for {service.address}" in alice.hasrun("ls", env=elsewhere).err


def test_an_authority_must_vouch_for_the_very_host(team, authority):
    with start(team, authority, "--tls-trust", "ca", certified_host="127.0.0.1") as service:
        trust = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(authority.root)}
        assert team.user(server="").hasrun("login", service.admin_join, env=trust).status == 125
        assert not any("hasrun_calls_total" in series for series in service.metrics())


def test_a_key_that_does_not_fit_stops_init_before_it_writes(team, authority):
    certificate = authority.issue("a.crt", authority.key("a.key"), "127.0.0.1")
    operator = team.user(server="")
    init = operator.call(
        *("hasrund", "init", "--dir", "store", "--address", "127.0.0.1"),
        *("--tls-certificate", certificate, "--tls-key", authority.key("b.key")),
    )
    assert init.status == 2
    assert "--tls-key: the key is not the certificate's" in init.err
    assert not (operator / "store").exists()
