#!/usr/bin/env bash
# A variant-calling pipeline runs for one user, and comes back for a second.
# Needs hasrun and hasrund on PATH, and Debian's bowtie2, bowtie2-examples,
# samtools and bcftools. `./dev demo` sees to all that.
set -euo pipefail

examples=/usr/share/doc/bowtie2/examples
scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}" hasrun-demo.XXXXXX)

# The team's cache.
hasrund --dir "$scratch/cache" --listen "unix:$scratch/socket" 2>"$scratch/daemon.log" &
daemon=$!
trap 'kill "$daemon" && wait "$daemon"; rm -rf "$scratch"' EXIT
until grep -qs 'listening on' "$scratch/daemon.log"; do
  kill -0 "$daemon" 2>/dev/null || { cat "$scratch/daemon.log" >&2 && exit 1; }
  sleep 0.02
done
export HASRUN_SERVER=unix:$scratch/socket
unset HASRUN_TOKEN HASRUN_NAMESPACE XDG_CACHE_HOME XDG_CONFIG_HOME

# Shows a command, runs it, and shows hasrun's line in place of the tool's chatter.
step() {
  echo "  \$ ${*@Q}" | sed -E "s/'([-_./[:alnum:]]+)'/\1/g"
  "$@" >log 2>&1 || { cat log >&2 && exit 1; }
  echo "    $(tail -n 1 log)"
  grep -q "^hasrun: $expected" log || { echo "This should say '$expected'." >&2 && exit 1; }
  rm log
}

pipeline() {
  step hasrun run -i ref.fa -o idx/ -- bowtie2-build -q ref.fa idx/lambda
  step hasrun run -i idx -i reads_1.fq.gz -i reads_2.fq.gz -o aln.sam -- \
    bowtie2 -p 1 -x idx/lambda -1 reads_1.fq.gz -2 reads_2.fq.gz -S aln.sam
  step hasrun run -i aln.sam -o aln.bam -- samtools sort -o aln.bam aln.sam
  step hasrun run -i ref.fa -i aln.bam -o calls.vcf -- sh -c \
    'bcftools mpileup --no-version -Ou -f ref.fa aln.bam | bcftools call --no-version -mv --ploidy 1 -Ov -o calls.vcf'
}

# as_user NAME OUTCOME: each user has a home and a project directory of their own.
as_user() {
  local expected=$2
  export HOME=$scratch/$1
  mkdir -p "$HOME/$1-project"
  cd "$HOME/$1-project"
  gzip -dc "$examples/reference/lambda_virus.fa.gz" >ref.fa
  cp "$examples"/reads/reads_[12].fq.gz .
  local start=${EPOCHREALTIME//[!0-9]/}
  pipeline
  echo "  $(grep -vc '^#' calls.vcf) variants in $(((${EPOCHREALTIME//[!0-9]/} - start) / 1000)) ms"
}

echo "The first user runs the pipeline:"
as_user first stored
echo
echo "A second user, in another home and directory, types the same commands:"
as_user second hit
echo
diff -r -x .hasrun -x ref.fa.fai "$scratch/first/first-project" "$scratch/second/second-project"
echo "Both have the same files, byte for byte, and nothing ran twice."
