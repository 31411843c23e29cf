"""A real variant-calling pipeline, on the example data of Debian's bowtie2."""

import gzip
from dataclasses import dataclass
from pathlib import Path

from tests.support.user import User

PACKAGES = ("bowtie2", "bowtie2-examples", "samtools", "bcftools")
VARIANTS = 88
_EXAMPLES = Path("/usr/share/doc/bowtie2/examples")
_CALL = (
    "bcftools mpileup --no-version -Ou -f ref.fa aln.bam"
    " | bcftools call --no-version -mv --ploidy 1 -Ov -o calls.vcf"
)


@dataclass(frozen=True)
class Step:
    declarations: list[str]
    command: list[str]


def _step(declarations: str, command: str, *last: str) -> Step:
    return Step(declarations.split(), [*command.split(), *last])


STEPS = [
    _step("-i ref.fa -o idx/", "bowtie2-build -q ref.fa idx/lambda"),
    _step(
        "-i idx -i reads_1.fq.gz -i reads_2.fq.gz -o aln.sam",
        "bowtie2 -p 1 -x idx/lambda -1 reads_1.fq.gz -2 reads_2.fq.gz -S aln.sam",
    ),
    _step("-i aln.sam -o aln.bam", "samtools sort -o aln.bam aln.sam"),
    _step("-i ref.fa -i aln.bam -o calls.vcf -o ref.fa.fai", "sh -c", _CALL),
]


def give_inputs(user: User) -> None:
    user.write("ref.fa", gzip.decompress((_EXAMPLES / "reference/lambda_virus.fa.gz").read_bytes()))
    for name in ("reads_1.fq.gz", "reads_2.fq.gz"):
        user.write(name, (_EXAMPLES / "reads" / name).read_bytes())
    user.mkdir("idx")


def count_variants(user: User) -> int:
    return sum(not line.startswith("#") for line in user.read("calls.vcf").splitlines())
