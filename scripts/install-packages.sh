#!/usr/bin/env bash
# install-packages.sh PACKAGE...: installs those Debian packages that are missing.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so these are taken to be installed: $*" >&2
  exit 0
fi

# dpkg-query fails for a package that it has never heard of.
known=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
missing=()
for package; do
  [[ $'\n'$known$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing, and so is sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo "${as_root[@]}")
fi

echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
# Slim images leave out /usr/share/doc, where the example pipeline's data lives.
"${as_root[@]}" apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 \
  -o 'DPkg::Options::=--path-include=/usr/share/doc/bowtie2/*' "${missing[@]}" >/dev/null
