import pytest

from tests.support.service import Service, secret_of

ACTIONS = 4


def plain_daemon(team):
    daemon = team.start_daemon("127.0.0.1:0", ["--insecure"])
    return daemon, f"--remote_cache=grpc://{daemon.listen}"


def test_after_a_clean_every_action_comes_from_the_cache(team, new_bazel):
    _, cache = plain_daemon(team)
    bazel = new_bazel()
    assert bazel.build(cache) == (0, ACTIONS)
    assert "Remote Cache" not in bazel.log  # As its warnings start.
    bazel.clean()
    assert bazel.build(cache) == (ACTIONS, 0)
    assert "counting" in bazel.log
    bazel.assert_outputs()


@pytest.mark.slow
@pytest.mark.parametrize("new_bazel", ["conda-forge"], indirect=True)  # Debian's lacks TLS.
def test_a_team_shares_actions_with_tokens_in_its_namespace(team, new_bazel):
    with Service(team) as service:

        def access(*token_flags):
            secret = secret_of(service.token("someone", *token_flags))
            return [
                f"--remote_cache=grpcs://{service.address}",
                f"--tls_certificate={service.directory}/hasrund.crt",
                f'--remote_header="authorization=Bearer {secret}"',
                f"--remote_instance_name={token_flags[-1]}",
                "--remote_cache_compression",
            ]

        first, second = new_bazel(), new_bazel()
        assert first.build(*access("--namespace", "lab/ci")) == (0, ACTIONS)
        reader = access("--role", "reader", "--namespace", "lab/ci")
        assert second.build(*reader, "--noremote_upload_local_results") == (ACTIONS, 0)
        second.assert_outputs()
        assert service.metrics()["hasrun_hits_total"] == ACTIONS
        second.clean()
        assert second.build(*access("--namespace", "other")) == (0, ACTIONS)
        service.admin("check")


@pytest.mark.slow
def test_a_damaged_output_is_rebuilt_and_then_cached_again(team, new_bazel):
    daemon, cache = plain_daemon(team)
    bazel = new_bazel()
    bazel.build(cache)
    (stored,) = daemon.directory.glob("blobs/*/*")
    with stored.open("r+b") as file:
        file.seek(stored.stat().st_size // 2)
        file.write(b"damage")
    for _ in range(3):
        bazel.clean()
        hits, _ = bazel.build(cache)
        bazel.assert_outputs()
        if hits == ACTIONS:
            break
    assert hits == ACTIONS
