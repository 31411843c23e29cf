"""A namespace's readers never get a credential from what is stored."""

import hashlib

import pytest

SECRET = "wJalrXUtnFEMI-made-up-for-this-test"
URL = f"postgres://analyst:{SECRET}@localhost/db"


def assert_kept_from_the_server(team, user, result):
    assert result.outcome == "unstored"
    assert SECRET not in result.reason
    assert user.entries() == []
    for path in team.daemon.directory.rglob("*"):
        assert not path.is_file() or SECRET.encode() not in path.read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--", "true", URL],
        ["--", "true", f"--db={URL}"],
        ["-p", f"db={URL}", "--", "true"],
        ["--label", URL, "--", "true"],
        ["-i", "url", "--", "cat", "url"],
        ["-i", "url", "--", "sh", "-c", "cat url >&2"],
    ],
    ids=["argument", "flag", "parameter", "label", "stdout", "stderr"],
)
def test_a_urls_password_is_not_stored(team, user, arguments):
    user.write("url", f"connecting to {URL}\n")
    assert_kept_from_the_server(team, user, user.run(*arguments))


@pytest.mark.parametrize(
    "name", ["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "HF_TOKEN", "PGPASSWORD"]
)
@pytest.mark.parametrize("script", [f"true --key={SECRET}", "printenv {}", "printenv {} >&2"])
def test_a_credential_variables_value_is_not_stored(team, user, name, script):
    result = user.sh(script.format(name), env={name: SECRET})
    assert name in result.reason
    assert_kept_from_the_server(team, user, result)


@pytest.mark.parametrize("offset", [4096, 1 << 16, 1 << 20])
def test_a_credential_is_found_across_the_pieces_of_a_long_stream(team, user, offset):
    script = f"head -c {offset - 10} /dev/zero; printenv HF_TOKEN | dd bs=10 status=none"
    assert_kept_from_the_server(team, user, user.sh(script, env={"HF_TOKEN": SECRET}))


def test_a_stored_recipe_holds_no_digest_of_a_credential(user):
    result = user.sh("true", "-e", "HF_TOKEN", env={"HF_TOKEN": SECRET})
    other = user.sh("true", "-e", "HF_TOKEN", env={"HF_TOKEN": SECRET[::-1]})
    if result.outcome == "stored":
        assert other.fingerprint == result.fingerprint
        shown = user.hasrun("show", result.fingerprint, "--json").out
        assert hashlib.sha256(SECRET.encode()).hexdigest() not in shown
    else:
        assert "HF_TOKEN" in result.err
        assert user.entries() == []


def test_a_named_variables_value_is_not_shown(user):
    result = user.sh("true", "-e", "COHORT", env={"COHORT": "confidential"})
    shown = user.hasrun("show", result.fingerprint, "--json").out
    assert "COHORT" in shown
    assert "confidential" not in shown


@pytest.mark.parametrize(
    "text",
    ["https://example.org:8080/a@b", "ssh://git@example.org/r", "12:30 me@example.org", "1 true"],
)
def test_text_that_only_resembles_a_credential_is_stored(user, text):
    env = {"HF_TOKEN": SECRET, "GITHUB_TOKEN": "", "TOKENIZERS_PARALLELISM": "true"}
    assert user.run("--", "echo", text, env=env).outcome == "stored"
