#!/usr/bin/env bash
# postgres.sh DIRECTORY HOST [-c SETTING=VALUE]...
#
# Becomes a PostgreSQL server on port 5432 of a loopback address, with its data
# in DIRECTORY, which it sets up the first time. The role `hasrun` has the
# password in PGPASSWORD, and may create databases. It stops with its parent.
set -euo pipefail

directory=$1
host=$2
shift 2
# Debian keeps the server's programs off the PATH.
for programs in /usr/lib/postgresql/*/bin; do PATH=$programs:$PATH; done

unprivileged=(setpriv --pdeathsig QUIT)
mkdir -p "$directory"
if ((EUID == 0)); then
  chown nobody "$directory"
  unprivileged+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
cd "$directory"
if [[ ! -d data ]]; then
  "${unprivileged[@]}" tee password <<<"$PGPASSWORD" >/dev/null
  "${unprivileged[@]}" initdb --no-sync --locale C --auth scram-sha-256 --username admin \
    --pwfile password data >/dev/null
  echo "CREATE ROLE hasrun LOGIN CREATEDB PASSWORD '$PGPASSWORD'" |
    "${unprivileged[@]}" postgres --single -F -D data postgres &>log
fi
# hasrund must be durable even where the server's default is not.
exec "${unprivileged[@]}" postgres -D data -h "$host" -k '' -c synchronous_commit=off "$@" 2>>log
