#!/usr/bin/env bash
# Runs fuzzers that `make fuzz` has built. Usage: run.sh TARGET [libFuzzer's flags, or files to run once]
# A corpus grows in build/fuzz/corpus/TARGET, unless CORPUS names another folder. Findings go to build/fuzz/findings.
# With FLEXOR_CHECK_SHAPES=1, a formula that a run disproves is a finding too.
set -euo pipefail
build="$(cd "$(dirname "$0")/.." && pwd)/build/fuzz"
target=$1
shift

folders=("${CORPUS:-$build/corpus/$target}" "$build/fuzz/seeds/$target")
mkdir -p "${folders[0]}" "$build/findings"
[[ -f ${*: -1} ]] && folders=()

export FLEXOR_ISA=avx2 UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=32:malloc_context_size=8
# With this many features, the entropic schedule would take half of the time.
exec "$build/fuzz/fuzz_$target" -entropic=0 -timeout=20 -close_fd_mask=3 -print_final_stats=1 \
    -artifact_prefix="$build/findings/$target-" "$@" "${folders[@]}"
