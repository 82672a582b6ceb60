#!/usr/bin/env bash
# Installs a wheel with each extra alone into an empty environment, and runs the example of that extra's page.
# Usage: scripts/check_extras.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

declare -A examples=(
    [arrow]="docs/api.md#Arrow"
    [chat]="docs/chat.md#Chat"
    [cli]="docs/cli.md#Reading a corpus"
    [dask]="docs/shards.md#Dask"
    [datatrove]="docs/shards.md#datatrove"
    [hub]="docs/tour.md#One text"
    [urls]="docs/cli.md#URLs"
)
list='import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"])'
for extra in $("${PYTHON:-python3}" -c "$list"); do
    example=${examples[$extra]}
    echo "$extra: $example"
    "${PYTHON:-python3}" -m venv --clear "$scratch/env"
    "$scratch/env/bin/pip" install --quiet --disable-pip-version-check --no-compile "${wheel}[$extra]"
    PYTHONPATH=$PWD "$scratch/env/bin/python" -m tests.support.pages "${example%#*}" "${example#*#}"
done
