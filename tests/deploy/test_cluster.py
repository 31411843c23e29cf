"""The cluster's Compose file."""

import json
import os
import re
import subprocess

from scripts.project import BIN, ROOT


def test_only_the_daemons_are_published_and_their_flags_exist():
    file = ROOT / "deploy/cluster/compose.yaml"
    command = ["docker-compose", "--file", file, "--profile", "init", "config", "--format", "json"]
    env = os.environ | {"POSTGRES_PASSWORD": "sesame", "AWS_REGION": "x"}
    services = json.loads(subprocess.check_output(command, env=env))["services"]
    published = {name for name, service in services.items() if service.get("ports")}
    assert published == {"hasrund1", "hasrund2", "hasrund3"}
    offered = subprocess.check_output([BIN / "hasrund", "--help"], text=True)
    for name in [*published, "init"]:
        service = services[name]
        arguments = " ".join((service.get("entrypoint") or []) + (service.get("command") or []))
        assert "sesame" not in arguments
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(re.findall(r"--[\w-]+", offered))
        assert os.path.isfile(os.path.join(service["build"]["context"], "deploy/Dockerfile"))
