"""The tarball, unpacked in a home directory, on machines that are nothing like Debian 12."""

import http.server
import re
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support import pipeline
from tests.support.service import spare_loopback_host

# glibc has this program, so it is on every machine that has a glibc.
CONVERT = ["iconv", "-f", "ASCII", "-t", "UTF-8", "-o", "out", "in"]

ODD_NAME = "my tools:;é"

SITE_DIRECTORY = """
#include <nss.h>
#include <pthread.h>
#include <pwd.h>
static pthread_key_t key;
enum nss_status _nss_site_getpwuid_r(uid_t uid, struct passwd* account) {
  if (pthread_key_create(&key, 0) != 0) return NSS_STATUS_UNAVAIL;
  *account = (struct passwd){"from-ldap", "x", uid, uid, "", "/", "/bin/sh"};
  return NSS_STATUS_SUCCESS;
}
"""


@pytest.fixture
def unpack(package):
    def unpack(prefix):
        prefix.mkdir(parents=True)
        archive = package("hasrun-*-linux-*.tar.gz")
        subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", prefix], check=True)
        return prefix

    return unpack


@pytest.fixture
def installed(newcomer, unpack):
    def make(server=""):
        user = newcomer(server)
        unpack(user.home / ".local")
        return user

    return make


@pytest.mark.parametrize("glibc", ["2.17", "2.28"])
def test_a_step_is_observed_stored_and_restored_beside_an_old_glibc(
    newcomer, unpack, machine, glibc
):
    user, old = newcomer(), machine(glibc)
    prefix = unpack(user.home / ODD_NAME)
    (user.mkdir(user.home / ".local/bin") / "hasrun").symlink_to(prefix / "bin/hasrun")
    assert old.call(user, "getconf", "GNU_LIBC_VERSION").out == f"glibc {glibc}\n"
    # What Debian builds doesn't start here by itself.
    assert "GLIBC_2.3" in old.call(user, prefix / "libexec/hasrun").err

    for text, outcome in [("one", "stored"), ("two", "stored"), ("one", "hit")]:
        user.write("in", text)
        (user / "out").unlink(missing_ok=True)
        assert f"hasrun: {outcome}" in old.call(user, "hasrun", "run", "--", *CONVERT).err
        assert user.read("out") == text


def test_a_preloaded_library_may_need_a_newer_glibc_than_debians(installed, machine):
    user, new = installed(), machine("2.39")
    # As tcmalloc does on Ubuntu 24.04.
    source = user.write("new.c", "void strlcpy(void); void use(void) { strlcpy(); }")
    flags = ["-shared", "-fPIC", "-nostdlib", "-o", user / "new.so"]
    subprocess.run(["cc", *flags, source, new.root / "lib64/libc.so.6"], check=True)
    assert b"GLIBC_2.38" in (user / "new.so").read_bytes()

    user.write("in", "text")
    for outcome in ("stored", "hit"):
        preload = ["--setenv", "LD_PRELOAD", user / "new.so"]  # For bubblewrap.
        result = new.call(user, *preload, "hasrun", "run", "--", *CONVERT)
        assert f"hasrun: {outcome}" in result.err


def test_a_team_shares_over_tls_where_there_is_no_c_library(installed, machine):
    user, bare, host = installed(), machine(None), spare_loopback_host()
    (bare.root / "etc/hosts").write_text(f"{host} cache.test\n")
    (bare.root / "etc/nsswitch.conf").write_text("hosts: files\n")
    settings = ["--listen", f"{host}:7433", "--address", "cache.test"]
    join = bare.call(user, "hasrund", "init", "--dir", "team", *settings).stdout
    daemon = bare.spawn(user, "hasrund", "--dir", "team", stderr=subprocess.STDOUT)
    while "listening on" not in daemon.read_line():
        pass
    assert bare.call(user, "hasrun", "login", stdin=join).status == 0
    for outcome in ("stored", "hit"):
        result = bare.call(user, "hasrun", "run", "--no-observe", "--", "hasrund", "--version")
        assert f"hasrun: {outcome}" in result.err


