"""A real pipeline runs for one user and comes back for the others."""

from scripts.project import ROOT
from tests.support import pipeline
from tests.support.files import snapshot


def run_pipeline(user):
    pipeline.give_inputs(user)
    return [user.run(*step.declarations, "--", *step.command) for step in pipeline.STEPS]


def test_teammates_get_the_same_bytes_also_after_a_crash(team, user, teammate, unprivileged):
    first = run_pipeline(user)
    assert [result.outcome for result in first] == ["stored"] * 4
    assert pipeline.count_variants(user) == pipeline.VARIANTS

    second = run_pipeline(teammate)
    assert [result.outcome for result in second] == ["hit"] * 4
    assert snapshot(teammate.workspace) == snapshot(user.workspace)
    assert "overall alignment rate" in second[1].err

    team.daemon.kill()
    team.daemon.start()
    assert [result.outcome for result in run_pipeline(unprivileged)] == ["hit"] * 4
    assert snapshot(unprivileged.workspace) == snapshot(user.workspace)


def test_the_demo_shows_four_runs_and_four_hits(team):
    user = team.user(server="")
    demo = user.call(ROOT / "docs/examples/two-users.sh", env={"TMPDIR": str(user.workspace)})
    assert demo.status == 0
    assert (demo.out.count("hasrun: stored"), demo.out.count("hasrun: hit")) == (4, 4)
    assert snapshot(user.workspace) == {}
    assert user.private_daemon_pids() == []
