#!/usr/bin/env bash
# Installs a wheel, an sdist or a URL into an empty environment, and runs the README's example there.
# Usage: scripts/check_install.sh PACKAGE [RUNNER...], where RUNNER is an emulator to run Python in.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv "$scratch/env"
"$scratch/env/bin/pip" install --quiet --disable-pip-version-check "$1"
shift
cp -r "$root/fixtures" "$scratch"
awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" > "$scratch/example.py"
cd "$scratch"
"$@" env/bin/python example.py | diff - <(sed -n 's/^# //p' example.py)
env/bin/tokenmill encode fixtures/abc-template.json --text "A B" | grep -qx '\[0, *3, *4, *1\]'
