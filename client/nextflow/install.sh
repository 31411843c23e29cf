#!/usr/bin/env bash
# usage: install.sh [PLUGINS_DIRECTORY]
# Compiles the plug-in to where Nextflow looks for it. Needs Java 17 and Maven.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
plugins=${1:-${NXF_PLUGINS_DIR:-${NXF_HOME:-$HOME/.nextflow}/plugins}}
version=$(sed -n 's/^Plugin-Version: //p' "$here/META-INF/MANIFEST.MF")
build=$here/../../build/nextflow
quick_start=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

if ! cmp -s "$here/pom.xml" "$build/lib/pom.xml"; then
  echo "Fetching Nextflow's jars into build/nextflow/lib" >&2
  rm -rf "${build:?}/lib"
  MAVEN_OPTS="${quick_start[*]} ${MAVEN_OPTS:-}" mvn --quiet --batch-mode --file "$here/pom.xml" \
    dependency:copy-dependencies -DoutputDirectory="$build/lib"
  cp "$here/pom.xml" "$build/lib"
fi

compiled=$(mktemp -d)
trap 'rm -rf "$compiled"' EXIT
java "${quick_start[@]}" -Dgroovy.target.bytecode=11 -cp "$build/lib/*" \
  org.codehaus.groovy.tools.FileSystemCompiler -d "$compiled/classes" "$here"/src/*.groovy
cp -r "$here/META-INF" "$compiled/classes"

target=$plugins/nf-hasrun-$version
rm -rf "$target"
mkdir -p "$target"
cp -r "$compiled/classes" "$target"
echo "Installed $target. Add to nextflow.config: plugins { id 'nf-hasrun@$version' }"
