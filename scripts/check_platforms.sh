#!/usr/bin/env bash
# From x86-64 Debian: runs the core's tests on an emulated ARM, and type-checks the macOS and Windows builds.
source "$(dirname "$0")/../.ci/common.sh"
apt-get install -qq --yes g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user > /dev/null
# A standard library must match its compiler exactly.
conda_env cross rust=1.94.0 rust-std-{aarch64-unknown-linux-gnu,aarch64-apple-darwin,x86_64-pc-windows-msvc}=1.94.0
cross() { CARGO_TARGET_DIR=target/cross RUSTC=$envs/cross/bin/rustc "$envs/cross/bin/cargo" "$@"; }
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
PROPTEST_CASES=20 cross test --quiet --tests --target aarch64-unknown-linux-gnu --package tokenmill-core

# Checking links nothing, so the C libraries may be empty files.
stub=$(mktemp)
trap 'rm -f "$stub"' EXIT
cat > "$stub" <<'END'
#!/bin/sh
for word; do
    case $word in *.o | *.a | *.lib) word=${word#-Fo} && touch "${word#-out:}" ;; esac
done
END
chmod +x "$stub"
for target in aarch64-apple-darwin x86_64-pc-windows-msvc; do
    TARGET_CC=$stub TARGET_CXX=$stub TARGET_AR=$stub PYO3_CROSS_PYTHON_VERSION=3.11 PYO3_BUILD_EXTENSION_MODULE=1 \
        cross check --quiet --target "$target" --workspace
done
