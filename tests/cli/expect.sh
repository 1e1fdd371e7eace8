# shellcheck shell=bash
# Assertions on a command's status and output. Tests run in a scratch directory.
set -euo pipefail
export LC_ALL=C

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

die() {
	echo "FAIL: $*" >&2
	cat "$scratch/output" >&2
	exit 1
}

# exits STATUS COMMAND...: keeps both outputs for the assertions below.
exits() {
	local expected=$1 status=0
	shift
	"$@" >"$scratch/output" 2>&1 || status=$?
	[ "$status" = "$expected" ] || die "status $status, not $expected: $*"
}

# says PATTERN...
says() {
	local pattern
	for pattern; do
		grep -Eq -- "$pattern" "$scratch/output" || die "nothing matches: $pattern"
	done
}

has_lines() {
	[ "$(wc -l <"$scratch/output")" = "$1" ] || die "expected $1 lines"
}

# refuses STATUS PATTERN COMMAND...: with one line.
refuses() {
	exits "$1" "${@:3}"
	says "$2"
	has_lines 1
}

to_full_disk() {
	"$@" >/dev/full
}
