#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and runs the named tiers, or all the default ones.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit 1

default_tiers=(unit sim shm mlx5 guest interop packaging compat docs fuzz sanitizers lint)
other_tiers=(sanitizers-lengthy coverage long)
asan_suites=(unit sim shm)
build=$(realpath -m "${O2_BUILD:-build}")
cpus=$(nproc)
declare -A early_pids

# Runs a build or lint step. Only if it fails is its output shown, and is it counted.
check() {
	tests/harness/check.py "$results" "$@"
}

# Makes or updates a build folder. The compiler of an existing one stays as it is.
configure() {
	local folder=$1
	shift
	[ ! -f "$folder/build.ninja" ] || set -- --reconfigure "$@"
	check "configure ${folder##*/}" meson setup -Dtests=enabled -Dwerror=true \
		-Dlean_intrinsics=true "$@" "$folder"
}

configure_clang() {
	CC=clang configure "$@" -Db_lundef=false -Doptimization=1 -Ddebug=false \
		-Dc_args=-gline-tables-only
}

build_all() {
	check "build ${1##*/}" ninja -C "$1" -j "$cpus"
}

# Runs a suite of a build folder. Tests spend much of their time waiting, so they run side by side,
# but for those that hold the product to a time, and those that run Lustre in a guest.
suite() {
	local folder=$1 name=$2 jobs=$((cpus + 1))
	shift 2
	[[ $name != long && $name != interop ]] || jobs=1
	[ "$name" = long ] || set -- --no-suite long "$@"
	# Meson has malloc() fill every block, which makes each port touch all its sparse tables.
	[ "$name" = unit ] || local -x MALLOC_PERTURB_=0
	tests/harness/suite.py "$results" "$folder" --suite "$name" --num-processes "$jobs" "$@"
}

# These sanitizers' fixed address ranges collide with the wider randomisation of recent kernels.
sanitized_suite() {
	local wrapper=()
	! setarch -R true 2>/dev/null || wrapper=(--wrapper 'setarch -R')
	suite "$@" --timeout-multiplier 5 "${wrapper[@]}"
}

# Meson builds what a suite depends on before it runs it. Here "true" runs in place of each test.
build_suites() {
	local folder=$1
	shift
	check "build ${folder##*/}" meson test -C "$folder" --no-suite long "${@/#/--suite=}" \
		--wrapper true --logbase built
}

prepare_fuzz() {
	configure_clang "$build-fuzz" -Dfuzz=true -Dchecks=true -Db_sanitize=address,undefined &&
		build_suites "$build-fuzz" fuzz
}

prepare_asan() {
	configure_clang "$build-asan" -Dchecks=true -Db_sanitize=address,undefined &&
		build_suites "$build-asan" "${asan_suites[@]}"
}

# This is also the build without mlx5.
prepare_tsan() {
	configure_clang "$build-tsan" -Dchecks=true -Db_sanitize=thread -Dmlx5=disabled &&
		build_suites "$build-tsan" threads
}

lint() {
	local sources
	mapfile -t sources < <(find app config drivers lib tests -name '*.[ch]' | sort)
	check clang-format clang-format --dry-run --Werror "${sources[@]}"
	check clang-tidy tests/harness/tidy.py "$build" "${sources[@]}"
}

# Builds and clang-tidy take minutes, so they start early, and use what CPU the tests leave idle.
start_early() {
	(
		trap - INT
		renice -n 19 -p "$BASHPID" >/dev/null
		"$1"
	) >"$results.$1" &
	early_pids[$1]=$!
}

await() {
	local status=0
	wait "${early_pids[$1]}" || status=$?
	cat "$results.$1"
	return "$status"
}

tier_fuzz() {
	await prepare_fuzz && sanitized_suite "$build-fuzz" fuzz
}

tier_sanitizers() {
	local name
	if await prepare_asan; then
		for name in "${asan_suites[@]}"; do
			sanitized_suite "$build-asan" "$name" --no-suite lengthy
		done
	fi
	await prepare_tsan && sanitized_suite "$build-tsan" threads
}

tier_sanitizers-lengthy() {
	prepare_asan && sanitized_suite "$build-asan" lengthy
}

tier_lint() {
	suite "$build" lint
	await lint
}

# A guest cannot write to the build folder, so it leaves its counts in an archive.
merge_guest_coverage() {
	local folder=$1 archive
	for archive in "$GUEST_COVERAGE"/*.tar; do
		mkdir "$archive.d" && tar -C "$archive.d" -xf "$archive" || return
		[ ! -d "$archive.d$folder" ] || gcov-tool merge -o "$archive.d/sum" "$folder" \
			"$archive.d$folder" && cp -r "$archive.d/sum/." "$folder" || return
	done
}

tier_coverage() {
	local folder=$build-coverage name
	configure "$folder" -Db_coverage=true -Doptimization=1 -Dchecks=true -Dwerror=false &&
		build_all "$folder" || return
	GUEST_COVERAGE=$(mktemp -d)
	export GUEST_COVERAGE
	find "$folder" -name '*.gcda' -delete

	for name in unit sim shm mlx5 guest interop; do
		suite "$folder" "$name" --timeout-multiplier 5
	done
	merge_guest_coverage "$folder"
	rm -rf "$GUEST_COVERAGE"
	check "line coverage" gcovr -j "$cpus" --filter lib/ --filter drivers/ \
		--gcov-ignore-parse-errors --fail-under-line 90 --output "$folder/coverage.txt" "$folder"
	grep ^TOTAL "$folder/coverage.txt"
	echo "The lines that no test reached are in $folder/coverage.txt"
}

run_tier() {
	local start=$SECONDS
	printf '\n== %s\n' "$1"
	if [ "$(type -t "tier_$1")" = function ]; then
		"tier_$1"
	else
		suite "$build" "$1"
	fi
	timings+=("$1 $((SECONDS - start)) s")
}

finish() {
	local IFS=,
	printf '\nTime: %s; %s s in all\n' "$(sed 's/,/, /g' <<<"${timings[*]}")" "$SECONDS"
	tests/harness/summary.py "$results"
	exit
}

tiers=("$@")
[ $# -gt 0 ] || tiers=("${default_tiers[@]}")
for tier in "${tiers[@]}"; do
	if [[ " ${default_tiers[*]} ${other_tiers[*]} " != *" $tier "* ]]; then
		echo "usage: $0 [TIER...]" >&2
		echo "By default: ${default_tiers[*]}. On request: ${other_tiers[*]}." >&2
		exit 2
	fi
done

if ! config/install-packages build test; then
	echo "0 passed, 1 failed"
	exit 1
fi
timings=("packages $SECONDS s")

export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS="suppressions='$PWD/tests/harness/tsan.supp'"
export PYTHONDONTWRITEBYTECODE=1
results=$(mktemp)
trap 'rm -f "$results" "$results".*' EXIT

# These tiers make builds of their own.
if printf '%s\n' "${tiers[@]}" | grep -qvxE 'fuzz|sanitizers.*|coverage'; then
	start=$SECONDS
	configure "$build" && build_all "$build" || finish
	timings+=("build $((SECONDS - start)) s")
fi

[[ " ${tiers[*]} " != *" fuzz "* ]] || start_early prepare_fuzz
[[ " ${tiers[*]} " != *" sanitizers "* ]] || { start_early prepare_asan && start_early prepare_tsan; }
[[ " ${tiers[*]} " != *" lint "* ]] || start_early lint
for tier in "${tiers[@]}"; do
	run_tier "$tier"
done
finish
