"""What a token may not do by way of a backup or a hold."""

import pytest

from tests.support.service import Service

MIB = 1 << 20


@pytest.mark.parametrize("flags", [[], ["--keep-tokens"]], ids=["default", "kept"])
def test_a_restore_revives_no_token_unless_asked_to(team, flags):
    with Service(team) as service:
        leaver = service.member("leaver")
        assert leaver.sh("echo made").outcome == "stored"
        service.admin("backup", team.root / "backup")
        service.admin("token", "revoke", "--user", "leaver")
        service.daemon.stop()
        old = service.directory.rename(team.root / "old")
        restore = ["restore", "--from", team.root / "backup", "--dir", service.directory, *flags]
        restored = service.operator.call("hasrund", *restore)
        assert restored.status == 0
        assert ("tokens left out" in restored.err) == (not flags)
        for file in old.glob("hasrund.*"):
            file.rename(service.directory / file.name)
        service.daemon.start()
        assert leaver.sh("echo made").outcome == ("hit" if flags else "unstored")
        assert service.member("stayer").sh("echo made").outcome == "hit"
