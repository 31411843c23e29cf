"""Fixtures for every pytest suite."""

import os
import random
import signal

import pytest

from tests.support.team import Team


def pytest_configure():
    # A run in the background or under nohup ignores these, and so would every command.
    # A handler isn't inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def rng(request):
    seed = os.environ.get("HASRUN_TEST_SEED", "1")
    print(f"HASRUN_TEST_SEED={seed}")
    return random.Random(seed + request.node.name)


@pytest.fixture
def run_flags():
    """What each `hasrun run` gets. A suite overrides this fixture to add some."""
    return []


@pytest.fixture
def team(run_flags):
    with Team(run_flags) as team:
        yield team


@pytest.fixture
def user(team):
    return team.user()


@pytest.fixture
def teammate(team):
    """Shares the daemon with `user`, from another home and workspace."""
    return team.user()


@pytest.fixture
def unprivileged(team):
    """A user whom file permissions bind: under root, one with another uid."""
    return team.user(uid=60001 if os.geteuid() == 0 else None)