def test_users_are_known_through_the_sites_name_service(installed, machine):
    user, old = installed(), machine("2.28")
    source = user.write("site.c", SITE_DIRECTORY)
    module = old.root / "lib64/libnss_site.so.2"
    flags = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{module.name}", "-o", module]
    libraries = [module.with_name(name) for name in ("libpthread.so.0", "libc.so.6")]
    subprocess.run(["cc", *flags, source, *libraries], check=True)
    (old.root / "etc/nsswitch.conf").write_text("passwd: site files\n")
    old.index_libraries()

    user.write("in", "text")
    del user.env["USER"]
    old.call(user, "hasrun", "run", "--", *CONVERT)
    assert "run by from-ldap@" in old.call(user, "hasrun", "run", "--", *CONVERT).err


@pytest.mark.parametrize(
    "authorities",
    [
        "etc/ssl/certs/ca-certificates.crt",
        "etc/pki/tls/certs/ca-bundle.crt",
        "etc/ssl/ca-bundle.pem",
    ],
)
def test_s3_is_trusted_by_the_authorities_of_the_machine(installed, machine, authorities):
    class OneObject(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Length", "4")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"text")

    user, old = installed(), machine("2.28")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=s3"
    user.bash(f"{request} -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(user / "certificate", user / "key")
    step = ["hasrun", "run", "-i", "in=s3://bucket/key", "--", *CONVERT]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OneObject) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        user.env |= {
            "AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "id",
            "AWS_SECRET_ACCESS_KEY": "not checked",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        untrusted = old.call(user, *step)
        old.put(authorities, user / "certificate")
        trusted = old.call(user, *step)
        server.shutdown()
    assert untrusted.status == 125
    assert "hasrun: stored" in trusted.err
    assert user.read("out") == "text"


def test_a_real_pipeline_is_shared_with_a_teammate_who_built_from_source(team, installed):
    for user, outcome in [(installed(team.daemon.address), "stored"), (team.user(), "hit")]:
        pipeline.give_inputs(user)
        assert {user.run("--", *step.command).outcome for step in pipeline.STEPS} == {outcome}
        assert pipeline.count_variants(user) == pipeline.VARIANTS


def test_it_runs_through_a_link_from_any_directory_and_adds_no_variable(newcomer, unpack):
    user = newcomer()
    prefix = unpack(user.home / ODD_NAME)
    (user.mkdir(user.home / ".local/bin") / "hasrun").symlink_to(prefix / "bin/hasrun")
    user.env["LD_LIBRARY_PATH"] = str(user.write("modules/libssl.so.3", "not a library").parent)
    assert [user.sh("echo made > out").outcome for _ in range(2)] == ["stored", "hit"]
    variables = re.findall(r"(?m)^(\w+)=", user.run("--no-observe", "--", "env").out)
    assert {name for name in variables if not name.startswith("HASRUN_")} == set(user.env)
    (daemon,) = user.private_daemon_pids()
    assert "hasrund" in Path(f"/proc/{daemon}/comm").read_text()
    maps = Path(f"/proc/{daemon}/maps").read_text()
    assert set(re.findall(r"-linux-gnu/lib(\w+)", maps)) <= {
        "c",
        "m",
        "dl",
        "pthread",
        "resolv",
        "rt",
    }


def test_a_program_copied_out_of_its_place_says_so(installed):
    result = installed().bash("cp ~/.local/bin/hasrun . && ./hasrun --version")
    assert result.status == 125
    assert "Keep bin, lib and libexec together" in result.err


def test_what_is_bundled_or_compiled_in_has_its_notice(installed):
    notices = installed().home / ".local/share/doc/hasrun/licenses"
    shared, archives, headers = ["glibc", "curl", "rocksdb"], ["lmdb"], ["cli11", "tomlplusplus"]
    for name in shared + archives + headers:
        assert "Copyright" in (notices / name).read_text()
        assert f"\n{name} " in (notices / "README").read_text()
    assert "Apache License" in (notices / "common-licenses/Apache-2.0").read_text()
