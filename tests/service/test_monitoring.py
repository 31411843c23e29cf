"""Metrics, hasrun stats, the log and the audit log."""

import json
import re

from scripts.project import ROOT
from tests.support.service import Service

STEP = ("sleep 0.1; head -c 300000 /dev/urandom > out", "-o", "out")
HOSTILE = 'x" user="root\n2027-01-01T00:00:00.000Z info forged \x1b[2J\u202e'


def test_metrics_and_stats_tell_what_happened(service):
    alice, bob = service.member("alice"), service.member("bob")
    assert [user.sh(*STEP).outcome for user in (alice, bob, bob)] == ["stored", "hit", "hit"]
    metrics = service.metrics()
    stats = json.loads(service.operator.hasrun("stats", "--json").out)
    assert metrics["hasrun_hits_total"] == stats["hits"] == 2
    assert metrics["hasrun_misses_total"] == stats["misses"] >= 1
    assert metrics["hasrun_entries"] == stats["store"]["entries"] == 1
    assert metrics["hasrun_saved_seconds_total"] == stats["seconds_saved"] >= 0.2
    assert metrics["hasrun_received_bytes_total"] == stats["bytes_uploaded"] >= 300000
    assert metrics["hasrun_sent_bytes_total"] == stats["bytes_downloaded"] >= 300000
    assert metrics['hasrun_namespace_bytes{name="default"}'] == stats["namespace"]["size_bytes"]
    # A miss looks again once it has the lease.
    assert metrics['hasrun_calls_total{method="Lookup",code="OK"}'] == 4
    assert metrics['hasrun_call_duration_seconds_bucket{method="Lookup",le="+Inf"}'] == 4
    assert "2 of 3 results (67%)" in bob.hasrun("stats").out


def test_users_cannot_grow_the_labels_without_bound(service):
    script = "for n in $(seq 60); do HASRUN_NAMESPACE=n$n $RUN --label l$n -- true; done"
    assert service.operator.bash(script).status == 0
    metrics = service.metrics()
    assert metrics["hasrun_entries"] == 60
    assert sum(series.startswith("hasrun_namespace_bytes") for series in metrics) == 50
    labels = set(re.findall(r'(\w+)="', " ".join(metrics)))
    assert labels == {"code", "le", "method", "name", "part", "version"}


def test_the_manual_lists_every_metric(service):
    service.operator.sh("true")
    names = {re.sub(r"(_bucket|_sum|_count)?(\{.*)?$", "", series) for series in service.metrics()}
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert names == set(re.findall(r"`(hasrun_\w+)", manual))


def test_the_audit_log_says_who_did_what(service):
    head = service.member("head", "--role", "admin")
    fingerprint = head.sh("true").fingerprint
    assert head.hasrun("admin", "evict", fingerprint).status == 0
    begun, ended = service.audit()[-2:]
    token = json.loads(head.hasrun("whoami", "--json").out)["token"]["id"]
    for event in (begun, ended):
        assert (event["act"], event["user"], event["token"]) == ("Evict", "head", token)
        assert fingerprint in event["request"]
    assert ended["outcome"] == "OK"
    assert "entries: 1" in ended["response"]


def test_the_audit_log_can_be_rotated_by_renaming(service):
    (service.directory / "hasrund.audit").rename(service.team.root / "audit.1")
    service.token("alice")
    assert [event["act"] for event in service.audit()] == ["CreateToken"] * 2


def test_users_text_cannot_forge_a_log_line(service):
    service.operator.hasrun("admin", "token", "revoke", "--user", HOSTILE)
    service.daemon.stop()
    lines = [line.rstrip("\n") for line in service.daemon.log]
    assert all(re.match(r"\d{4}-\S+Z (info|warning|error) ", line) for line in lines)
    assert all(line.isprintable() for line in lines)
    forged = [line for line in lines if "forged" in line]
    assert len(forged) == 2
    assert all("admin act" in line and ' user="root' not in line for line in forged)


def test_a_json_log_is_one_object_a_line(team):
    with Service(team, "--log-format", "json") as service:
        service.operator.hasrun("admin", "token", "revoke", "--user", HOSTILE)
        team.user(server=f"http://{service.address}").hasrun("ls")
        service.daemon.stop()
    events = [json.loads(line) for line in service.daemon.log]
    assert all({"time", "level", "message"} <= event.keys() for event in events)
    assert sum("forged" in event.get("request", "") for event in events) == 2
