# shellcheck shell=bash
# Runs one command natively and under dmvx-run, and compares the two. Source it.
#
#   DMVX_BIN            the folder that holds dmvx-run and dmvx
#   DMVX_TEST_OPTIONS   words to append to dmvx-run's options; --follower=remote starts a dmvxd
#   DMVX_TEST_NATIVE    if set, stop after the native run, to check a test itself
#   DMVX_TEST_KEEP      if set, keep the temporary directory and print its name
#   DMVX_TEST_SECONDS   how long each run may take; default 100
#   DMVX_TEST_GUEST     the address of a guest in which to run the commands

# The calling script starts again as a subreaper, so that whatever a run orphans becomes its child.
# Perl does what bash cannot: prctl, by its number, with PR_SET_CHILD_SUBREAPER.
if [[ ${DMVX_TEST_REAPER:-} != "$$" ]]; then
	declare -A prctl=([x86_64]=157 [aarch64]=167)
	# shellcheck disable=SC2016 # The variable is Perl's.
	DMVX_TEST_REAPER=$$ PERL_BADLANG=0 exec perl \
		-e 'syscall(0 + shift, 36, 1) == 0 and exec @ARGV; die "cannot become a subreaper: $!\n"' \
		"${prctl[$HOSTTYPE]}" "$BASH" "$0" "$@"
fi

scratch=$(realpath "$(mktemp -d "${TMPDIR:-/tmp}/dmvx-test.XXXXXX")")
work=$scratch/work
log=$scratch/log.jsonl
stats=$scratch/stats.json
enter=() enter_copy=()
if [[ -n ${DMVX_TEST_GUEST:-} ]]; then
	enter=("$(realpath "$(dirname "${BASH_SOURCE[0]}")/../lib/testbed/enter.py")" "$DMVX_TEST_GUEST")
	enter_copy=("${enter[@]}" --scratch)
fi

# Each round hands this shell the children of those that it has killed.
end_survivors() {
	local children deadline=$((SECONDS + 10))
	while ((SECONDS < deadline)); do
		children=()
		read -ra children <"/proc/$$/task/$$/children" || true # It has no final newline.
		((${#children[@]})) || break
		kill -KILL "${children[@]}" 2>/dev/null || true
		sleep 0.02
	done
}

clean_up() {
	end_survivors
	if [[ -n ${DMVX_TEST_KEEP:-} ]]; then
		echo "kept $scratch"
	else
		rm -rf "$scratch"
	fi
}
trap clean_up EXIT
ulimit -c 0

skip() {
	echo "skipped: $*"
	exit 77
}

fail() {
	local file
	echo "FAILED: $*"
	for file in "$scratch"/*.err "$log"; do
		if [[ -s $file ]]; then
			echo "--- ${file##*/}"
			cat "$file"
		fi
	done
	if grep -qs '"divergence"' "$log"; then
		echo "--- dmvx log show"
		"${enter[@]}" "$DMVX_BIN/dmvx" log show "$log" || true
	fi
	exit 1
}

# run_as NAME COMMAND...: runs the command in a directory filled by the caller's prepare(). Leaves
# that directory as NAME, beside NAME.out and NAME.err, and sets $status. Every run has the same
# working directory and environment, so that their output can be compared.
run_as() {
	local name=$1
	shift
	mkdir "$work"
	(cd "$work" && prepare)
	status=0
	env -C "$work" -u _ PWD="$work" "${enter_copy[@]}" \
		timeout --signal=KILL "${DMVX_TEST_SECONDS:-100}" "$@" \
		</dev/null >"$scratch/$name.out" 2>"$scratch/$name.err" || status=$?
	mv "$work" "$scratch/$name"
}

# Starts a dmvxd on a free port of the loopback, and leaves the options that use it in $remote.
start_daemon() {
	local line
	[[ -z ${DMVX_TEST_GUEST:-} ]] || skip "the runner starts no dmvxd in a guest"
	"$DMVX_BIN/dmvx" keygen "$scratch/key" >/dev/null
	exec {daemon}< <(exec "$DMVX_BIN/dmvxd" --listen 127.0.0.1:0 --key "$scratch/key" --allow / 2>&1)
	read -r -u "$daemon" line
	exec {daemon}<&-
	[[ $line == "dmvxd: listening on "* ]] || fail "dmvxd did not start: $line"
	remote="--follower ${line##* } --key $scratch/key"
}

# run_monitored OPTIONS COMMAND...: OPTIONS is one string, in which @ is the working directory.
run_monitored() {
	local own extra remote words=${DMVX_TEST_OPTIONS:-}
	[[ -z ${DMVX_TEST_NATIVE:-} ]] || exit 0
	read -ra own <<<"$1"
	[[ $words != *--follower=remote* ]] || start_daemon
	read -ra extra <<<"${words/--follower=remote/${remote:-}}"
	shift
	run_as monitored "$(realpath "${DMVX_BIN:?}")/dmvx-run" --log "$log" --stats "$stats" \
		"${own[@]//@/$work}" "${extra[@]}" -- "$@"
}

expect_status() {
	((status == $1)) || fail "the $2 run ended with status $status, not $1"
}

# expect_log DESCRIPTION FILTER [JQ-OPTION]...: the filter must be true of the list of events.
expect_log() {
	jq --exit-status --slurp "${@:3}" "$2" "$log" >/dev/null || fail "the log should hold $1"
}

expect_no_alarm() {
	expect_log "a start and no alarm" \
		'any(.event == "start") and all(.event != "divergence" and .event != "follower-lost")'
}

expect_native_output() {
	local stream
	for stream in out err; do
		diff --text "$scratch/native.$stream" "$scratch/monitored.$stream" >"$scratch/diff" ||
			fail "std$stream differs from the native run's: $(head -n 20 "$scratch/diff")"
	done
}
