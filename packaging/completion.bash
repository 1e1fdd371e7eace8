# shellcheck shell=bash
# Completion for dmvx, dmvx-run and dmvxd. Options and settings are asked of the commands, so they
# cannot go stale. Where nothing is offered, bash falls back on file names.

_dmvx_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_dmvx_offer_options() {
	_dmvx_offer -W "$("$@" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*' | sort -u)"
}

# Names come from other programs, and compgen -W would expand them.
_dmvx_offer_lines() {
	local line

	while IFS= read -r line; do
		if [[ $line == "${COMP_WORDS[COMP_CWORD]}"* ]]; then
			COMPREPLY+=("$(printf %q "$line")")
		fi
	done
}

# A shipped policy, or a file.
_dmvx_offer_policies() {
	_dmvx_offer_lines < <("$1" policy list 2>/dev/null | cut -d ' ' -f 1)
	((${#COMPREPLY[@]} == 0)) || _dmvx_offer_lines < <(compgen -f -X '!*.policy' -- "$2")
}

# The values that can follow "KEY=", given the dmvx command, the key and what is typed of the value.
_dmvx_values() {
	local about

	about=$("$1" policy settings | awk -v RS= -v key="$2" '$1 == key')
	case $about in
	*'One of: '*) sed -n 's/^  One of: \(.*\)\.$/\1/p' <<<"$about" | tr -s ', ' '\n' ;;
	*'list of calls'*) "$1" policy explain /dev/null | awk 'NR > 1 { print $1 }' ;;
	*'absolute paths'*)
		compgen -d -S / -- "${3:-/}"
		compgen -f -- "${3:-/}" | while IFS= read -r about; do
			[[ -d $about ]] || printf '%s\n' "$about"
		done
		;;
	esac
}

# Completes the operand of --set, and fails anywhere else. Bash breaks words at "=" and ":", so the
# operand is taken from the line, and each offer loses what stands before bash's own word, $2.
_dmvx_offer_setting() {
	[[ ${COMP_LINE:0:COMP_POINT} =~ \ --set[\ =]+([^ ]*)$ ]] || return
	local typed=${BASH_REMATCH[1]} before='' offers offer

	if [[ $typed =~ ^([^=]*)=(.*,)? ]]; then
		before=${BASH_REMATCH[0]}
		offers=$(_dmvx_values "$1" "${BASH_REMATCH[1]}" "${typed#"$before"}" 2>/dev/null)
	else
		offers=$("$1" policy settings 2>/dev/null | sed -n 's/^\([a-z][^ ]*\) =.*/\1=/p')
	fi
	while IFS= read -r offer; do
		[[ $offer && $before$offer == "$typed"* ]] || continue
		[[ $offer != *[=/] ]] || compopt -o nospace 2>/dev/null
		offer=$before$(printf %q "$offer")
		COMPREPLY+=("${offer#"${typed%"$2"}"}")
	done <<<"$offers"
}

# Addresses that only this host can reach. The port is left to type.
_dmvx_offer_loopback() {
	compopt -o nospace 2>/dev/null
	_dmvx_offer -W '127.0.0.1: localhost:'
}

_dmvx_run() {
	local dmvx=${1%-run}

	_dmvx_offer_setting "$dmvx" "$2" && return
	case $3 in
	--policy) _dmvx_offer_policies "$dmvx" "$2" ;;
	--metrics) _dmvx_offer_loopback ;;
	--transport) _dmvx_offer -W 'auto tcp rdma' ;;
	--arbiter) _dmvx_offer -W 'auto seccomp kmod' ;;
	--follower) _dmvx_offer -W local -A hostname ;;
	--) _dmvx_offer -c ;;
	*) if [[ $2 == -* ]]; then _dmvx_offer_options "$1"; fi ;;
	esac
}

_dmvxd() {
	if [[ $3 == --user ]]; then
		_dmvx_offer -u
	elif [[ $3 == --metrics ]]; then
		_dmvx_offer_loopback
	elif [[ $2 == -* ]]; then
		_dmvx_offer_options "$1"
	fi
}

# It takes the options of dmvx-run.
_dmvx_unit() {
	if [[ $2 == -* || $3 == --?* ]]; then
		_dmvx_run "$1-run" "$2" "$3"
	else
		_dmvx_offer_lines < <(systemctl list-unit-files --type=service --no-legend 2>/dev/null |
			sed -nE 's/\.service .*//p')
	fi
}

_dmvx() {
	if ((COMP_CWORD == 1)); then
		_dmvx_offer -W "$("$1" --help 2>/dev/null | awk '/^  / { print $1 }') --help --version"
	elif _dmvx_offer_setting "$1" "$2"; then
		return
	elif [[ ${COMP_WORDS[1]} == unit ]]; then
		_dmvx_unit "$@"
	elif [[ $2 == -* ]]; then
		_dmvx_offer_options "$1" "${COMP_WORDS[1]}"
	elif [[ ${COMP_WORDS[1]} == bench ]]; then
		_dmvx_run "$1-run" "$2" "$3"
	elif [[ ${COMP_WORDS[*]:1:COMP_CWORD-1} =~ ^policy\ (check|explain)$ ]]; then
		_dmvx_offer_policies "$1" "$2"
	elif ((COMP_CWORD == 2)); then
		case $3 in
		log) _dmvx_offer -W 'show export' ;;
		policy) _dmvx_offer -W 'list settings check explain learn' ;;
		status | detach | restart | unban)
			_dmvx_offer_lines < <("$1" status 2>/dev/null |
				sed -nE '2,$ s/^([^ ]+ +){7}//p')
			;;
		esac
	fi
}

complete -o default -F _dmvx_run dmvx-run
complete -o default -F _dmvxd dmvxd
complete -o default -F _dmvx dmvx
