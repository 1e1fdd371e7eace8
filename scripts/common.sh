# shellcheck shell=bash
# Installing and building, for the scripts that source this file. It moves to the top of the tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build=${DMVX_BUILD:-$PWD/build}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian starts and enables a server when it installs one. Ours are wanted only as programs.
install_without_services() (
	local gate=/usr/sbin/policy-rc.d package

	if [[ ! -e $gate ]]; then
		trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root tee $gate >/dev/null
		as_root chmod 755 $gate
	fi
	as_root apt-get update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
	for package; do
		if [[ -x /etc/init.d/$package ]]; then
			as_root invoke-rc.d --quiet "$package" stop || true
			as_root update-rc.d "$package" disable
		fi
	done
)

install_packages() {
	local package missing=()

	if ! command -v dpkg-query >/dev/null; then
		echo "$0: this is not Debian or Ubuntu; assuming that these are installed: $*" >&2
		return
	fi
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -x installed >/dev/null || missing+=("$package")
	done
	if ((${#missing[@]})); then
		install_without_services "${missing[@]}"
	fi
}

# Installs what is missing from the named groups of packages.txt.
install_groups() {
	local group line packages=()

	while read -r -a line; do
		for group; do
			if [[ ${line[0]-} == "$group" ]]; then packages+=("${line[@]:1}"); fi
		done
	done <scripts/packages.txt
	install_packages "${packages[@]}"
}

# Builds everything, with the arguments as options for CMake.
build_all() {
	[[ -e $build/CMakeCache.txt ]] || set -- -G Ninja "$@"
	cmake -S . -B "$build" "$@"
	cmake --build "$build"
}
