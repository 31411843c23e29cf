"""What comes back, and what is never stored."""

import shutil

import pytest

from tests.support.nextflow import launch

pytestmark = pytest.mark.slow

KINDS = r"""
process kinds {
    publishDir 'results', mode: 'copy'
    input: tuple val(meta), path(source)
    output:
        path 'tree'
        path 'part-*.txt'
        path 'absent.txt', optional: true
        path 'renamed.txt'
        path source
        val "${meta.id}-${suffix}", emit: value
        env 'COUNT', emit: count
        eval 'echo evaluated', emit: evaluated
        stdout emit: printed
    script:
    suffix = 'ok'
    '''
    mkdir -p tree/deep tree/empty
    echo leaf > 'tree/deep/a b'
    echo hidden > tree/.hidden
    printf '#!/bin/sh' > tree/tool; chmod +x tree/tool
    echo beside > beside.txt; ln -s $PWD/beside.txt tree/linked
    ln -s ../source.txt tree/input
    ln -s source.txt renamed.txt
    for i in 1 2 3; do echo $i > part-$i.txt; done
    echo junk > junk.tmp
    COUNT=42
    echo printed
    '''
}
process replicate {
    input: val n
    output: stdout
    script: 'cat /proc/sys/kernel/random/uuid'
}
workflow {
    kinds(channel.of([[id: 's1'], file('source.txt')]))
    kinds.out.with { value.mix(count, evaluated, printed) }.view { "got ${it.trim()}" }
    replicate(channel.of(1, 1, 2)).view { "sample ${it.trim()}" }
}
"""


def lines(launched, prefix):
    return sorted(line for line in launched.out.splitlines() if line.startswith(prefix))


def contents(root):
    return {
        str(path.relative_to(root)): path.is_file() and (path.read_text(), path.stat().st_mode)
        for path in root.rglob("*")
    }


def test_every_kind_of_output_comes_back(user, teammate):
    for person in user, teammate:
        person.write("source.txt", "source\n")
    first = launch(user, KINDS)
    expected = contents(user / "results")
    # Nothing restored may lean on the first user's files.
    shutil.rmtree(user.workspace)

    second = launch(teammate, KINDS)
    assert first.warnings == second.warnings == []
    assert second.ran == set()
    assert lines(second, "got") == ["got 42", "got evaluated", "got printed", "got s1-ok"]
    assert contents(teammate / "results") == expected
    assert expected["tree/linked"][0] == "beside\n"
    assert expected["tree/input"][0] == expected["renamed.txt"][0] == "source\n"
    assert "tree/empty" in expected
    assert not list((teammate / "work").rglob("junk.tmp"))
    assert lines(second, "sample") == lines(first, "sample")
    assert len(set(lines(second, "sample"))) == 3


UNSTORED = r"""
process fails {
    errorStrategy 'ignore'
    output: path 'out'
    script: 'echo partial > out; exit 3'
}
process lacks_output {
    errorStrategy 'ignore'
    output: path 'out'
    script: 'true'
}
process opts_out {
    cache false
    script: 'echo opts out'
}
process edits_input {
    input: path 'log'
    script: 'echo more >> log'
}
process moved {
    publishDir 'moved', mode: 'move'
    output: path '*.txt'
    script: 'echo a > a.txt; echo b > b.txt'
}
process writes_outside {
    script: "echo done > ${launchDir}/marker"
}
process leaks_token {
    output: path 'out'
    script: 'env > out'
}
process leaks_password {
    script: 'printf "https://me:%s@example.invalid/" hunter2 >&2'
}
process spells_its_place {
    output: path 'out'
    script: 'pwd > out'
}
process flaky {
    errorStrategy 'retry'
    output: path 'out'
    script: 'test -e ../../tried || { touch ../../tried; exit 1; }; echo fine > out'
}
process grows {
    errorStrategy 'retry'
    output: stdout
    script: "test ${task.attempt} = 2; echo ${task.attempt == 1 ? 'first' : 'second'}"
}
process other_retry {
    errorStrategy 'retry'
    output: stdout
    script: task.attempt == 1 ? 'echo; exit 7' : "echo ${params.fallback}"
}
workflow {
    fails(); lacks_output(); opts_out(); edits_input(file('log')); moved(); writes_outside()
    leaks_token(); leaks_password(); spells_its_place(); flaky()
    grows().mix(other_retry()).view { "got ${it.trim()}" }
}
"""


def test_only_clean_successes_are_shared_even_after_a_retry(user, teammate):
    env = {"SERVICE_API_TOKEN": "c2VjcmV0LXRva2VuLTEyMzQ1Njc4OTA"}
    for person in user, teammate:
        person.write("log", "start\n")
    first = launch(user, UNSTORED, "--fallback", "mine", env=env)
    assert first.statuses["flaky"] == first.statuses["grows"] == ["FAILED", "COMPLETED"]
    labels = {entry["label"] for entry in user.entries()}
    assert labels == {"flaky", "grows", "other_retry", "spells_its_place"}

    second = launch(teammate, UNSTORED, "--fallback", "theirs", env=env)
    assert second.cached == {"flaky", "grows"}
    assert lines(second, "got") == ["got second", "got theirs"]
    assert teammate.read("marker") == "done\n"
    assert teammate.read("moved/b.txt") == "b\n"


MANY = r"""
process shard {
    scratch true
    input: val n
    output: tuple val(n), path("${n}.txt")
    script: "echo ${params.word} $n > ${n}.txt"
}
process gather {
    input: path 'part'
    output: path 'all.txt'
    script: 'cat part* > all.txt'
}
workflow {
    shard(channel.of(1..40))
    gather(shard.out.toSortedList { it[0] }.map { pairs -> pairs.collect { it[1] } })
    channel.of(params.word).collectFile(name: 'word.txt', storeDir: 'results')
}
"""


def test_switching_back_to_a_variant_publishes_its_files(user):
    config = """
    process.publishDir = [path: { "results/${task.process}" }, mode: 'copy', saveAs: { "as-$it" }]
    """
    for word in "one", "two":
        assert "41 stored" in launch(user, MANY, "--word", word, config=config).out
    assert len(launch(user, MANY, "--word", "one", config=config).cached) == 41
    assert user.read("results/shard/as-7.txt") == "one 7\n"
    assert user.read("results/gather/as-all.txt").count("one") == 40
    assert user.read("results/word.txt") == "one"
