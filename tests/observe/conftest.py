import pytest


@pytest.fixture
def stranger(unprivileged):
    """Differs from `user` in everything that should not count."""
    unprivileged.umask = 0o002
    unprivileged.env |= {
        "TERM": "screen",
        "EDITOR": "nano",
        "SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22",
        "SLURM_JOB_ID": "4711",
        "COLUMNS": "203",
        "SOME_OTHER_PROJECT_SETTING": "1",
        "TMPDIR": str(unprivileged.mkdir(unprivileged.root / "tmp")),
        "PATH": f"{unprivileged.mkdir(unprivileged.home / 'bin')}:{unprivileged.env['PATH']}",
    }
    unprivileged.write("unrelated-notes.txt", "mine")
    unprivileged.write("unrelated/script.py", "print()")
    return unprivileged
