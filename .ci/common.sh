# Sourced by the scripts beside it.
set -euo pipefail
cd "$(dirname "$0")/.."
export TOKENMILL_TEST_DATA=${TOKENMILL_TEST_DATA:-../shared} TOKENMILL_TEST_REQUIRE_ALL=1
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# The reference panics in many tests, and a backtrace for each is slow.
export RUST_BACKTRACE=0
# The tests start hundreds of interpreters.
unset PYTHONDONTWRITEBYTECODE
envs=${TOKENMILL_CI_ENVS:-$PWD/.venv-ci}

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

conda_env() {
    local name=$1
    shift
    [ -d "$envs/$name" ] || micromamba create --quiet --yes --prefix "$envs/$name" --channel conda-forge "$@"
}
