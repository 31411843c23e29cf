"""A real Prometheus, with the shipped config, scraping a daemon at work."""

import json
import math
import re
import subprocess
import urllib.error
import urllib.parse

import pytest

from scripts.project import ROOT
from tests.support.service import Service, eventually, http_get

DEPLOY = ROOT / "deploy"


@pytest.fixture
def service(team):
    with Service(team, "--max-size", "1G") as service:
        yield service


@pytest.fixture
def ask(service):
    config = service.team.root / "prometheus.yml"
    config.write_text(
        (DEPLOY / "prometheus/prometheus.yml")
        .read_text()
        .replace("15s", "250ms")
        .replace("hasrund:9433", service.metrics_address)
        .replace("alerts.yaml", str(DEPLOY / "prometheus/alerts.yaml"))
    )
    address = f"{service.host}:9090"
    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"]

    def ask(query):
        try:
            text = http_get(f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}")
        except urllib.error.URLError as error:
            if getattr(error, "code", 503) != 503:
                raise
            return []  # It is still starting.
        values = [float(series["value"][1]) for series in json.loads(text)["data"]["result"]]
        return [value for value in values if math.isfinite(value)]

    with subprocess.Popen([*command, f"--storage.tsdb.path={service.team.root}/tsdb"]) as process:
        try:
            yield ask
        finally:
            process.kill()


def test_every_query_of_the_dashboard_returns_data(service, ask):
    alice, bob = service.member("alice"), service.member("bob")
    eventually(lambda: ask("hasrun_build_info"))
    for hits in (1, 2):
        step = (f"echo {hits} > out", "-o", "out", "--no-observe")
        assert [alice.sh(*step).outcome, bob.sh(*step).outcome] == ["stored", "hit"]
        eventually(lambda hits=hits: ask("hasrun_hits_total") == [hits])

    dashboard = json.loads((DEPLOY / "grafana/hasrun.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert queries
    for query in queries:
        filled = re.sub(r"\$__(range|rate_interval)", "5m", query).replace("$instance", ".+")
        assert ask(filled), query

    for name in re.findall(r"hasrun_\w+", (DEPLOY / "prometheus/alerts.yaml").read_text()):
        # The cluster suite reads these, from a daemon that has a bucket and a database.
        assert name.startswith(("hasrun_bucket_", "hasrun_postgres_")) or ask(name), name
    assert ask('ALERTS{alertname!="HasrunDiskLow"}') == []

    service.daemon.stop()
    eventually(lambda: ask('ALERTS{alertname="HasrunDown"}'))


def test_the_metrics_follow_prometheus_conventions(service):
    service.operator.sh("true")
    text = http_get(f"http://{service.metrics_address}/metrics")
    own = "".join(line for line in text.splitlines(keepends=True) if "hasrun_" in line)
    subprocess.run(["promtool", "check", "metrics"], input=own.encode(), check=True)
