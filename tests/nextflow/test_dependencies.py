"""Each process depends on one thing. Docker and conda are stand-ins that run on the host."""

import pytest

from tests.support.nextflow import launch

pytestmark = pytest.mark.slow

PIPELINE = r"""
process steady { script: 'echo steady' }
process own_script { script: 'greet.sh' }
process env_input {
    input: env 'WHO'
    script: 'printenv > /dev/null'
}
process standard_input {
    input: stdin
    script: 'cat'
}
process linked_input {
    input: path folder
    script: "cat $folder/link"
}
process inherited { script: 'echo $FLAVOUR' }
process program { script: 'tool' }
process named_file { script: "cat ${projectDir}/reference.txt" }
process pinned_image {
    container "example/a@sha256:${params.word == 'one' ? '1' * 64 : '2' * 64}"
    script: 'echo pinned'
}
process moved_tag {
    container 'example/b:latest'
    script: 'echo tagged'
}
process steady_image {
    container "example/c@sha256:${'3' * 64}"
    script: 'command -v tool'
}
process unknown_image {
    container 'example/unknown:latest'
    script: 'echo unknown'
}
process conda_spec {
    conda "thing=${params.word}"
    script: 'echo spec'
}
process conda_solution {
    conda 'loose'
    script: 'echo solution'
}
workflow {
    steady(); own_script(); env_input(params.word); standard_input(params.word)
    linked_input(file('folder')); inherited(); program(); named_file()
    pinned_image(); moved_tag(); steady_image(); unknown_image(); conda_spec(); conda_solution()
}
"""
DOCKER = """#!/bin/bash
case "$*" in
  'image inspect'*unknown*) exit 1 ;;
  'image inspect'*) echo sha256:WORD ;;
  run*) while [[ $1 != example/* ]]; do shift; done; shift; exec "$@" ;;
esac
"""
CONDA = """#!/bin/bash
if [[ $1 == info ]]; then echo "  \\"conda_prefix\\": \\"$HOME/conda\\","; exit; fi
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2/conda-meta"
if [[ $3 == loose ]]; then touch "$2/conda-meta/loose-WORD.json"; fi
"""


def launch_with(user, word):
    user.write("bin/greet.sh", '#!/bin/sh\ncat "$(dirname "$0")"/*.inc\n', 0o777)
    user.write("bin/words.inc", word)
    user.write("reference.txt", word)
    user.mkdir("folder")
    (user / "folder/link").symlink_to("../reference.txt")
    tools = user.home / "tools"
    user.write(tools / "tool", f"#!/bin/sh\necho {word}\n", 0o777)
    user.write(tools / "docker", DOCKER.replace("WORD", word), 0o777)
    user.write(tools / "conda", CONDA.replace("WORD", word), 0o777)
    user.write(user.home / "conda/bin/activate", "")
    env = {"PATH": f"{tools}:{user.env['PATH']}", "FLAVOUR": word}
    config = "docker.enabled = true\nconda.enabled = true"
    return launch(user, PIPELINE, "--word", word, config=config, env=env)


def test_a_task_misses_when_what_it_depends_on_changes(team):
    first = launch_with(team.user(), "one")
    assert len(first.ran) == 14
    assert ["NAME@sha256:DIGEST" in warning for warning in first.warnings] == [True]
    assert launch_with(team.user(), "one").ran == {"unknown_image"}
    assert launch_with(team.user(), "two").cached == {"steady", "steady_image"}


def test_the_env_scope_counts_but_its_credentials_stay_out(team):
    script = "process p { script: 'true' }\nworkflow { p() }"
    config = "env.LIB = \"$projectDir/lib\"\nenv.API_TOKEN = 'c2VjcmV0LXRva2VuLTEyMzQ1Njc4OTA'\n"
    refused = launch(user := team.user(), script, config=config)
    assert ["API_TOKEN" in warning for warning in refused.warnings] == [True]
    assert user.entries() == []

    config += "hasrun.ignoreEnv = ['API_TOKEN']\n"
    assert "1 stored" in launch(user, script, config=config).out
    assert launch(team.user(), script, config=config).cached == {"p"}
    assert launch(user, script, config=config + "env.MODE = 'fast'").ran == {"p"}
