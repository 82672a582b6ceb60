#!/usr/bin/env bash
# Runs the tests that use each dependency against the oldest release of it that pyproject.toml allows.
# Usage: scripts/check_floors.sh, once the extension in python/ is built for ${PYTHON:-python3}.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv "$scratch/env"
python=$scratch/env/bin/python
install() { "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }
check() { PYTHONPATH=$PWD/python TOKENMILL_TEST_REQUIRE_ALL=1 "$python" -m pytest --quiet "$@"; }

"$python" - > "$scratch/floors" <<'END'
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
for requirement in sorted(set(sum(project["optional-dependencies"].values(), project["dependencies"]))):
    assert ">=" in requirement, f"{requirement} states no floor"
    print(requirement.replace(">=", "=="))
END

install -r <(grep -v ^datatrove "$scratch/floors") hypothesis pytest regex sentencepiece tokenizers==0.23.3
# Four tests make their input with types that these releases cannot write, or whose keys they sort.
check tests/api/test_{columns,hub,loading,pickle}.py tests/chat tests/corpus tests/integration/test_cluster_dask.py \
    --deselect 'tests/corpus/test_routes.py::test_conversations[' \
    --deselect 'tests/api/test_columns.py::test_iterables[<lambda>2]' \
    --deselect tests/chat/test_records.py::test_a_null_that_was_meant_stays \
    --deselect 'tests/corpus/test_reading.py::test_parquet_columns[string_view]'
# datatrove needs a newer NumPy than we do.
install -r <(grep ^datatrove "$scratch/floors") orjson
check tests/integration/test_cluster_datatrove.py
