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


def test_a_readers_lazy_hits_cannot_leave_writers_without_room(team, rng):
    def copy(user, content, *flags):
        user.write("in", content)
        (user / "out").unlink(missing_ok=True)
        return user.sh("cp in out", "--no-observe", "-i", "in", "-o", "out", *flags).outcome

    with Service(team) as service:
        service.admin("quota", "default", "--size", "10M")
        writer, reader = service.member("writer"), service.member("reader", "--role", "reader")
        fetched = []
        for _ in range(6):
            content = rng.randbytes(2 * MIB)
            assert copy(writer, content) == "stored"
            assert copy(reader, content, "--lazy") == "hit"
            fetched.append((reader / "out").exists())
        assert fetched == [False] + 5 * [True]
        assert (reader / "out").read_bytes() == content
